import json
import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushsketch.ingest.batch import Records
from hushsketch.ingest.cells import MAX_DEPTH, MAX_RECORD_BYTES
from hushsketch.ingest.parser import SKIP_REASONS, Parser
from hushsketch.support.errors import FormatError
from hushsketch.support.keys import canonical_key
from tests.ingest.reading import KEY, NUMBER, VECTOR, WEIGHTED, column, make_job, parse

SEEDS = [
    b'{"ts":1700000000123,"k":"apple","n":-1.5e3,"x":[1,2.5],"u":7}',
    b'{ "u" : "\\u00e9\\ud83d\\ude00\\n" ,\n "ts":"2024-02-29T10:00:00.5", "k":12.0, "n":"3"}',
    '{"o":{"k":[{},[],{"a":null}]},"k":"é日😀","ts":1.7e9,"u":true,"x":"AACAPwAAAEA="}'.encode(),
    b'{"\\u006b":false,"ts":"1700000000","u":-0,"n":0.25,"z":[[1,"]"],true]}',
]


def mutants(count):
    rng = random.Random(1)
    alphabet = b'{}[]",:\\ \n\0.-+eE019udDtn\x7f\x80\xbf\xc0\xc3\xe0\xed\xf0\xf4\xff'
    for _ in range(count):
        record = bytearray(rng.choice(SEEDS))
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            at = rng.randrange(len(record) + 1)
            width = rng.choice([0, 1, 1, 1, 3, 99])
            record[at : at + width] = rng.choices(alphabet, k=rng.choice([0, 1, 1]))
        yield bytes(record)


def test_bad_values_between_valid_records_are_skipped_and_counted():
    bad = [None, b"", b'{"k":"\xff"}', b'{"k":"cut', b'[{"k":"a"}]']
    values = [value for record in bad for value in ({"k": "good"}, record)]
    result = parse(make_job(), [*values, b'{\n  "k": "pretty"\n}\n'])
    assert column(result) == ["good"] * 5 + ["pretty"]
    assert result[1] == {"read": 11, "skipped.empty": 2, "skipped.malformed": 3}


def test_records_never_run_into_each_other():
    halves = [b'{"k":', b'"a"}', b'{"k":"a', b'b"}', b'{"k":1', b"2}", b'{"k":"\xc3', b'\xa9"}']
    result = parse(make_job(), [*halves, b'{"k":"a"}{"k":"b"}', b'{"k":"a"}\n{"k":"b"}'])
    assert result == ([], {"read": 10, "skipped.malformed": 10})


def test_the_scanner_accepts_just_what_an_independent_parser_does():
    records = list(mutants(30_000))
    parser = Parser(make_job())
    (table,) = parser.scanner.scan_records(Records.of(records))

    def is_object(record):
        try:
            value = json.loads(record.decode(), parse_float=str, object_pairs_hook=tuple)
            json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
        except ValueError:
            return False
        return isinstance(value, tuple)

    accepted = (table.faults == 0).tolist()
    assert [r for r, ok in zip(records, accepted, strict=True) if ok != is_object(r)] == []
    assert 5000 < sum(accepted) < 25_000


def test_a_records_fate_is_the_same_alone_and_in_any_batch():
    job = make_job(WEIGHTED, VECTOR, KEY, time={"zone": "Europe/Paris"}, unit="u")
    records = list(mutants(600))
    together, counts = parse(job, records)
    assert together == [row for record in records for row in parse(job, [record])[0]]
    assert together == parse(job, records[::-1])[0][::-1]
    assert len(together) + sum(counts[f"skipped.{r}"] for r in SKIP_REASONS) == counts["read"]
    assert len(together) > 100


TEXT = st.text('k.01"\\/\n\0\x7fé\u0301\u07ff\u0800\uffff\U00010000\U0010ffff', max_size=6)
SCALARS = st.one_of(TEXT, st.integers(), st.floats(1 - 2**53, 2**53 - 1), st.booleans(), st.none())
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)


