"""No record costs more than its size. Quadratic code takes many minutes on each of these."""

import io
import json
import random
import tracemalloc
import unicodedata

import fastavro
import pytest

from hushsketch.ingest.batch import Records
from hushsketch.ingest.files import check_file
from hushsketch.ingest.parser import Parser
from hushsketch.support.errors import InputError
from hushsketch.support.keys import canonical_key, normal_form
from tests.ingest.reading import KEY, NUMBER, VECTOR, column, make_job, parse, read
from tests.ingest.writing import record_of

pytestmark = pytest.mark.timeout(120)

N = 250_000
MARKS = "a" + "\u0301" * N + "\u0316" * N
LONG = {
    "marks out of order": MARKS,
    "letters that decompose into marks": "a" + "\u0f73" * N,
    "letters that are marks only under NFKC": "a" + "\u0301\uff9e" * (N // 2),
    "digits": "9" * 4 * N,
    "zeros": "1." + "0" * 4 * N + "1",
    "an exponent": "1e" + "9" * 4 * N,
    "groups": "1" + ",000" * N,
    "spaces": "1" + " " * 4 * N + "x",
    "an array": "[" + "9" * 4 * N + ",x]",
    "padding": "=" * 4 * N,
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_cell_in_every_role(write, name):
    sketches = {**KEY, "key": "m"}, NUMBER, VECTOR
    job = make_job(*sketches, time={}, check="warn")
    good = {"ts": "1700000000", "m": "a", "n": "1", "x": "[1,2]"}
    lines = [";".join((good | {field: LONG[name]}).values()) for field in good]
    path = write("\n".join([";".join(good), *lines, ";".join(good.values())]))
    check_file(path, job)
    result, counts = read(path, job)
    assert (result[-1]["a"], counts["read"], counts["skipped.too_large"]) == ("a", 5, 0)


@pytest.mark.parametrize(
    "number", ["9" * 4 * N, "0." + "0" * 4 * N + "1", "1e-" + "9" * 4 * N], ids=len
)
def test_a_long_json_number_in_every_role(number):
    job, good = make_job(KEY, NUMBER, time={}), b'{"ts": 1700000000, "k": 1, "n": 1}'
    values = [good[:-1] + f', "{field}": {number}}}'.encode() for field in ("ts", "k", "n")]
    assert parse(job, [*values, good])[0][-1]["a"] == "1"


def test_a_long_key_keeps_its_composed_form():
    assert canonical_key(MARKS) == "á" + "\u0316" * N + "\u0301" * (N - 1)


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_the_normal_form_is_the_standard_one(form):
    rng = random.Random(3)
    marks = "\u0301\u0316\u0327\u0308\u0344\u0f71\u0f72\u0f73\u0345\u3099\uff9e\u05b0"
    letters = "aeéǖᾂか\u1100\u1161\u11a8\u0b47\u0b3eﬁ\ud800"
    for _ in range(500):
        runs = [rng.choices(rng.choice([marks, letters]), k=rng.randrange(150)) for _ in range(4)]
        text = "".join(map("".join, runs))
        assert normal_form(form, text) == unicodedata.normalize(form, text)


def test_a_long_line_where_the_header_should_be(write):
    with pytest.raises(InputError, match="no column 'k'"):
        check_file(write(f"{MARKS[N - 60_000 : N + 60_000]}," * 4 + "\n"), make_job())


@pytest.mark.parametrize("line", ['x","y', '"x', '"x,', 'x,"', '",",",', '"""'])
def test_many_stray_quotes(write, line):
    path = write("k,n\n" + f"{line}\n" * N + 'a,"b"\nlast,1\n')
    assert column(read(path, make_job()))[-1] == "last"


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_name_over_many_members_takes_little_memory(write):
    record = json.dumps({"x" * 100_000: dict.fromkeys(map(str, range(5000)), 1), "j": 1})
    path = write(record, "a.jsonl")
    assert peak_bytes(lambda: check_file(path, make_job(check="warn"))) < 30 << 20


def test_each_table_of_a_batch_holds_only_its_own_bytes():
    parser = Parser(make_job(KEY, {**VECTOR, "dimension": 16_384, "features": 32}))
    records = Records.of([b'{"k":1.5}'] * 3000 + [b"x" * 1_000_000] * 4)
    tables = list(parser.scanner.scan_records(records))
    assert len(tables) > 40
    assert sum(len(table.fields["k"].data) for table in tables) < 2 * len(records.data)


def test_an_avro_value_with_long_names_takes_little_memory():
    item = record_of("Item", **{"a" * 500: "boolean"})
    schema, stream = record_of(k="string", items={"type": "array", "items": item}), io.BytesIO()
    fastavro.schemaless_writer(stream, schema, {"k": "a", "items": [{"a" * 500: True}] * 3000})
    job, values = make_job(avro_schema=schema), [stream.getvalue()] * 40
    assert parse(job, values)[1] == {"read": 40}
    assert peak_bytes(lambda: parse(job, values)) < 20 << 20
