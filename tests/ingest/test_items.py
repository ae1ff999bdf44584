"""`input.each`, a record's key and headers, and envelopes."""

import json

import fastavro
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushsketch as hs
from hushsketch.config.terms import written_terms
from hushsketch.ingest.batch import Records
from hushsketch.ingest.frames import FrameParser
from hushsketch.ingest.key_and_headers import records_of
from hushsketch.ingest.parser import Parser
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.support.errors import JobError
from hushsketch.tools.audit.neighbours import Search
from hushsketch.tools.audit.rig import Rig
from tests.frequency.streams import name_counts
from tests.ingest.reading import KEY, WEIGHTED, column, make_job, parse, read, rows
from tests.ingest.writing import avro, framed, message, record_of

SKU, EACH = {**KEY, "key": "items.sku"}, {"each": "items", "max_items": 2}
ORDERS = [
    {"k": "x", "items": [{"sku": 'a"]é'}, {"sku": "b"}, {"sku": "over"}]},
    {"k": "y", "items": []},
    {"k": "z", "items": [{"sku": None}, {"sku": "c"}]},
    {"k": "w", "items": None},
]
EVENTS = [('a"]é', "x"), ("b", "x"), (None, "z"), ("c", "z")]
COUNTS = {"read": 7, "skipped.extra_item": 1, "skipped.empty": 2, "unusable.a": 1}


def pairs(events):
    return [(row["a"], row["b"]) for row in events]


def test_the_first_items_are_the_events_in_every_format(write, tmp_path):
    job, table = make_job(SKU, KEY, **EACH), pa.Table.from_pylist(ORDERS)
    items = {"type": "array", "items": record_of("Item", sku=["null", "string"])}
    with (tmp_path / "a.avro").open("wb") as file:
        fastavro.writer(file, record_of(k="string", items=["null", items]), ORDERS)
    pq.write_table(table, tmp_path / "a.parquet")
    in_text = [order | {"items": json.dumps(order["items"])} for order in ORDERS]
    pd.DataFrame(in_text).to_csv(tmp_path / "a.csv")
    write("\n".join(map(json.dumps, ORDERS)), "a.jsonl")
    results = [read(path, job) for path in tmp_path.iterdir()]
    results += [parse(job, ORDERS), parse(job, in_text)]
    for frame in (table, pd.DataFrame(ORDERS), table.to_pandas()):
        ((parsed, counts),) = FrameParser(job).parse_frame(frame)
        results.append((rows(parsed), counts))
    assert [(pairs(events), counts) for events, counts in results] == [(EVENTS, COUNTS)] * 9


def test_single_values_as_items():
    job = make_job({**KEY, "key": "tags"}, each="tags", max_items=9)
    assert column(parse(job, [{"tags": ["a,", 2.5, None, True, ["b"]]}])) == ["a,", "2.5", "true"]


@pytest.mark.parametrize(
    "value",
    [b' [{"k":"a"}, {"k":"b"},{"k":"c"}]', b'{"k":"a"}\n{"k":"b"}\n{}', b'{"k":"a"}{"k":"b"}{"k'],
)
def test_a_batch_in_one_value_keeps_its_kafka_timestamp(value):
    job = make_job(time={"field": None}, each=".", max_items=2)
    events, _ = parse(job, [value, None, b"7", b'{"k":"d"}'], [1, 2, 3, 4])
    assert [(row["time"], row["a"]) for row in events] == [(1, "a"), (1, "b"), (4, "d")]


def test_noise_pays_for_max_items_and_the_audit_finds_no_more_in_a_record():
    sketch = {**SKU, "width": 1024, "sample": 1024}
    job = make_job(sketch, each="items", max_items=5)
    assert Design.of(job).allowances["a"].multiplicity == 5
    assert "each record, of up to 5 events" in str(job.guarantee)
    assert written_terms(job)["input"] == {"each": "items", "max_items": 5}
    search = Search(Rig(job))
    worst = search.candidates()[0]
    assert 0.5 < search.spent(worst) <= 1 and not search.past_sensitivity([worst.moves])


def test_a_record_counts_once_towards_naming_a_key():
    job = make_job({**SKU, "top_keys": True}, each="items", max_items=20)
    state, value = WindowState(Design.of(job)), json.dumps({"items": [{"sku": "a"}] * 20})
    state.update(Parser(job).parse_records(Records.of([value.encode()] * 3))[0])
    assert name_counts(state.sketches["a"]) == {"a": 3}


def test_a_summarizer_bounds_items_too(noiseless):
    spec = {
        "input": EACH,
        "privacy": {"epsilon": 1, "delta": 1e-6, "unit": "event"},
        "sketches": {"a": SKU},
    }
    summary = hs.Summarizer(spec).update(pa.Table.from_pylist(ORDERS[:1])).release()
    assert summary["a"].count("b").value == 1 and summary["a"].count("over").value == 0
    assert summary.guarantee.max_events == 2


def test_a_units_record_lies_in_one_budget_period():
    job = make_job(SKU, time={"field": "items.ts"}, unit="k", each="items", max_items=9)
    times = ["never", "2025-01-02T10:00", "2025-01-03", "2025-01-02T11:00", "2025-01-01"]
    order = {"k": "ann", "items": [{"sku": n, "ts": ts} for n, ts in enumerate(times)]}
    result = parse(job, [order, order])
    assert column(result) == ["1", "3"] * 2 and result[1]["skipped.extra_item"] == 4


