"""Fuzzes the Avro and Protobuf kernels, against fastavro and Google's own decoder."""

import io
import random
from contextlib import suppress

import fastavro
import pytest
from google.protobuf.message import DecodeError

from hushsketch.ingest.parser import Parser
from hushsketch.support.errors import JobError
from tests.ingest.reading import KEY, VECTOR, column, make_job, parse
from tests.ingest.writing import avro, compiled, framed, mutated, proto_file, record_of

ROUNDS = 4000
FIELDS = ("k", "tags.a", "who.age", "items.sku", "items.count")
SKETCHES = {**{name: {**KEY, "key": name} for name in FIELDS}, "x": VECTOR}
SCHEMA = fastavro.parse_schema(
    RAW_SCHEMA := record_of(
        unread={"type": "array", "items": {"type": "map", "values": ["null", "double", "bytes"]}},
        k=["null", "string", "long"],
        tags={"type": "map", "values": "int"},
        who=["null", record_of("Who", flag="boolean", age="long")],
        items={"type": "array", "items": record_of("Item", sku="string", count="long")},
        x={"type": "array", "items": ["null", "long", "double"]},
    )
)
DESCRIPTORS, PROTO = compiled(
    proto_file(
        Event={
            **{"unread": "repeated fixed32", "k": "string", "tags": "map sint32", "who": "Who"},
            **{"items": "repeated Item", "x": "repeated int64"},
        },
        Who={"flag": "bool", "age": "uint64"},
        Item={"sku": "string", "count": "sfixed32"},
    )
)


def made_up(rng):
    def word():
        return "".join(rng.choices("abé", k=rng.randrange(3)))

    return {
        "k": word(),
        "tags": {word(): rng.randint(-300, 300) for _ in range(rng.randrange(4))},
        "who": rng.choice([None, {"flag": True, "age": rng.choice([0, 7, 2**62])}]),
        "items": [{"sku": word(), "count": rng.randint(-1, 1)} for _ in range(rng.randrange(5))],
        "x": [rng.randint(-99, 99) for _ in range(rng.randrange(4))],
    }


def write_avro(rng):
    return avro(SCHEMA, made_up(rng) | {"unread": [{"a": 1.5, "b": b"x"}] * rng.randrange(2)})


def read_avro(value):
    with suppress(Exception):
        record = fastavro.schemaless_reader(io.BytesIO(value), SCHEMA)
        # fastavro takes a negative branch for one from the end, and cuts over-long numbers.
        return record | {"unread": None} if avro(SCHEMA, record) == value else None


def write_protobuf(rng):
    return PROTO.Event(**made_up(rng), unread=[7] * rng.randrange(2)).SerializeToString()


def read_protobuf(value):
    with suppress(DecodeError):
        event = PROTO.Event.FromString(value)
        size = event.ByteSize()
        event.DiscardUnknownFields()
        if event.ByteSize() != size:  # there a map's entry with an unknown part is dropped whole
            return None
        return {
            "k": event.k,
            "tags": dict(event.tags),
            "who": {"age": event.who.age} if event.HasField("who") else None,
            "items": [{"sku": item.sku, "count": item.count} for item in event.items],
            "x": list(event.x),
        }


def events(job, values):
    return parse(job, values)[0]


@pytest.mark.parametrize(
    ("settings", "write", "decode"),
    [
        ({"avro_schema": RAW_SCHEMA}, write_avro, read_avro),
        ({"protobuf_schema": DESCRIPTORS}, write_protobuf, read_protobuf),
    ],
)
def test_what_a_library_decodes_is_read_alike_and_no_value_touches_another(settings, write, decode):
    rng, each = random.Random(3), {"sketches": SKETCHES, "each": "items", "max_items": 3}
    job, values = make_job(**each, **settings), [mutated(rng, write(rng)) for _ in range(ROUNDS)]
    sound = [(value, record) for value in values if (record := decode(value))]
    assert ROUNDS / 10 < len(sound) < ROUNDS * 0.9
    expected = parse(make_job(**each), [record for _, record in sound])[0]
    assert events(job, [value for value, _ in sound]) == expected
    sevenths = [row for at in range(0, ROUNDS, 571) for row in events(job, values[at : at + 571])]
    assert events(job, values) == sevenths
    assert sorted(map(str, events(job, values[::-1]))) == sorted(map(str, sevenths))


