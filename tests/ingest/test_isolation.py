"""Adding any one record, at any place, leaves the other records' events as they were."""

import bz2
import codecs
import gzip
import json
import lzma
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushsketch.ingest import text
from hushsketch.ingest.files import check_file, read_chunks
from hushsketch.ingest.parser import Parser
from tests.ingest import test_avro as avro
from tests.ingest.reading import WEIGHTED, column, make_job, parse, read, rows

TRIALS = 60
STARTS = [
    *(b"a\0b\0", b"\0a\0b", b"PAR1", b"PK\x03\x04", b"Obj\x01", b"\x28\xb5\x2f\xfd", b"a\rb"),
    *(codecs.BOM_UTF8, codecs.BOM_UTF16_LE + b"a\0", codecs.BOM_UTF16_BE + b"\0a"),
    *(codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, b"\x1f\x8b\x08\x08", b"BZh91AY&SY", b"\xfd7zXZ\0"),
    *(gzip.compress(b"x", mtime=0), bz2.compress(b"x"), lzma.compress(b"x")),
    *(b"sep=;", b"k;n;ts", b"ts,n,k", b"[", b'{\r"k": 1}', b"k", b"\0", b"\xff"),
]
BITS = [*'ab1.,,;|\t {}[]:\\\r\0é\u0301\u0a0a上\ufeff\ufffe"', "1.250", "01/02/2024", "1e999"]
KEYS = ["a", "é", "7", "b c", 'q"q', "x,y", "1;5", "上"]
COLUMNS = ["k", "n", "ts"]
CODECS = {"gz": gzip, "bz2": bz2, "xz": lzma}


def soup(rng, more=()):
    return "".join(rng.choices([*BITS, *more], k=rng.randint(0, 12)))


def good_records(rng, keys=KEYS):
    count = rng.randint(2, 6)
    return [[rng.choice(keys), rng.randint(1, 9) / 2, 1_700_000_000 + n] for n in range(count)]


def quoted(cell):
    return '"' + str(cell).replace('"', '""') + '"'


def json_line(record):
    return json.dumps(dict(zip(COLUMNS, record, strict=True)), ensure_ascii=False)


def csv_line(record):
    return ",".join(quoted(c) if set(str(c)) & set(',"\n\r') else str(c) for c in record)


def hostile_json(rng):
    return rng.choice([soup(rng), json_line([soup(rng), soup(rng), soup(rng)]), "{" + soup(rng)])


def hostile_row(rng):
    """Of any width, or with quotes in unquoted cells. Cells that begin with a quote are escaped."""
    width, forged = rng.choice([1, 2, 3, 3, 3, 4, 6]), ["\n", "\nforged,1,1700000000\n", '""']
    plain = [soup(rng).replace(",", "").lstrip('" \t\r\ufeff') for _ in range(width)]
    if width != 3:
        plain = [cell.replace('"', "") for cell in plain]
    return ",".join(rng.choice([cell, quoted(soup(rng, forged))]) for cell in plain)


def events(path, job):
    check_file(path, job)
    parser = Parser(job)
    return [row for chunk in read_chunks(path, job) for row in rows(parser.parse_chunk(chunk)[0])]


def assert_unchanged(before, after, at, note):
    assert after in (before, [*before[:at], *after[at : at + 1], *before[at:]]), note


# The file's name, how it is saved, and the job's settings.
TEXT_FILES = [
    *((name, {}, {}) for name in ("a.csv", "a.jsonl", "csv", "jsonl")),
    *((f"a.{kind}.{z}", {"pack": z}, {}) for kind in ("csv", "jsonl") for z in CODECS),
    *((name, {"end": "\r\n"}, {}) for name in ("a.csv", "a.jsonl")),
    *(("a.csv", {}, {"multiline": mode}) for mode in (False, "split")),
    *(("a.csv", {}, {"columns": COLUMNS, "multiline": mode}) for mode in (True, False, "split")),
    ("a.csv", {}, {"quote": "none"}),
    ("a.csv", {"end": "\r\n"}, {"columns": COLUMNS}),
    ("csv", {}, {"columns": COLUMNS}),
    ("csv", {}, {"columns": COLUMNS, "format": "csv", "encoding": "utf-8"}),
    ("jsonl", {}, {"format": "json", "encoding": "utf-8"}),
    *(("a.csv", {"codec": codec}, {}) for codec in ("utf-16", "utf-32")),
    ("a.jsonl", {"codec": "utf-8-sig"}, {}),
    *(
        (name, {"codec": codec}, {"encoding": codec, **more})
        for name, more in (("a.jsonl", {}), ("a.csv", {"columns": COLUMNS}))
        for codec in ("utf-16", "utf-16-le", "utf-16-be", "utf-32-be", "cp1252", "gb18030")
    ),
]