def test_items_cant_multiply_a_long_field():
    job = make_job(SKU, KEY, each="items", max_items=1000)
    order = {"k": "x" * 2000, "items": [{"sku": 1}] * 1000}
    assert parse(job, [order])[1] == {"read": 1000, "skipped.too_large": 1000}
    job = make_job(SKU, KEY, each="items", max_items=1000, key="k")
    batch = records_of(job.input, [message(json.dumps(order | {"k": 1}).encode(), b"x" * 2000)])
    assert Parser(job).parse_records(batch)[1]["skipped.too_large"] == 1000


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({**EACH, "unit": "items.user"}, "must belong to one unit"),
        ({"each": ".", "max_items": 2, "unit": "user"}, "must belong to one unit"),
        ({"each": "items"}, "go together"),
        ({"each": "lines", "max_items": 2}, "reads no field of the items"),
        ({"key": "k", "headers": ["k"]}, "twice"),
        ({"registry": "https://ann:secret@localhost"}, "can't hold credentials"),
        ({"format": "protobuf"}, "needs `protobuf_schema`"),
        ({"protobuf_schema": __file__}, "not a Protobuf descriptor set"),
    ],
)
def test_settings_that_cant_work_are_refused(settings, problem):
    with pytest.raises(JobError, match=problem) as refusal:
        Parser(make_job(SKU, **settings))
    assert "secret" not in str(refusal.value)


def test_fields_from_the_key_and_headers():
    keyed = record_of(id="long")
    sketches = [{**KEY, "key": name} for name in ("key.id", "trace", "k")]
    job = make_job(
        *sketches, key="key", headers=["trace"], schemas={1: keyed, 2: record_of(k="int")}
    )
    value = framed(2, b"\2")
    messages = [
        message(value, b'{"id": 7}', [("trace", b"old"), ("other", b"x"), ("trace", b"t")]),
        message(value, framed(1, avro(keyed, {"id": 8})), [("trace", b"\0\1")]),
        message(value, None, [("trace", None)]),
        message(None, b'{"id": 9}'),
        message(value, b"x" * (2 << 20)),
    ]
    parsed, counts = Parser(job).parse_records(records_of(job.input, messages))
    assert pairs(rows(parsed)) == [("7", "t"), ("8", "0x0001"), (None, None)]
    assert (counts["skipped.empty"], counts["skipped.too_large"]) == (1, 1)


def test_a_batch_has_the_unit_of_its_key():
    job = make_job(unit="user", key="user", each=".", max_items=5)
    batch = records_of(job.input, [message(b'[{"k":1,"user":"x"},{"k":2}]', b"ann")])
    units = Parser(job).parse_records(batch)[0].units
    expected = parse(make_job(unit="user"), [{"k": 1, "user": "ann"}])[0][0]["unit"]
    assert np.array_equal(units, [expected] * 2)


def test_debeziums_operations_and_connects_decimals():
    sketch = {**WEIGHTED, "key": "payload.after.k", "weight": "payload.after.n"}
    job = make_job(sketch, operations=["c", "r"], decimals={"payload.after.n": 2})
    changes = [
        ("c", "+x4="),
        ("u", "AQ=="),
        ("r", {"scale": 1, "value": "GQ=="}),
        ("c", 3),
        ("c", "?"),
    ]
    values = [{"payload": {"op": op, "after": {"k": "a", "n": n}}} for op, n in changes]
    result = parse(job, values)
    assert column(result) == [["a", -12.5], ["a", 2.5], ["a", 3]]
    assert result[1] == {"read": 5, "skipped.other_operation": 1, "skipped.bad_value": 1}


def test_json_inside_a_string_yields_to_a_field_of_that_name():
    inner = json.dumps({"b": json.dumps({"c": 'é"'})})
    values = [{"a": inner}, {"a": inner, "a.b.c": "own"}, {"a": inner[:-1]}, {"a": "text"}]
    assert column(parse(make_job({**KEY, "key": "a.b.c"}), values)) == ['é"', "own"]


@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
@pytest.mark.parametrize(
    "text",
    [
        '{"k":"a}{"}{"k":"b\\"","n":[{}]} {"k":"c"}',
        '[\n {\n "k": "a}{"\n },\n {"k": "b\\""}, {"k": "c"}\n]\n',
        '{"k":"a}{"}{"k":1{"k":"b\\""}{"k":"cut\n{"k":"c"}',
    ],
)
def test_objects_that_arent_one_to_a_line(write, monkeypatch, text, block_bytes):
    monkeypatch.setattr("hushsketch.ingest.text.BLOCK_BYTES", block_bytes)
    assert column(read(write(text, "a.json"), make_job(joined=True))) == ["a}{", 'b"', "c"]


@pytest.mark.parametrize(
    ("sketch", "item", "items"),
    [
        ({**KEY, "key": "tags"}, "string", ["a", "b"]),
        (
            {"type": "density", "vector": "tags", "dimension": 2, "bandwidth": 1},
            {"type": "array", "items": "double"},
            [[0.5, 0.25], [1.0, 2.0]],
        ),
    ],
)
def test_single_values_and_vectors_are_items_in_avro_too(sketch, item, items):
    schema, each = (
        record_of(tags={"type": "array", "items": item}),
        {"each": "tags", "max_items": 3},
    )
    job = make_job(sketch, avro_schema=schema, **each)
    found = parse(job, [avro(schema, {"tags": items})] * 2)
    assert found == parse(make_job(sketch, **each), [{"tags": items}] * 2)
    assert found[1] == {"read": 4}


def test_single_values_are_items_in_protobuf_too(write):
    path = write('syntax = "proto3"; message Event { repeated string tags = 1; }', "event.proto")
    job = make_job({**KEY, "key": "tags"}, protobuf_schema=str(path), each="tags", max_items=3)
    assert column(parse(job, [b"\n\1a\n\1b", b"\n\1c"])) == ["a", "b", "c"]
