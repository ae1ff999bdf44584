"""What `evaluate` recommends, and what `plan` says it takes to reach an error."""

import json

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.tools.plan.plan import Plan
from hushsketch.tools.plan.traps import traps
from tests.evaluation.support import command, design_with, job_with, write_records

UNIT = {"field": "user"}
WEEK = {"field": "at", "start": "2025-01-06", "end": "2025-01-13", "window": "1d"}


def table(keys=("a", "b"), **settings):
    measures = {"n": {"count": "events"}}
    return {"t": {"type": "table", "by": "k", "keys": list(keys), "measures": measures, **settings}}


def tried(tmp_path, capsys, job, records):
    flags = "--source", write_records(tmp_path / "in.jsonl", records), "--epsilon", "1", "--json"
    rows = map(json.loads, command(tmp_path, capsys, "evaluate", job, *flags).out.splitlines())
    return [row for row in rows if "recommended" in row]


def test_the_recommended_limit_is_good_in_every_window(tmp_path, capsys):
    """The first three days are quiet, and on the others a few units do most of what is done."""
    sizes = [
        (day, user, 1 + 30 * (day > 8 and user < 300))
        for day in range(6, 13)
        for user in range(900)
    ]
    records = [
        {"at": f"2025-01-{day:02}T12:00:00Z", "user": user, "k": "ab"[user < 300]}
        for day, user, size in sizes
        for _ in range(size)
    ]
    job = job_with(table(limit=2), epsilon=4, unit=UNIT | {"per": "1w"}, time=WEEK)
    rows = tried(tmp_path, capsys, job, records)
    (best,) = (row for row in rows if row["recommended"])
    assert best["error"] <= min(row["error"] for row in rows) / 0.8
    # A limit of 1 is as good as any on the quiet days.
    assert 2 * best["error"] < next(row["error"] for row in rows if row["limit"] == 1)
    assert {row["delta"] for row in rows} == {0, 1e-6} and rows[0]["limit"] == "auto"


def test_a_small_table_is_told_to_use_delta_0_unless_the_job_needs_delta(tmp_path, capsys):
    records = [{"user": user, "k": "abcdefgh"[user % 8]} for user in range(2000)]
    job = job_with(table("abcdefgh"), unit=UNIT)
    (best,) = (row for row in tried(tmp_path, capsys, job, records) if row["recommended"])
    assert best["delta"] == 0
    job["sketches"]["t"]["keys"] = None
    assert {row["delta"] for row in tried(tmp_path, capsys, job, records)} == {1e-6}


def relative_margin(epsilon, delta, users):
    """As `plan` assumes, each unit adds half of its limit."""
    privacy = {"epsilon": epsilon, "delta": delta, "unit": UNIT}
    summarizer = hs.Summarizer({"privacy": privacy, "sketches": table(limit=4)})
    frame = pd.DataFrame({"user": np.arange(users).repeat(2), "k": "a"})
    found = summarizer.update(frame).release()["t"].measure("n").bounded
    return (found.high[0] - found.value[0]) / (2 * users)


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_the_units_and_the_epsilon_that_plan_names_each_reach_the_target(delta):
    job = hs.load_job(job_with(table(limit=4), delta=delta, unit=UNIT))
    target = Plan.of(job, error=0.002, units=1500).sketches["t"].target
    assert target.expected > 0.002 and target.window is None
    assert relative_margin(1, delta, 1500) == pytest.approx(target.expected, rel=0.2)
    assert relative_margin(1, delta, target.units) == pytest.approx(0.002, rel=0.2)
    assert relative_margin(target.epsilon, delta, 1500) == pytest.approx(0.002, rel=0.2)


@pytest.mark.filterwarnings("error")
def test_plan_warns_of_no_bounding_in_its_made_up_windows():
    assert Plan.of(hs.load_job(job_with(unit=UNIT))).sketches["items"].errors


@pytest.mark.parametrize("unit", [UNIT, UNIT | {"max_events": 2}])
def test_plan_can_try_another_shape_of_a_bounded_sketch(unit):
    density = {"type": "density", "fields": ["x"], "bounds": [0, 9], "features": 64}
    plan = Plan.of(hs.load_job(job_with({"d": density}, unit=unit)), events=10**6)
    assert "method: grid" in plan.sketches["d"].note


def test_plan_names_a_window_and_refuses_what_is_no_target(tmp_path, capsys):
    job = job_with(table(), unit=UNIT, time={"window": "1d"})
    said = command(tmp_path, capsys, "plan", job, "--target", "1%", "--units", "500").out
    assert "within 1% (95%)" in said and " 4d" in said
    assert "--target" in command(tmp_path, capsys, "plan", job, "--units", "500", status=2).err
    with pytest.raises(SystemExit):
        command(tmp_path, capsys, "plan", job, "--target", "5")
    assert "write 5% or 0.05" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rollups", "unit", "codes"),
    [
        (["1mo"], {}, []),
        ([], {"per": "1w"}, []),
        (["1mo"], {"max_events": 3}, ["long-period"]),
        (["1mo"], {"max_events": 3, "per": "1mo"}, []),
        (["1mo"], {"per": "1d"}, ["crowded-rollup"]),
    ],
)
def test_traps_are_found(rollups, unit, codes):
    design = design_with(table(), 2, unit=UNIT | unit, time={"window": "1d", "rollups": rollups})
    assert [trap.code for trap in traps(design)] == codes


@pytest.mark.usefixtures("few_trials")
def test_a_running_job_is_evaluated_though_its_keys_change_by_the_day(tmp_path, capsys):
    records = [
        {"at": f"2025-01-{day:02}T12:00:00Z", "user": user, "k": f"{day} {user % 5}"}
        for day in range(6, 9)
        for user in range(300)
    ]
    sketches = {"s": {"type": "frequency", "key": "k", "width": 1024}}
    job = job_with(sketches, unit=UNIT, time=WEEK | {"end": "2025-01-09", "running": "3d"})
    assert sum(row["recommended"] for row in tried(tmp_path, capsys, job, records)) == 1