@given(st.lists(st.tuples(SCALARS, VALUES), max_size=6), st.booleans(), st.sampled_from([None, 1]))
def test_nested_keys_are_read_as_python_reads_them(pairs, escaped, indent):
    records = [{"k": other, "é": {"before": other, "k": key}, "z": [other]} for key, other in pairs]
    values = [json.dumps(r, ensure_ascii=escaped, indent=indent).encode() for r in records]
    found = column(parse(make_job({**KEY, "key": "é.k"}), values))
    assert found == [canonical_key(key) for key, _ in pairs if key not in (None, "")]


def test_a_dotted_name_finds_nested_and_literal_fields_only():
    job = make_job({**KEY, "key": "a.b"})
    found = [{"a": {"b": 1}}, {"a.b": 2}, b'{"a.b":0,"a":{"b":3}}', b'\xef\xbb\xbf{"a.b":4}']
    missed = [{"a": [{"b": 5}]}, {"b": 6}, {"ab": 7}, {"a": {"b": {"b": 8}}}, {"c": {"a.b": 9}}]
    assert column(parse(job, found + missed)) == ["1", "2", "3", "4"]


def test_limits_on_size_and_nesting():
    def nested(depth):
        return b'{"k":"deep","z":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    def sized(size):
        return b'{"k":"big"}'.ljust(size)

    records = [nested(MAX_DEPTH), nested(MAX_DEPTH + 1), nested(100_000)]
    result = parse(make_job(), [*records, sized(MAX_RECORD_BYTES), sized(MAX_RECORD_BYTES + 1)])
    assert column(result) == ["deep", "big"]
    assert result[1] == {"read": 5, "skipped.too_deep": 2, "skipped.too_large": 1}


def test_each_sketch_skips_only_for_its_own_columns():
    records = [{"k": "a", "n": 1}, {"k": "b", "n": float("nan")}, {"n": 2}, {"z": 0}]
    result = parse(make_job(KEY, NUMBER), records)
    assert column(result, "a") == ["a", "b", None]
    assert column(result, "b") == [1, None, 2]
    assert result[1] == {"read": 4, "skipped.bad_value": 1, "unusable.a": 1, "unusable.b": 1}


def test_a_record_needs_its_time_and_its_unit():
    records = [{"k": 1, "ts": 1, "u": u} for u in (7, "7", 7.0, 8, None, "", [7])]
    result = parse(make_job(time={}, unit="u"), [*records, {"k": 1, "u": 7}])
    first, second, third, other = column(result, "unit")
    assert first == second == third != other
    assert result[1] == {"read": 8, "skipped.no_unit": 3, "skipped.bad_time": 1}


def test_kafka_timestamps_are_the_default_time():
    result = parse(make_job(time={"field": None}), [{"k": 1}] * 4, [5, -1, 2**63 - 1, 10**12])
    assert column(result, "time") == [5, 10**12]
    assert column(parse(make_job(), [{"k": 1}], [5]), "time") == [0]


def test_wide_records_are_read_a_slice_at_a_time():
    job = make_job(KEY, {**VECTOR, "dimension": 16_384}, time={"field": None})
    parsed, _ = Parser(job).parse_records(Records.of([b'{"k":1}', b"?"] * 100, range(200)))
    assert parsed.times.tolist() == list(range(0, 200, 2))


def test_an_empty_batch_and_a_pickled_job():
    job = pickle.loads(pickle.dumps(make_job(WEIGHTED, VECTOR, time={}, unit="u")))
    assert parse(job, []) == ([], {})


def test_lengths_beyond_the_bytes_are_refused():
    records = Records.of([b"{}"])
    with pytest.raises(FormatError, match="lengths"):
        Parser(make_job()).parse_records(Records(records.data, records.lengths + 9, [0]))
