"""One table, written in each format with its own types, gives the same exact sketches."""

import csv
import json
import random
import uuid
from datetime import UTC, date, datetime, time
from decimal import Context, Decimal

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from hushsketch.ingest.batch import Records
from hushsketch.ingest.files import read_chunks
from hushsketch.ingest.frames import FrameParser
from hushsketch.ingest.parser import Parser
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.support.keys import canonical_key
from tests.ingest.reading import make_job, read, rows
from tests.ingest.writing import avro, compiled, mutated, proto_file, record_of

ROUNDS = 200
EXACT = Context(prec=60)
COLOURS = ["red", "green"]
MOMENTS = st.datetimes(datetime(1801, 1, 1), datetime(2399, 1, 1), timezones=st.just(UTC))
WORDS = st.text('ab é,"\n1', min_size=1, max_size=6).filter(str.strip).map(str.strip)
FLOATS = st.floats(1 - 2**53, 2**53 - 1)  # larger ones are no keys


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def decimals(digits, scale):
    return st.integers(1 - 10**digits, 10**digits - 1).map(lambda n: EXACT.scaleb(n, -scale))


STAMP, DATE = ".google.protobuf.Timestamp", ".google.type.Date"
COLUMNS = {  # the values, and their types in Arrow, Avro and Protobuf
    "ts": (MOMENTS, pa.timestamp("us", "UTC"), logical("long", "timestamp-micros"), STAMP),
    "at": (
        MOMENTS.map(lambda t: t.replace(microsecond=t.microsecond // 1000 * 1000)),
        pa.timestamp("ms", "UTC"),
        logical("long", "timestamp-millis"),
        STAMP,
    ),
    "local": (
        MOMENTS.map(lambda t: t.replace(tzinfo=None)),
        pa.timestamp("us"),
        logical("long", "local-timestamp-micros"),
        "optional string",
    ),
    "day": (st.dates(), pa.date32(), logical("int", "date"), DATE),
    "clock": (
        st.times(),
        pa.time64("us"),
        logical("long", "time-micros"),
        ".google.type.TimeOfDay",
    ),
    "text": (WORDS, pa.string(), "string", "string"),
    "flag": (st.booleans(), pa.bool_(), "boolean", "optional bool"),
    "small": (st.integers(-(2**31), 2**31 - 1), pa.int32(), "int", ".google.protobuf.Int32Value"),
    "large": (st.integers(-(2**63), 2**63 - 1), pa.int64(), "long", "optional sint64"),
    "single": (
        st.floats(1 - 2**24, 2**24 - 1, width=32).map(lambda x: float(str(np.float32(x)))),
        pa.float32(),
        "float",
        "optional float",
    ),
    "double": (FLOATS, pa.float64(), "double", "optional double"),
    "price": (
        decimals(9, 2),
        pa.decimal128(9, 2),
        logical("bytes", "decimal", precision=9, scale=2),
        ".confluent.type.Decimal",
    ),
    "wide": (
        # From 2^53 on, only a whole number is a key.
        decimals(33, 18) | decimals(20, 0).map(lambda n: EXACT.quantize(n, Decimal("1e-18"))),
        pa.decimal128(38, 18),
        logical("fixed", "decimal", precision=38, scale=18, size=16, name="Wide"),
        ".confluent.type.Decimal",
    ),
    "id": (st.uuids(), pa.binary(16), logical("string", "uuid"), "bytes"),
    "raw": (st.binary(max_size=5).map(lambda b: b"\xff" + b), pa.binary(), "bytes", "bytes"),
    "code": (
        st.sampled_from([b"DE", b"FR"]),
        pa.binary(2),
        {"type": "fixed", "name": "Code", "size": 2},
        "bytes",
    ),
    "colour": (
        st.sampled_from(COLOURS),
        pa.dictionary(pa.int8(), pa.string()),
        {"type": "enum", "name": "Colour", "symbols": COLOURS},
        "optional Colour",
    ),
    "x": (
        st.lists(st.floats(-9, 9), min_size=2, max_size=2),
        pa.list_(pa.float64()),
        {"type": "array", "items": "double"},
        "repeated double",
    ),
    "tags": (
        st.dictionaries(st.sampled_from(["a", "b", "a.b"]), WORDS),
        pa.map_(pa.string(), pa.string()),
        {"type": "map", "values": "string"},
        "map string",
    ),
    "who": (
        st.fixed_dictionaries({"age": st.integers(0, 3)}),
        pa.struct({"age": pa.int64()}),
        record_of("Who", age="long"),
        "Who",
    ),
}
TABLES = st.lists(
    st.fixed_dictionaries({n: c[0] if n == "ts" else c[0] | st.none() for n, c in COLUMNS.items()}),
    min_size=1,
    max_size=8,
)
SCHEMA = fastavro.parse_schema(record_of(**{n: ["null", c[2]] for n, c in COLUMNS.items()}))
DESCRIPTORS, PROTO = compiled(
    proto_file(
        "google.type",
        Date=dict.fromkeys(("year", "month", "day"), "int32"),
        TimeOfDay=dict.fromkeys(("hours", "minutes", "seconds", "nanos"), "int32"),
    ),
    proto_file(
        "confluent.type", Decimal={"value": "bytes", "precision": "uint32", "scale": "int32"}
    ),
    proto_file(
        imports=[
            *("google.type.proto", "confluent.type.proto"),
            *("google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"),
        ],
        enums={"Colour": COLOURS},
        Event={name: column[3] for name, column in COLUMNS.items()},
        Who={"age": "int64"},
    ),
)
KEYS = [
    *(name for name in COLUMNS if name not in ("ts", "x", "tags", "who")),
    "tags.a",
    "tags.a.b",
    "who.age",
]
SKETCHES = {
    **{name: {"type": "frequency", "key": name, "width": 1024, "sample": 1024} for name in KEYS},
    **{
        f"sum of {name}": {
            "type": "frequency",
            "key": "text",
            "weight": name,
            "max_weight": 1,
            "width": 1024,
            "sample": 1024,
        }
        for name in ("small", "large", "single", "double", "price", "wide")
    },
    "points": {"type": "distance", "vector": "x", "dimension": 2, "bounds": [-9, 9]},
}


def job_for(**settings):
    return make_job(**settings, time={}, unit="ts", sketches=SKETCHES)


def plain(value):
    """As the value would be written where there are no types."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode() if value.isalpha() else f"0x{value.hex()}"
    return str(value) if isinstance(value, uuid.UUID) else value


def as_json(value):
    return format(value, "f") if isinstance(value, Decimal) else json.dumps(plain(value))


def as_csv(value):
    """A cell has no type, so a number is written in the spelling that its key has."""
    if isinstance(value, Decimal) and value != int(value):
        value = float(value)
    text = canonical_key(value) if isinstance(value, float | Decimal) else as_json(value)
    return "" if value is None else plain(value) if isinstance(plain(value), str) else text


def as_protobuf(name, value):
    if isinstance(value, Decimal):
        scale = -value.as_tuple().exponent
        return {"value": int(EXACT.scaleb(value, scale)).to_bytes(17, signed=True), "scale": scale}
    if name in ("ts", "at"):
        seconds = (value.replace(microsecond=0) - datetime(1970, 1, 1, tzinfo=UTC)).total_seconds()
        return {"seconds": int(seconds), "nanos": 1000 * value.microsecond}
    if name == "day":
        return {"year": value.year, "month": value.month, "day": value.day}
    if name == "clock":
        parts = value.hour, value.minute, value.second, 1000 * value.microsecond
        return dict(zip(("hours", "minutes", "seconds", "nanos"), parts, strict=True))
    return (
        {"value": value}
        if name == "small"
        else value.isoformat()
        if name == "local"
        else in_bytes(value)
    )


def in_bytes(value):
    return value.bytes if isinstance(value, uuid.UUID) else value


DESIGN = Design.of(job_for())
PARSERS = {
    "json": Parser(job_for()),
    "avro": Parser(
        job_for(avro_schema=record_of(**{n: ["null", c[2]] for n, c in COLUMNS.items()}))
    ),
    "protobuf": Parser(job_for(protobuf_schema=DESCRIPTORS)),
}


@settings(max_examples=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(TABLES)
def test_every_format_gives_the_same_exact_state(tmp_path, table):
    job, lines = (
        job_for(),
        [",".join(f'"{n}":{as_json(v)}' for n, v in row.items()) for row in table],
    )
    rng = random.Random(0)
    given_fields = [
        {n: as_protobuf(n, v) for n, v in row.items() if v is not None} for row in table
    ]
    values = {
        "json": [f"{{{line}}}".encode() for line in lines],
        "avro": [avro(SCHEMA, row) for row in table],
        "protobuf": [PROTO.Event(**fields).SerializeToString() for fields in given_fields],
    }
    parsed = {name: PARSERS[name].parse_records(Records.of(values[name]))[0] for name in values}

    for name in ("avro", "protobuf"):  # nor can damage to any type raise, or touch other records
        damaged = [mutated(rng, rng.choice(values[name])) for _ in range(ROUNDS)]
        after = PARSERS[name].parse_records(Records.of(damaged + values[name]))[0]
        assert rows(after[-len(table) :]) == rows(parsed[name])

    columns = {n: pa.array([in_bytes(row[n]) for row in table], c[1]) for n, c in COLUMNS.items()}
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    with (tmp_path / "table.avro").open("wb") as file:
        fastavro.writer(file, SCHEMA, table)
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *([as_csv(row[n]) for n in COLUMNS] for row in table)])
    for name in ("table.parquet", "table.avro", "table.csv"):
        (chunk,) = read_chunks(tmp_path / name, job)
        parsed[name] = PARSERS["json"].parse_chunk(chunk)[0]
    ((parsed["frame"], _),) = FrameParser(job).parse_frame(pa.table(columns))

    expected = rows(parsed["json"])
    assert read(tmp_path / "table.parquet", job)[0] == expected  # and so does its replay
    states = set()
    for name, batch in parsed.items():
        assert rows(batch) == expected, name
        state = WindowState(DESIGN)
        state.update(batch)
        states.add(state.to_bytes())
    assert len(states) == 1
