import gzip

import pytest

from hushsketch.ingest import text
from hushsketch.ingest.cells import MAX_RECORD_BYTES
from hushsketch.ingest.files import check_file, read_chunks, read_for_replay
from hushsketch.support.errors import InputError, JobError
from hushsketch.support.instants import BEGINNING
from tests.ingest.reading import NUMBER, VECTOR, WEIGHTED, column, make_job, read

LINES = '{"k": "é"}\n\n  \n{"k": "cut\n{"k": 2}'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.jsonl", LINES),
        ("DATA.NDJSON", LINES.replace("\n", "\r\n").encode("utf-8-sig")),
        ("data.jsonl.gz", gzip.compress(LINES.encode())),
    ],
)
def test_json_lines(write, name, content):
    path = write(content, name)
    check_file(path, make_job())
    result = read(path, make_job())
    assert column(result) == ["é", "2"]
    assert result[1] == {"read": 3, "skipped.malformed": 1}


@pytest.mark.parametrize(
    ("name", "content", "job", "message"),
    [
        (
            "a.csv",
            "Title\n\nkk,n\n1,2\n3,4\n",
            {},
            "no column 'k'; its columns are: kk, n. Did you",
        ),
        ("a.csv", "k,n,k\n1,2,3\n", {}, "2 columns named 'k'"),
        ("a.csv", "", {}, "is empty"),
        ("a.csv", "k,n\n1;2\n3;4\n", {}, "as many cells as the header"),
        ("a.jsonl", '{"a": {"b": 1}, "c": 2}\n', {}, "no field 'k'; its fields are: a.b, c"),
        ("a.json", '[{"k": 1}, {"k": 2}]', {}, "one JSON array"),
        ("a.json", '[\n{"k": 1},\n{"k": 2}\n]', {}, "one JSON array"),
        ("a.xlsx", b"PK\x03\x04....", {}, "save it as CSV"),
        ("a.csv.gz", gzip.compress(b"k\n1\n" * 99)[:-9], {}, "cut short"),
        ("a.parquet", b"PAR1 and no more", {}, "as Parquet"),
        (
            "a.csv",
            "k,ts\na,01/02/2024\nb,03/04/2024\n",
            {"time": {}},
            "day or month first.*time.format",
        ),
        (
            "a.csv",
            "k,ts\na,2024-01-02\na,2024-01-03\n",
            {"time": {"format": "%Y"}},
            "not a time in",
        ),
        ("a.csv", "k,ts\na,20240102\na,20240103\n", {"time": {"start": "2024-01-01"}}, "in 1970"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(write, name, content, job, message):
    with pytest.raises(InputError, match=message):
        check_file(write(content, name), make_job(**job))


@pytest.mark.parametrize(
    ("content", "sketch", "message"),
    [
        ('n\n"1,234"\n5\n"2,500"\n', NUMBER, "thousands mark; set `input.decimal`"),
        ("n;z\n" + "1.234;\n1,5;\n2,5;\n" * 41, NUMBER, "thousands mark.*`input.decimal`"),
        ("n\n12 kg\n7 kg\n", NUMBER, "record 1: 'n' has the form 99 xx, not a number"),
        ('x\n"[1,2,3]"\n"[4,5,6]"\n', VECTOR, "not a vector of 2 numbers"),
    ],
)
def test_unreadable_columns_are_refused(write, content, sketch, message):
    with pytest.raises(InputError, match=message):
        check_file(write(content), make_job(sketch))


@pytest.mark.parametrize("row", ["a,1,01/02/1987", 'a,"1,987",1e9', "a,secret,1e9", '"secret'])
def test_one_odd_record_gets_a_warning_that_hides_its_value(write, caplog, row):
    check_file(write(f"k,n,ts\n{row}\nb,2,1700000000\n"), make_job(WEIGHTED, time={}))
    assert "record" in caplog.text
    assert "secret" not in caplog.text
    assert not any("987" in record.getMessage().partition(".csv")[2] for record in caplog.records)


@pytest.mark.parametrize("first", [b"\xff\xfe junk", b"[1, 2]", b"{\r", b"\0"])
def test_a_bad_first_line_is_only_a_bad_record(write, first):
    path = write(first + b'\n{"k": 1}\n', "a.jsonl")
    check_file(path, make_job())
    assert column(read(path, make_job())) == ["1"]


def test_missing_files_and_times(write, tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        check_file(tmp_path / "absent.csv", make_job())
    with pytest.raises(InputError, match="there is no file in"):
        check_file(tmp_path, make_job())
    job = make_job(time={"field": None})
    check_file(write("k\na\n"), job, replaying=True)
    with pytest.raises(JobError, match=r"time\.field"):
        check_file(write("k\na\n"), job)


@pytest.mark.parametrize(("name", "content"), [("a.csv", "k,n\n"), ("a.jsonl", "")])
def test_a_file_without_records_is_valid(write, caplog, name, content):
    check_file(write(content, name), make_job())
    assert read(write(content, name), make_job()) == ([], {})
    assert "no records" in caplog.text


def test_chunks_repeat_and_progress_reaches_the_end(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    path, fractions = write("k\n" + "value\n" * 200), []
    chunks = list(read_chunks(path, make_job(), fractions.append))
    assert chunks == list(read_chunks(path, make_job()))
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.2
    assert fractions[-1] == 1


def test_a_replay_gives_times_and_units(write):
    path = write("k,u,ts\na,7,5\nb,7.0,soon\nbroken\nc,8,6\n")
    ((values, times, units),) = read_for_replay(path, make_job(time={}, unit="u"))
    assert len(values) == 4
    assert times.tolist() == [5000, BEGINNING, BEGINNING, 6000]
    assert units[0] == units[1] != units[3]


def test_a_replay_keeps_framing_and_oversized_lines_in_step(write):
    path = write('{"k":1}\n' + " " * (MAX_RECORD_BYTES + 1) + '\n{"k":2}\n', "a.jsonl")
    assert column(read(path, make_job(framing="confluent", schema_ids=[9]))) == ["1", "2"]
