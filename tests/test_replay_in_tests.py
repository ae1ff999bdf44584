"""`hushsketch.testing.replay`, as a user's own tests call it."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushsketch as hs
from hushsketch.testing import replay

MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
ROWS = [
    {"ts": MONDAY + timedelta(days=day), "user": user, "land": "DE" if user % 4 else "FR"}
    for day in range(7)
    for user in range(100 * day, 100 * day + 2000)
]
JOB = {
    "time": {"field": "ts", "window": "1d", "rollups": ["1w"]},
    "privacy": {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user"}},
    "sketches": {
        "usage": hs.Table(by="land", keys=["DE", "FR"], measures={"n": hs.Measure(count="units")}),
        "lands": hs.Frequency(key="land", width=1024, sample=1024),
    },
}
EVENTS = {
    "privacy": {"epsilon": 1, "delta": 0},
    "time": {"field": "ts", "window": "1d"},
    "sketches": {"lands": hs.Frequency(key="land", width=1024, sample=1024)},
}


def test_exact_and_private_answers_for_windows_rollups_and_the_whole():
    result = replay(JOB, [*ROWS, "not json"])
    (week,) = result.summaries.rollups[0]
    assert len(result.summaries) == 7 and result.counts["skipped.malformed"] == 1
    assert sorted(result.exact("usage", "n", week).values()) == [650, 1950]
    assert sorted(result.exact("usage", "n", result.summaries[0]).values()) == [500, 1500]
    assert result.exact("lands", "total") == 14_000
    rows = result.compare("usage", "n", week, confidence=1 - 1e-9)
    assert len(rows) == 2 and all(row.is_covered for row in rows)
    assert not rows[0]._replace(exact=2 * rows[0].exact).is_covered


@pytest.mark.system_noise
def test_each_replay_has_its_own_noise_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = EVENTS | {"source": "in.csv", "sink": "out"}
    first, second = (replay(job, ROWS[:9]).summaries[0].sketches["lands"] for _ in range(2))
    assert (first.statistics["counters"].values != second.statistics["counters"].values).any()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, iter, "file"])
def test_every_form_of_records(form, tmp_path):
    pd.DataFrame(ROWS).to_csv(path := tmp_path / "rows.csv", index=False)
    result = replay(EVENTS, path if form == "file" else form(ROWS))
    assert result.exact("lands", "count:FR") == 3500
    assert result.private("lands", "count:FR").value == pytest.approx(3500, abs=400)


def test_kafka_timestamps_and_a_job_that_reads_avro():
    job = EVENTS | {
        "time": {"window": "1d"},
        "input": {"format": "avro", "registry": "http://a.invalid"},
    }
    result = replay(job, ROWS, timestamps=[row["ts"] for row in ROWS])
    assert result.exact("lands", "total", result.summaries[3]) == 2000
    with pytest.raises(hs.JobError, match="`timestamps`"):
        replay(job, ROWS)


@pytest.mark.parametrize(
    ("records", "cure"),
    [
        ([{"ts": MONDAY, "country": "DE"}], "check their fields"),
        ([], "set `time.start`"),
        ([ROWS[0], ROWS[0] | {"ts": "2005-01-01"}], "set `time.start`"),
        (ROWS[0], "a list of mappings"),
        ([3], "a list of mappings"),
        ([{"land": object()}], "use text, numbers"),
    ],
)
def test_mistakes_are_told_with_their_cure(records, cure):
    with pytest.raises(hs.InputError, match=cure):
        replay(EVENTS, records)
