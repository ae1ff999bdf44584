"""Runs made-up records through every format and sketch type, so that their kernels get compiled."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastavro
import orjson
import pandas as pd

from hushsketch.config.job import Job
from hushsketch.config.loading import load_job
from hushsketch.ingest.batch import Records
from hushsketch.ingest.files import read_chunks
from hushsketch.ingest.parser import Parser
from hushsketch.tools.audit.jobs import SHARED, example_sketches, standard_job, standard_jobs
from hushsketch.tools.audit.records import RecordMaker
from hushsketch.tools.audit.rig import Rig

_RECORD = {"ts": "2024-01-01 00:00", "key": 1, "x": 0.5, "base64": "AAAAAA=="}
_TYPES = {"ts": "string", "key": "long", "x": "double", "base64": "string"}
_PROTO = "message Event { string ts = 1; int64 key = 2; double x = 3; string base64 = 4; }"
_SKETCHES = {
    "keys": {"type": "frequency", "key": "key", "weight": "x", "max_weight": 1},
    "points": {"type": "density", "kernel": "inner-product", "vector": "base64", "dimension": 1},
}


def warm_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _parse_files(Path(folder))
        _parse_messages(Path(folder))
    for job in _sketching_jobs():
        rig, maker = Rig(job), RecordMaker(job)
        rig.publish([rig.batch([maker.ordinary(), maker.ordinary()] * 5, spread_from=5)])


def _sketching_jobs() -> Iterator[Job]:
    yield from (standard_job(name, pure=False, unit=False) for name in example_sketches())
    yield standard_job(SHARED, pure=False, unit=True)
    yield from (job for job in standard_jobs() if "limit" in job.name)


def _parse_files(folder: Path) -> None:
    frame = pd.DataFrame([_RECORD] * 2)
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_parquet(folder / "a.parquet")
    frame.to_json(folder / "a.jsonl", orient="records", lines=True)
    for path in folder.iterdir():
        job = _parsing_job(time_format="%Y-%m-%d %H:%M" if path.suffix == ".csv" else None)
        for chunk in read_chunks(path, job):
            Parser(job).parse_chunk(chunk)


def _parse_messages(folder: Path) -> None:
    fields = [{"name": name, "type": kind} for name, kind in _TYPES.items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    fastavro.schemaless_writer(avro := io.BytesIO(), schema, _RECORD)
    (proto := folder / "event.proto").write_text(f'syntax = "proto3"; {_PROTO}')
    # A frame with schema 1, its first message, and then `key: 1`.
    framed_protobuf = b"\0\0\0\0\1" + b"\0" + b"\x10\1"
    cases: list[tuple[dict[str, Any], bytes]] = [
        ({"format": "avro", "avro_schema": schema}, avro.getvalue()),
        ({"framing": "confluent", "schemas": {1: str(proto)}}, framed_protobuf),
        ({"each": ".", "max_items": 2}, orjson.dumps([_RECORD])),
    ]
    for settings, value in cases:
        Parser(_parsing_job(settings)).parse_records(Records.of([value] * 2, [0, 0]))


def _parsing_job(settings: dict[str, Any] | None = None, time_format: str | None = None) -> Job:
    return load_job(
        {
            "name": "warm-up",
            "source": "kafka://unused/unused" if settings else "unused",
            "sink": "unused",
            "input": settings or {},
            "time": {"field": "ts", "format": time_format, "window": "1h"},
            "privacy": {"epsilon": 1, "delta": 1e-6},
            "sketches": _SKETCHES,
        }
    )
