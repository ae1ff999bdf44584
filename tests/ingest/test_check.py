"""Whether a file is published mustn't hang on a few of its records."""

import gzip

import numpy as np
import pytest

from hushsketch.config.terms import state_terms_of
from hushsketch.ingest import text
from hushsketch.ingest.files import check_file
from hushsketch.ingest.poll import Poll
from hushsketch.support.errors import InputError, JobError
from tests.ingest.reading import WEIGHTED, make_job

TIME = {"start": "2024-01-01"}
# A good row, an odd one, and what the check says of the odd one.
ODDITIES = [
    ("a;1,5;2024-01-02", "a;1.250;2024-01-02", "thousands mark"),
    ("a;1.250;2024-01-02", "a;1,5;2024-01-02", "thousands mark"),
    ("a,1,2024-01-02", 'a,"1,250",2024-01-02', "thousands mark"),
    ("a,1,2024-01-02", "a,1,01/02/2024", "day or month first"),
    ("a,,2024-01-02", "a,12 kg,2024-01-02", "not a number"),
    ("a,1,", "a,1,45000", "in 1970"),
]


def file_of(write, rows):
    return write("\n".join(["k;n;ts" if ";" in rows[0] else "k,n,ts", *rows]))


@pytest.mark.parametrize(("good", "odd", "message"), ODDITIES)
@pytest.mark.parametrize(("goods", "odds"), [(2, 2), (30, 10), (1500, 15)])
def test_a_few_odd_records_only_warn(write, caplog, good, odd, message, goods, odds):
    check_file(file_of(write, [odd] * odds + [good] * goods), make_job(WEIGHTED, time=TIME))
    assert message in caplog.text


@pytest.mark.parametrize(("good", "odd", "message"), ODDITIES)
def test_many_refuse_unless_the_job_says_to_warn(write, caplog, good, odd, message):
    path = file_of(write, [odd, good] * 50)
    with pytest.raises(InputError, match=message):
        check_file(path, make_job(WEIGHTED, time=TIME))
    check_file(path, make_job(WEIGHTED, time=TIME, check="warn"))
    assert message in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"other": 1}\n', "no field 'k'"),
        ("a.jsonl", '[{"k": 1}]', "one JSON array"),
        ("a.jsonl", b"PK\x03\x04\0\n\0\1", "save it as CSV"),
        ("a.jsonl", gzip.compress(b'{"k": 1}\n', mtime=0), "end its name in .gz"),
        ("a.csv", "k,n\n1\n2\n", "no record at the start"),
    ],
)
def test_no_content_refuses_a_job_that_says_to_warn(write, caplog, name, content, message):
    with pytest.raises(InputError, match=message):
        check_file(write(content, name), make_job())
    check_file(write(content, name), make_job(check="warn"))
    assert message in caplog.text


def test_a_header_without_the_column_is_refused_all_the_same(write):
    with pytest.raises(InputError, match="no column 'k'"):
        check_file(write("a,b\n1,2\n"), make_job(check="warn"))


def test_a_record_that_fills_the_first_chunk_is_not_the_whole_sample(write, monkeypatch, caplog):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    rows = ["a" * 75 + ",1,01/02/2024", *["a,1,2024-01-02"] * 3, "a,x,2024-01-02"]
    check_file(file_of(write, rows), make_job(WEIGHTED, time=TIME))
    assert "record 5: 'n'" in caplog.text


def test_the_setting_is_no_term_of_a_ledger_or_savepoint():
    assert state_terms_of(make_job(check="warn")) == state_terms_of(make_job())


@pytest.mark.parametrize("settings", [{"check": "never"}, {"multiline": "sometimes"}])
def test_a_wrong_word_is_answered_with_the_right_ones(settings):
    with pytest.raises(JobError, match=r"input\.\w+: .*(warn|split)"):
        make_job(**settings)


def file_of_units(write, rows):
    mark = ";" if ";" in rows[0][1] else ","
    lines = (f"{user}{mark}{row}" for user, row in rows)
    return write("\n".join([mark.join(["user", "k", "n", "ts"]), *lines]))


ESCAPED = ("a,1,2024-01-02", r"a\,b,1,2024-01-02", "input.escape")


@pytest.mark.parametrize(("good", "odd", "message"), [*ODDITIES, ESCAPED])
def test_a_unit_has_one_vote(write, caplog, good, odd, message):
    job = make_job(WEIGHTED, time=TIME, unit="user")
    others = [(n, good) for n in range(1000)]
    # Rows that can't be read belong to no unit, so a file of nothing else is refused.
    alone = [("ann", good)] * (message == "input.escape")
    for odds, rest in ((11, others), (30_000, others), (500, alone)):
        caplog.clear()
        check_file(file_of_units(write, [("ann", odd)] * odds + rest), job)
        assert message in caplog.text or not rest
    with pytest.raises(InputError, match=message):
        check_file(file_of_units(write, [(f"u{n}", odd) for n in range(100)] + others), job)


def test_one_unit_cant_hide_the_rest_of_a_file(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100_000)
    rows = [("ann", "a,1,2024-01-02")] * 30_000 + [(n, "a,1,01/02/2024") for n in range(200)]
    with pytest.raises(InputError, match="day or month first"):
        check_file(file_of_units(write, rows), make_job(WEIGHTED, time=TIME, unit="user"))


@pytest.mark.parametrize("size", [300, 1000, 5000])
@pytest.mark.parametrize("question", [Poll.are_many, Poll.are_few])
def test_one_vote_tips_at_most_one_draw_in_thirty(size, question):
    polls = [Poll(np.arange(size), draw=(n + 0.5) / 60) for n in range(60)]
    ayes = [sum(question(poll, slice(votes)) for poll in polls) for votes in range(size // 25 + 40)]
    assert {ayes[0], ayes[-1]} == {0, 60} and abs(np.diff(ayes)).max() <= 2


def test_each_check_draws_its_own_threshold():
    assert len({Poll(np.arange(9)).draw for _ in range(3)}) == 3