@pytest.mark.parametrize(("name", "saved", "settings"), TEXT_FILES, ids=str)
def test_text_files(write, name, saved, settings):
    rng, job = random.Random(str([name, saved, settings])), make_job(WEIGHTED, time={}, **settings)
    codec, end, is_csv = saved.get("codec", "utf-8"), saved.get("end", "\n"), "csv" in name
    by_line = settings.get("multiline") == "split" or "quote" in settings
    keys = KEYS[:4] if by_line else KEYS + ["e\nf", ",g"] * settings.get("multiline", True)
    header = [b"k,n,ts"] * (is_csv and "columns" not in settings)

    def events_of(lines):
        if codec in ("utf-8", "gb18030", "cp1252"):
            lines = [x if isinstance(x, bytes) else x.encode(codec, "replace") for x in lines]
            content = b"".join(line + end.encode() for line in [*header, *lines])
        else:
            lines = [x.decode("latin-1") if isinstance(x, bytes) else x for x in [*header, *lines]]
            content = "".join(line + end for line in lines).encode(codec)
        content = CODECS[saved["pack"]].compress(content) if "pack" in saved else content
        return events(write(content, name), job)

    good = [(csv_line if is_csv else json_line)(record) for record in good_records(rng, keys)]
    before = events_of(good)
    assert len(before) == len(good)
    trials = [(start, 0) for start in STARTS if b"\n" not in start]
    for _ in range(TRIALS // 4 if "pack" in saved else TRIALS):
        record = soup(rng) if by_line else hostile_row(rng) if is_csv else hostile_json(rng)
        trials.append((record, rng.choice([0, rng.randint(0, len(good))])))
    for record, at in trials:
        assert_unchanged(before, events_of([*good[:at], record, *good[at:]]), at, record)


@pytest.mark.parametrize("multiline", [True, False])
def test_a_quote_left_open_costs_its_line_unless_a_later_one_seems_to_close_it(write, multiline):
    rng, job = random.Random(4), make_job(WEIGHTED, time={}, multiline=multiline, check="warn")
    for _ in range(TRIALS):
        good = [csv_line(record) for record in good_records(rng, [*KEYS, "e\nf"])]
        record = hostile_row(rng) + ',"' + soup(rng).replace('"', "")
        at = rng.randint(0, len(good))
        before, after = (
            events(write("\n".join(["k,n,ts", *lines])), job)
            for lines in (good, [*good[:at], record, *good[at:]])
        )
        assert after == before, record


@pytest.mark.parametrize("start", [b"a\0b\0", b"\xff\xfea\0", b"a\rb"])
def test_a_first_record_longer_than_a_block_decides_nothing(write, monkeypatch, start):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    path = write(start * 100 + b"\n" + b'{"k":\r1}\n' * 20, "a.jsonl")
    assert column(read(path, make_job())) == ["1"] * 20


def test_two_records_cannot_wrap_a_plain_file_in_gzip(write):
    packed = gzip.compress(b'{"k": "forged"}', mtime=0)
    opens_a_comment, closes_it = packed[:3] + b"\x10" + packed[4:10], b"\0" + packed[10:]
    path = write(opens_a_comment + b"\n" + b'{"k": 1}\n' * 20 + closes_it, "a.jsonl")
    assert column(read(path, make_job())) == ["1"] * 20


def test_a_header_may_begin_like_another_format(write):
    assert column(read(write("PAR1,k\n\0,a\n"), make_job())) == ["a"]


@pytest.mark.parametrize("dictionary", [True, False])
def test_parquet(tmp_path, dictionary):
    rng, job, path = random.Random(1), make_job(WEIGHTED, time={}), tmp_path / "a.parquet"
    kinds = pa.binary(), pa.float64(), pa.timestamp("s")

    def events_of(records):
        columns = map(pa.array, zip(*records, strict=True), kinds)
        table = pa.table(list(columns), COLUMNS)
        pq.write_table(table, path, use_dictionary=dictionary, row_group_size=3)
        return events(path, job)

    good = good_records(rng)
    before = events_of(good)
    assert len(before) == len(good)
    for _ in range(TRIALS):
        key = rng.choice([rng.choice(STARTS), soup(rng), None, b"x" * (5 << 20), rng.randbytes(9)])
        number = rng.choice([None, float("nan"), float("inf"), 1e308, 5e-324, 1.25])
        record = [key, number, rng.choice([None, 0, 2**53, -(2**53), 1_700_000_000])]
        at = rng.choice([0, rng.randint(0, len(good))])
        assert_unchanged(before, events_of([*good[:at], record, *good[at:]]), at, record[1:])


@pytest.mark.parametrize("framing", ["none", "confluent"])
@pytest.mark.parametrize("schema", [None, avro.SCHEMA], ids=["json", "avro"])
def test_kafka_values(schema, framing):
    ids = [7] * (framing == "confluent")
    rng, job = random.Random(2), avro.job_for(avro_schema=schema, framing=framing, schema_ids=ids)
    frame = b"\0\0\0\0\7" * (framing == "confluent")

    def value(key):
        return frame + (
            avro.encoded(k=key) if schema else json.dumps(avro.AS_JSON | {"k": key}).encode()
        )

    good = [value(key) for key in KEYS]
    before = parse(job, good)[0]
    assert len(before) == len(good)
    for _ in range(5 * TRIALS):
        whole = value(soup(rng))
        cut = rng.randrange(len(whole))
        spoilt = whole[:cut] + rng.randbytes(rng.randint(0, 3)) + whole[cut + 1 :]
        starts = rng.choice([b"", frame]) + rng.choice(STARTS)
        record = rng.choice([whole, whole[:cut], whole[cut:], whole * 2, spoilt, starts, None])
        at = rng.choice([0, rng.randint(0, len(good))])
        assert_unchanged(before, parse(job, [*good[:at], record, *good[at:]])[0], at, record)
