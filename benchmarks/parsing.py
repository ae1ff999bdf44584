"""CPU time to turn records into clean columns, beside pyarrow's batch readers and other peers.

python -m benchmarks.parsing [--events N] [--only WORD]
"""

import argparse
import base64
import io
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import fastavro
import numpy as np
import orjson
import pyarrow.csv
import pyarrow.json
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from hushsketch.cli.terminal import print_table
from hushsketch.config.job import Job
from hushsketch.config.loading import load_job
from hushsketch.ingest.batch import Parsed, Records
from hushsketch.ingest.files import read_chunks
from hushsketch.ingest.parser import Parser

Work = Callable[[], object]
Case = tuple[str, int, Work, Work | None]  # name, records, ours, pyarrow's

BATCH = 80_000  # about 4 MB of events
DIMENSION = 32
BAD_JSON = [b"", b"[1]", b'{"ts":1,"key":"\xff"}', b'{"ts":17', b'{"ts":"soon","key":"k"}']
BAD_CSV = [b'1,"unclosed', b"1,2,3,4", b"soon,k,1", b"1700000000000,,1"]
PROTO = 'syntax = "proto3"; message Event { int64 ts = 1; string key = 2; int64 user = 3; }'
AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "key", "type": "string"},
        {"name": "user", "type": "long"},
    ],
}
KEYS = {"type": "frequency", "key": "key"}
VECTORS = {"type": "distance", "metric": "l1", "vector": "x", "dimension": DIMENSION}


def make_job(
    sketch: dict[str, Any], unit: str | None = None, reading: Any = None, **time_settings: str
) -> Job:
    privacy = {"epsilon": 1, "delta": 1e-6, "unit": unit and {"field": unit, "max_events": 5}}
    settings = {"name": "parsing", "source": "unused", "sink": "unused", "privacy": privacy}
    timing = {"field": "ts", "window": "1h", **time_settings}
    return load_job(
        {**settings, "input": reading or {}, "time": timing, "sketches": {"sketch": sketch}}
    )


def json_case(name: str, job: Job, lines: list[bytes], peer: bool = True) -> Case:
    step = BATCH * 50 // len(lines[1])
    groups = [lines[first : first + step] for first in range(0, len(lines), step)]
    batches, texts = [Records.of(group) for group in groups], [b"\n".join(g) for g in groups]
    parser, options = Parser(job), pyarrow.json.ReadOptions(use_threads=False)

    def ours() -> None:
        for batch in batches:
            parser.parse_records(batch)

    def theirs() -> None:
        for text in texts:
            pyarrow.json.read_json(io.BytesIO(text), options)

    return name, len(lines), ours, theirs if peer else None


def csv_case(name: str, job: Job, lines: list[bytes], folder: Path, peer: bool = True) -> Case:
    path = folder / "events.csv"
    path.write_bytes(b"\n".join([b"ts,key,user", *lines, b""]))
    parser = Parser(job)

    def ours() -> None:
        for chunk in read_chunks(path, job):
            parser.parse_chunk(chunk)

    theirs = partial(pyarrow.csv.read_csv, path, pyarrow.csv.ReadOptions(use_threads=False))
    return name, len(lines), ours, theirs if peer else None


def binary_cases(events: list[tuple[int, int, int]], folder: Path) -> Iterator[Case]:
    """The peers decode each value, as fastavro and Google's library do, and make no columns."""
    (source := folder / "event.proto").write_text(PROTO)
    job = make_job(KEYS, reading={"protobuf_schema": source})
    (file,) = FileDescriptorSet.FromString(job.input.protobuf_schema).file
    file.name = source.name
    message, schema = message_factory.GetMessages([file])["Event"], fastavro.parse_schema(AVRO)
    records = [{"ts": ts, "key": f"item-{key}", "user": user} for ts, key, user in events]

    def in_avro(record: dict[str, Any]) -> bytes:
        fastavro.schemaless_writer(stream := io.BytesIO(), schema, record)
        return stream.getvalue()

    def from_avro(value: bytes) -> object:
        return fastavro.schemaless_reader(io.BytesIO(value), schema, None)

    in_protobuf = [message(**record).SerializeToString() for record in records]
    for name, reader, values, decode in (
        (
            "Avro",
            make_job(KEYS, reading={"avro_schema": AVRO}),
            list(map(in_avro, records)),
            from_avro,
        ),
        ("Protobuf", job, in_protobuf, message.FromString),
    ):
        ours = json_case(name, reader, values, peer=False)[2]
        yield name, len(values), ours, partial(decode_each, decode, values)


