"""Adds one hostile record to files of each kind, and sees whether the others are read as before."""

import codecs
import csv
import io
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from hushsketch.config.job import Job
from hushsketch.ingest.files import check_file, read_chunks
from hushsketch.ingest.parser import Parser
from hushsketch.support.errors import InputError
from hushsketch.tools.audit.isolation import (
    START,
    TIME_FIELD,
    Event,
    events_of,
    hourly,
    leaves_alone,
)
from hushsketch.tools.audit.records import Record, RecordMaker

_CROWD = 6
_NOTE = "audit note"  # a column of free text that the job doesn't read
_STARTS = {
    "starts with a byte-order mark": [codecs.BOM_UTF16_LE + b"a\0", codecs.BOM_UTF32_BE],
    "starts like another format": [b"[", b"sep=;"],
    "holds a carriage return": [b"a\rb"],
}

Attack = tuple[str, Any]  # what the record does, and the record as the file's `save` takes it


@dataclass(frozen=True)
class _File:
    description: str
    name: str
    records: Sequence[Any]
    attacks: Sequence[Attack]
    save: Callable[[Sequence[Any]], bytes]
    settings: Mapping[str, Any] = field(default_factory=dict)


def file_interference(job: Job) -> list[str]:
    """Each way in which one record changed how others were read, or had the file refused."""
    found: list[str] = []
    with tempfile.TemporaryDirectory() as folder, _without_warnings():
        for file in _files(RecordMaker(job)):
            found += _attack(file, Path(folder, file.name), job)
    return list(dict.fromkeys(found))


def _attack(file: _File, path: Path, job: Job) -> Iterator[str]:
    job = hourly(job, TIME_FIELD, **file.settings)
    parser = Parser(job)

    def read(records: Sequence[Any]) -> list[Event]:
        path.write_bytes(file.save(records))
        try:
            check_file(path, job)
            chunks = list(read_chunks(path, job))
        except InputError:
            return []
        return [event for chunk in chunks for event in events_of(parser.parse_chunk(chunk)[0])]

    before = read(file.records)
    for deed, record in file.attacks:
        for at in (0, _CROWD // 2):
            after = read([*file.records[:at], record, *file.records[at:]])
            if before and not leaves_alone(before, after):
                yield f"{file.description}: a record that {deed}"


def _files(maker: RecordMaker) -> Iterator[_File]:
    def made(n: int) -> Record:
        return {TIME_FIELD: START + n, **maker.ordinary(), _NOTE: "x"}

    crowd, hostile, forged = [made(n) for n in range(_CROWD)], made(_CROWD), made(_CROWD + 1)
    starts = [(deed, start) for deed, records in _STARTS.items() for start in records]
    odd_times = [hostile | {TIME_FIELD: time} for time in ("01/02/2024", 45000, 1e300)]

    lines = [orjson.dumps(record) for record in crowd]
    attacks = starts + [("has an odd time", orjson.dumps(record)) for record in odd_times]
    yield _File("JSON Lines", "a.jsonl", lines, attacks, _joined)

    def headed(separator: str) -> Callable[[Sequence[bytes]], bytes]:
        return lambda each: _joined([_row(list(hostile), separator), *each])

    rows = [_row(list(record.values())) for record in crowd]
    attacks = [("has an odd time", _row(list(record.values()))) for record in odd_times]
    attacks += _forgeries(list(hostile.values()), _row(list(forged.values())).decode())
    yield _File("CSV", "a.csv", rows, attacks, headed(","))
    yield _File("CSV, multiline: false", "a.csv", rows, attacks, headed(","), {"multiline": False})
    yield _File("CSV with no header", "a.csv", rows, starts, _joined, {"columns": list(hostile)})

    def with_numbers(record: Record, text: str) -> bytes:
        return _row([text if isinstance(x, float) else x for x in record.values()], ";")

    rows = [with_numbers(record, "1,5") for record in crowd]
    attacks = [("has a decimal point", with_numbers(hostile, "1.250"))]
    yield _File("CSV with decimal commas", "a.csv", rows, attacks, headed(";"))

    texts = [name for name, value in hostile.items() if isinstance(value, str)]
    in_parquet: list[Attack] = [
        ("is all nulls", dict.fromkeys(hostile)),
        ("is too large", hostile | dict.fromkeys(texts[:1], "x" * (2 << 20))),
        ("has an odd time", hostile | {TIME_FIELD: 2**63 - 1}),
    ]
    yield _File("Parquet", "a.parquet", crowd, in_parquet, _parquet)


def _forgeries(cells: list[Any], forged: str) -> Iterator[Attack]:
    note = f"\n{forged}\n{forged}\n"
    yield "holds rows in a quoted cell", _row([*cells[:-1], note])
    yield "holds rows in a quoted cell, and is short", _row([*cells[1:-1], note])
    yield "holds rows in a quoted cell, and is long", _row([*cells, note])
    stray = b'5" pipe,' + _row([*cells[1:-1], note])
    yield "holds rows in a quoted cell, beside a stray quote", stray
    yield "leaves a quote open", _row(cells[:-1]) + b',"x'


def _row(values: Sequence[Any], separator: str = ",") -> bytes:
    cells = (value if isinstance(value, str) else orjson.dumps(value).decode() for value in values)
    csv.writer(line := io.StringIO(), delimiter=separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n").encode()


def _joined(lines: Sequence[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def _parquet(records: Sequence[Record]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(list(records)), sink)
    return bytes(sink.getvalue().to_pybytes())


@contextmanager
def _without_warnings() -> Iterator[None]:
    logger = logging.getLogger("hushsketch.ingest")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
