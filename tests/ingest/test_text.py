"""Each way of saving a text file gives the clean file's events, or a message with the cure."""

import bz2
import gzip
import lzma

import pytest

from hushsketch.config.terms import state_terms_of, terms_of
from hushsketch.core.edit_terms import edit_term
from hushsketch.ingest import text
from hushsketch.ingest.cutting import is_cut_as_in_version_1
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.files import check_file, read_chunks
from hushsketch.privacy.publication.ledger import changed_terms
from hushsketch.support.errors import InputError
from hushsketch.support.instants import FOREVER
from tests.ingest.reading import column, make_job, read

KEYS = ["café", "7"] * 60
ROWS = "".join(f"{key},1\n" for key in KEYS)
CSV = "k,n\n" + ROWS
JSON = "".join(f'{{"k": "{key}"}}\n' for key in KEYS)
BARE = {"columns": ["k", "n"]}
WORKBOOK = b"PK\x03\x04\x14\0\x06\0\x08\0\xb5U0#\n\xf4\0"

# The name, the bytes, the job's settings, and the settings that it has to add.
CURABLE = [
    ("a.csv", CSV.encode("cp1252"), {}, {"encoding": "windows-1252"}),
    ("a.csv", ("k,né\n" + ROWS).encode("cp1252"), {}, {"encoding": "windows-1252"}),
    ("a.csv", CSV.encode("utf-16-le"), {}, {"encoding": "utf-16-le"}),
    ("a.csv", CSV.encode("utf-16-be"), {}, {"encoding": "utf-16-be"}),
    ("a.csv", CSV.encode("utf-16-le"), {"encoding": "utf-16"}, {"encoding": "utf-16-le"}),
    ("a.csv", ROWS.replace("é", "e").encode("utf-16-le"), BARE, {"encoding": "utf-16-le"}),
    ("a.csv", ROWS.encode("utf-16"), BARE, {"encoding": "utf-16"}),
    ("a.jsonl", JSON.encode("utf-16"), {}, {"encoding": "utf-16"}),
    ("export", JSON, {}, {"format": "json"}),
    ("a.txt", JSON, {}, {"format": "json"}),
    ("export", CSV.encode("cp1252"), {}, {"format": "csv", "encoding": "cp1252"}),
]


@pytest.mark.parametrize(("name", "content", "settings", "cure"), CURABLE)
def test_a_refusal_names_the_setting_and_only_the_ledger_takes_it(
    write, name, content, settings, cure
):
    path, job, cured = write(content, name), make_job(**settings), make_job(**settings | cure)
    with pytest.raises(InputError, match=f"`input.{next(iter(cure))}"):
        check_file(path, job)
    check_file(path, cured)
    assert column(read(path, cured)) in (KEYS, [key.replace("é", "e") for key in KEYS])

    pinned = terms_of(job) | {"input": state_terms_of(job)["input"]}  # as 0.1.0 wrote it
    for edits in ({}, {edit_term(0): "digest"}):
        assert not changed_terms(pinned | edits, terms_of(cured) | edits, FOREVER)
    assert changed_terms(pinned, terms_of(make_job(decimal=",", **cure)), FOREVER) == ["input"]
    assert changed_terms(state_terms_of(job), state_terms_of(cured), FOREVER) == ["input"]


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("a.csv", CSV.replace("\n", "\r"), {}, "end in CR alone"),
        ("a.csv", ("sep=,\n" + CSV).replace("\n", "\r"), {}, "end in CR alone"),
        ("a.csv", ROWS.replace("\n", "\r"), BARE, "end in CR alone"),
        ("a.csv", "a\rb\r", {"columns": ["k"]}, "end in CR alone"),
        ("a.jsonl", JSON.replace("\n", "\r"), {}, "end in CR alone"),
        ("a.csv", gzip.compress(CSV.encode(), mtime=0), {}, "end its name in .gz"),
        ("a.jsonl", gzip.compress(JSON.encode(), mtime=0), {}, "end its name in .gz"),
        ("a.csv.gz", CSV, {}, "`input.compression: none`"),
        ("a.xlsx", WORKBOOK, {}, "save it as CSV"),
        ("a.csv", WORKBOOK, {}, "save it as CSV"),
    ],
)
def test_other_refusals_name_the_cure(write, name, content, settings, message):
    with pytest.raises(InputError, match=message):
        check_file(write(content, name), make_job(**settings))


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0), {}),
        ("A.CSV.BZ2", bz2.compress(CSV.encode()), {}),
        ("a.csv.xz", lzma.compress(CSV.encode()), {}),
        ("a.csv.gz", CSV, {"compression": "none"}),
        ("a.txt", CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), {}),
        ("a.csv", CSV.encode("utf-8-sig"), {"encoding": "windows-1252"}),
    ],
)
def test_the_name_and_a_mark_before_a_header_decide(write, name, content, settings):
    check_file(write(content, name), make_job(**settings))
    assert column(read(write(content, name), make_job(**settings))) == KEYS


def test_one_late_accent_costs_its_value_and_is_reported(write, monkeypatch, caplog):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
    path, job = write(b"k,n\n" + b"a,1\n" * 9000 + b"caf\xe9,1\n" + "é,1\n".encode()), make_job()
    check_file(path, job)
    assert not caplog.text
    result = read(path, job)
    assert column(result) == ["a"] * 9000 + ["é"]
    assert result[1] == {"read": 9002, "skipped.bad_value": 1}
    assert "line 9002 is not UTF-8" in caplog.text
    assert "`input.encoding`" in caplog.text


def test_json_that_is_not_utf8_is_malformed_and_is_reported(write, caplog):
    path = write(JSON.encode("cp1252"), "a.jsonl")
    check_file(path, make_job())
    assert "`input.encoding`" in caplog.text
    assert read(path, make_job())[1] == {"read": 120, "skipped.malformed": 60}
    assert column(read(path, make_job(encoding="cp1252"))) == KEYS


def test_one_units_many_bad_values_refuse_nothing(write):
    rows = b"".join(b"%d,a\n" % n for n in range(50)) + b"x,caf\xe9\n" * 500
    check_file(write(b"user,k\n" + rows), make_job(unit="user"))


def test_many_units_whose_own_ids_are_not_utf8_refuse_the_file(write):
    rows = "".join(f"{'José' if n % 3 else 'Ann'}{n},a\n" for n in range(300))
    with pytest.raises(InputError, match=r"`input\.encoding`"):
        check_file(write(f"user,k\n{rows}".encode("cp1252")), make_job(unit="user"))


@pytest.mark.parametrize(("key", "is_read_alike"), [("é".encode(), True), (b"\xe9", False)])
def test_a_saved_position_holds_only_where_the_file_reads_as_it_did(write, key, is_read_alike):
    path, job = write(b"k,n\n" + key + b",1\n"), make_job()
    stored = (  # the chunk's first line, as 0.1.0 put it into its checksum
        b'{"separator": ",", "quote": "\\"", "multiline": 0, "keep_blank": false, '
        b'"or_windows_1252": true, "width": 2, "least": 2, "positions": [0], "paths": [""], '
        b'"escape": "", "header": "6b2c6e"}\n'
    )
    assert next(read_chunks(path, job))[1:].startswith(stored) == is_read_alike
    assert is_cut_as_in_version_1(path, job.input, Fields.of(job)) == is_read_alike