def decode_each(decode: Callable[[bytes], object], values: list[bytes]) -> None:
    for value in values:
        decode(value)


def spoilt(lines: list[bytes], bad: list[bytes]) -> list[bytes]:
    return [bad[n // 100 % len(bad)] if n % 100 == 0 else line for n, line in enumerate(lines)]


def cases(count: int, folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    weights = np.arange(1, 10**6 + 1) ** -1.1
    keys = rng.choice(10**6, count, p=weights / weights.sum()).tolist()
    users = rng.integers(0, 10**5, count).tolist()
    millis = 1_700_000_000_000 + np.cumsum(rng.integers(0, 20, count))
    written = np.datetime_as_string(millis.astype("datetime64[ms]"), timezone="UTC").astype("S")
    epoch = list(zip(millis.tolist(), keys, users, strict=True))
    iso = list(zip(written.tolist(), keys, users, strict=True))
    job = make_job(KEYS)

    lines = [b'{"ts":%d,"key":"item-%d","user":%d}' % row for row in epoch]
    yield json_case("JSON, epoch", job, lines)
    yield json_case("JSON, epoch, 1% bad", job, spoilt(lines, BAD_JSON), peer=False)
    with_units = make_job(KEYS, "user")
    yield json_case("JSON, epoch, units", with_units, lines)
    parsed = Parser(with_units).parse_records(Records.of(lines))[0]
    yield "to bytes and back", count, lambda: Parsed.from_bytes(parsed.to_bytes()), None
    yield json_case("JSON, ISO", job, [b'{"ts":"%b","key":"item-%d","user":%d}' % r for r in iso])

    yield from binary_cases(epoch, folder)

    lines = [b"%d,item-%d,%d" % row for row in epoch]
    yield csv_case("CSV, epoch", job, lines, folder)
    yield csv_case("CSV, epoch, 1% bad", job, spoilt(lines, BAD_CSV), folder, peer=False)
    yield csv_case("CSV, ISO", job, [b"%b,item-%d,%d" % row for row in iso], folder)
    yield csv_case("CSV, ISO, quoted", job, [b'"%b","item-%d","%d"' % row for row in iso], folder)
    lines = [b"%b/%b/%b %b,item-%d,%d" % (t[8:10], t[5:7], t[:4], t[11:23], *r) for t, *r in iso]
    patterned = make_job(KEYS, format="%d/%m/%Y %H:%M:%S.%f")
    yield csv_case("CSV, time.format", patterned, lines, folder, peer=False)

    job, points = make_job({**VECTORS, "bounds": [0, 1]}), rng.random((count // 20, DIMENSION))
    encodings: dict[str, Callable[[Any], object]] = {
        "17 digits": lambda point: point.tolist(),
        "4 digits": lambda point: point.round(4).tolist(),
        "base64": lambda point: base64.b64encode(point.astype("<f4").tobytes()).decode(),
    }
    for name, encode in encodings.items():
        lines = [orjson.dumps({"ts": epoch[0][0], "x": encode(point)}) for point in points]
        yield json_case(f"{DIMENSION} coordinates, {name}", job, lines, peer=name != "base64")


def cpu_seconds(work: Work) -> float:
    """The best of several runs, so that compiling doesn't count."""
    spent = []
    for _ in range(4):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--events", type=int, default=400_000)
    arguments.add_argument("--only", default="", help="run the cases whose name has this text")
    args = arguments.parse_args(argv)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, count, ours, theirs in cases(args.events, Path(folder)):
            if args.only in name:
                cost = cpu_seconds(ours)
                ratio = cpu_seconds(theirs) / cost if theirs else ""
                rows.append([name, cost / count * 1e6, ratio])
    print_table(["input", "CPU-s per million", "times the peer's speed"], rows)


if __name__ == "__main__":
    main()
