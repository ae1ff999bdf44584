import json
import math
import subprocess
import sys

import pytest

from tests.evaluation.support import COUNTS, DAYS, command, job_with, orders, write_records


@pytest.fixture
def evaluate(tmp_path, capsys):
    source = write_records(tmp_path / "orders.jsonl", orders())

    def evaluate(job, *flags, status=0):
        job |= {"sink": str(tmp_path / "sink")}
        output = command(
            tmp_path, capsys, "evaluate", job, "--source", source, *flags, status=status
        )
        assert not (tmp_path / "sink").exists()
        assert status or "NOT private" in output.err
        if status:
            return output.err
        return list(map(json.loads, output.out.splitlines())) if "--json" in flags else output.out

    return evaluate


def test_caps_clamps_and_noise_are_told_apart(evaluate, tmp_path):
    # Each user's orders have one size, so it doesn't matter which of them is kept.
    sizes = {}
    records = [each | {"size": sizes.setdefault(each["user"], each["size"])} for each in orders()]
    flags = (
        "--source",
        write_records(tmp_path / "alike.jsonl", records),
        "--epsilon",
        "1e6",
        "--json",
    )
    job = job_with(unit={"field": "user", "max_events": 1})
    rows = evaluate(job, "--ask", "spread", "distance:0", *flags)
    assert [row["epsilon"] for row in rows] == [1, 1e6]
    recorded = sum(record["size"] for record in records)
    for row in rows:
        assert row["recorded"] == recorded
        assert row["cap_loss"] == sum(sizes.values()) - recorded
        assert row["clamp_loss"] == -5 * sum(record["size"] == 15 for record in records) < 0
        assert row["exact"] == recorded + row["clamp_loss"]
        assert row["error"] == row["private"] - row["exact"]
        assert row["covered"] == (row["low"] <= row["exact"] <= (row["high"] or math.inf))
    assert rows[1]["covered"] and abs(rows[1]["error"]) < -0.1 * rows[1]["cap_loss"]
    assert (rows[0]["high"] or math.inf) - rows[0]["low"] > rows[1]["high"] - rows[1]["low"]


def test_every_type_is_compared_at_the_jobs_epsilon_and_the_usual_ones(evaluate):
    rows = evaluate(job_with(epsilon=1e5), "--json")
    assert {row["epsilon"] for row in rows} == {0.1, 0.3, 1, 3, 1e5}
    sharp = [row for row in rows if row["epsilon"] == 1e5 and row["private"] is not None]
    assert {row["sketch"] for row in sharp} == {"items", "spread", "shapes", "sizes"}
    for row in sharp:
        assert row["private"] == pytest.approx(row["exact"], rel=0.1, abs=0.2), row


def test_a_sketch_whose_shape_depends_on_epsilon_is_rebuilt(evaluate):
    job = job_with({"shapes": {"type": "density", "fields": ["size"]}}, epsilon=0.01, delta=0)
    rows = evaluate(job, "--ask", "shapes", "count", "--epsilon", "1e4", "1e5", "--json")
    assert [round(row["private"]) for row in rows[1:]] == [1200, 1200]


def test_a_top_key_that_noise_hides_is_still_shown(evaluate):
    rows = evaluate(
        job_with(epsilon=0.01), "--ask", "items", "top-keys:1", "--epsilon", "50", "--json"
    )
    assert [(row["label"], row["private"] is None) for row in rows] == [
        ("item 1", True),
        ("item 1", False),
    ]


def test_many_windows_give_one_in_detail_and_medians(evaluate):
    time = DAYS | {"end": "2025-03-01", "rollups": ["30d"]}
    text = evaluate(job_with(COUNTS, time=time))
    assert "Records: 1,200 read, 120 clamped by sizes" in text
    assert text.count("events), at epsilon 1") == 1
    assert "(400 events)" in text
    assert "over 3 of 59 windows of 1d" in text
    assert "over 1 of 2 rollups of 30d" in text
    assert evaluate(job_with(COUNTS, time=DAYS), "--each").count("events), at epsilon") == 3 * 4


def test_a_live_job_takes_its_windows_from_the_file(evaluate):
    job = job_with(COUNTS, time={"field": "at", "window": "1d"}, source="kafka://localhost:1/t")
    rows = evaluate(job, "--ask", "sizes", "total", "--epsilon", "1", "--json")
    assert [(row["start"][:10], row["exact"]) for row in rows] == [
        (f"2025-01-0{day}", 400) for day in (1, 2, 3)
    ]


def test_a_file_outside_the_schedule_is_explained(evaluate):
    time = DAYS | {"start": "2020-01-01", "end": "2020-01-02"}
    assert "time.start" in evaluate(job_with(COUNTS, time=time), status=2)


def test_the_commands_load_neither_flink_nor_a_publisher():
    script = (
        "import sys, hushsketch.cli.evaluate, hushsketch.cli.plan, hushsketch.cli.report\n"
        "print([name for name in sys.modules if 'pyflink' in name or 'publisher' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