def test_protobuf_frames_name_the_message():
    item, who = PROTO.Item(sku="tea").SerializeToString(), PROTO.Who(flag=True).SerializeToString()
    values = [
        framed(4, b"\2\4" + item),
        framed(4, b"\2\2" + who),
        framed(4, b"\0"),
        framed(4, b"\x7f"),
    ]
    settings = {"protobuf_schema": DESCRIPTORS, "framing": "confluent"}
    with pytest.raises(JobError, match=r"input\.schema_ids"):
        make_job(**settings)
    settings["schema_ids"] = [4]
    assert parse(make_job(**settings), [framed(5, b"\0")])[1]["skipped.unknown_schema"] == 1
    sku = {**KEY, "key": "sku"}
    assert parse(make_job(sku, **settings), values)[1] == {
        "read": 4,
        "skipped.bad_value": 2,
        "skipped.malformed": 1,
    }
    result = parse(make_job(sku, **settings, protobuf_message="Item"), values)
    assert column(result) == ["tea"] and result[1]["skipped.unknown_schema"] == 2
    with pytest.raises(JobError, match=r"choose from shop\.Event"):
        Parser(make_job(sku, **settings, protobuf_message="Order"))


@pytest.mark.parametrize(("syntax", "keys"), [("proto3", ["0", "5"]), ("proto2", ["5"])])
def test_a_number_that_is_left_out_is_zero_only_where_zeros_are_left_out(syntax, keys):
    descriptors, proto = compiled(proto_file(syntax=syntax, Event={"k": "int32", "other": "int32"}))
    values = [proto.Event(other=1).SerializeToString(), proto.Event(k=5).SerializeToString()]
    assert column(parse(make_job(protobuf_schema=descriptors), values)) == keys


SOURCE = """
syntax = "proto3";  // a comment; message Not {
package shop;
import public "parts/who.proto";
import "google/protobuf/timestamp.proto";
import "confluent/meta.proto";
option (confluent.file_meta) = { doc: "}", tags: ["a", "b"] };
service Orders { rpc Get (Event) returns (Event) { option idempotency_level = IDEMPOTENT; } }
/* message NorThis { */
message Event {
  reserved 7 to 9; reserved "old";
  enum Kind { option allow_alias = true; NONE = 0; BIG = 0x10 [deprecated = true]; LARGE = 16; }
  repeated fixed32 unread = 1 [packed = true, (confluent.field_meta) = { doc: ";" }];
  oneof choice { string name = 2 [json_name = "k"]; Kind kind = 10; }
  map<string, sint32> tags = 3;
  parts.Who who = 04;
  repeated Item items = 5;;
  repeated int64 x = 6;
  message Item { string sku = 1; sfixed32 count = 2; }
}
"""


def test_a_proto_file_reads_as_its_descriptors_do(tmp_path):
    (tmp_path / "parts").mkdir()
    who = 'syntax = "proto3"; package shop.parts; message Who { bool flag = 1; uint64 age = 2; }'
    (tmp_path / "parts" / "who.proto").write_text(who)
    (path := tmp_path / "event.proto").write_text(SOURCE)
    rng, each = random.Random(1), {"sketches": SKETCHES, "each": "items", "max_items": 3}
    values = [write_protobuf(rng) for _ in range(100)]
    expected = events(make_job(**each, protobuf_schema=DESCRIPTORS), values)
    assert events(make_job(**each, protobuf_schema=path), values) == expected != []
    kinds = make_job({**KEY, "key": "kind"}, protobuf_schema=path)
    assert column(parse(kinds, [b"\x50\x10", b"\x50\5", b"\x12\0"])) == ["BIG", "5"]
