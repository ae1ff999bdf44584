"""A table's answers against the data with no bound."""

import copy
import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.core.limit_statistics import LOST_SIZES, SECOND, SECOND_LIMITS, WHOLE
from hushsketch.summary.adding import added
from tests.table.support import UNIT, filled, releases

pytestmark = pytest.mark.filterwarnings("error::hushsketch.BoundingWarning")
EVENTS = {"m": {"count": "events"}}


@cache
def clicks(bots=False, users=30_000, keys=300, seed=0):
    """With `bots`, the busiest put half their events on ten small keys, at a high `x`."""
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(1, 1.1, users)).astype(int).clip(max=120)
    units, chances = np.repeat(np.arange(users), sizes), 1 / np.arange(1, keys + 1)
    drawn, is_bot = rng.choice(keys, len(units), p=chances / chances.sum()), sizes[units] > 25
    moved = bots & is_bot & (rng.random(len(units)) < 0.5)
    drawn[moved] = rng.integers(keys - 10, keys, moved.sum())
    x = rng.uniform(0, 4, len(units)) + 6 * (bots & is_bot)
    return pd.DataFrame({"user": units, "k": drawn, "x": x})


def table_of(frame, measures=EVENTS, **settings):
    return {"by": "k", "keys": sorted(set(frame.k.tolist())), "measures": measures, **settings}


def judged(answers, truth):
    """The median error, how often intervals held, and their median width, for each row."""
    value, low, high = np.array([(a.value, a.low, a.high) for a in answers]).transpose(1, 0, 2)
    size = np.abs(truth := np.asarray(truth, float))
    held = ((low <= truth) & (truth <= high)).mean(axis=0)
    return np.median(np.abs(value - truth), 0) / size, held, np.median(high - low, 0) / size


def measured(table, frame, count=12, **privacy):
    return [each.measure("m") for each in releases(filled(table, frame, UNIT, **privacy), count)]


@pytest.mark.parametrize("bots", [False, True])
def test_counts_of_many_keys_are_of_the_recorded_data(bots):
    truth = (frame := clicks(bots)).k.value_counts().sort_index().to_numpy()
    answers, largest = measured(table_of(frame), frame), np.argsort(-truth)[:30]
    error, held, width = judged(answers, truth)
    assert np.median(error[largest]) < 0.04 and np.median(width[largest]) < 0.45
    assert min(held.mean(), held[largest].mean(), held[-10:].mean()) > 0.88
    assert np.median(judged([a.bounded for a in answers], truth)[0][largest]) > 0.09


@pytest.mark.parametrize("delta", [0, 1e-6])
@pytest.mark.parametrize("limit", ["auto", 30])
def test_revenue_of_a_few_unlike_groups(limit, delta):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": range(20_000), "k": rng.integers(0, 4, 20_000)})
    frame["x"] = (rng.lognormal(3, 0.8, 20_000) * 2.0**frame.k).clip(upper=900)
    answers = measured(table_of(frame, {"m": {"sum": "x"}}, limit=limit), frame, 20, delta=delta)
    error, held, width = judged(answers, frame.groupby("k").x.sum())
    assert error.max() < 0.05 and held.mean() > 0.88 and np.median(width) < 0.2


def test_gains_and_losses_that_cancel():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": range(20_000), "k": rng.integers(0, 4, 20_000)})
    frame["x"] = np.where(
        rng.random(20_000) < 0.1 + 0.05 * frame.k, rng.uniform(0, 200, 20_000), -18
    )
    answers = measured(table_of(frame, {"m": {"sum": "x"}}, limit=20), frame)
    error, held, _ = judged(answers, truth := frame.groupby("k").x.sum())
    assert held.mean() > 0.88 and error[[0, 3]].max() < 0.1 and truth[0] < 0 < truth[3]


@pytest.mark.parametrize("kind", ["mean", "quantiles"])
@pytest.mark.parametrize("limit", ["auto", 1])
def test_means_and_quantiles_weigh_heavy_units_fully(kind, limit):
    frame = (every := clicks(bots=True)).assign(k=every.user % 3)
    table = table_of(frame, {"m": {kind: "x", "bounds": [0, 10]}}, limit=limit)
    readers, groups = releases(filled(table, frame, UNIT, 3), 10), frame.groupby("k").x
    answers = [r.measure("m") if kind == "mean" else r.quantile("m", 0.92) for r in readers]
    error, held, width = judged(
        answers, truth := groups.mean() if kind == "mean" else groups.quantile(0.92)
    )
    assert (
        error.max() < 0.08 and held.mean() > 0.88 and width.max() < (0.4 if kind == "mean" else 0.8)
    )
    assert judged([a.bounded for a in answers], truth)[0].min() > 0.15


@pytest.mark.parametrize("limit", ["auto", 2])
def test_where_nothing_is_lost_intervals_stay_narrow(limit):
    frame = pd.DataFrame({"user": range(20_000), "k": np.arange(20_000) % 20})
    answers = measured(table_of(frame, limit=limit), frame)
    _, held, width = judged(answers, truth := [1000] * 20)
    assert held.mean() > 0.9
    assert np.median(width) < 1.3 * np.median(judged([a.bounded for a in answers], truth)[2])


def test_where_nearly_nothing_is_kept_intervals_are_wide_and_hold():
    frame = pd.DataFrame({"user": range(9000), "k": np.arange(9000) % 3})
    frame["x"] = 80.0 * (1 + frame.k)
    answers = measured(table_of(frame, {"m": {"sum": "x"}}, limit=1), frame)
    error, held, _ = judged(answers, frame.groupby("k").x.sum())
    assert held.min() == 1 and error[1] < 0.1


def test_with_no_second_measurement_one_row_may_have_all_the_loss():
    frame = pd.DataFrame({"user": np.append(range(4000), np.arange(18_000) % 2000)})
    frame["k"] = frame.user // 2000
    summarizer = filled(table_of(frame), frame, UNIT | {"max_events": 1})
    answers = [each.measure("m", 0.999) for each in releases(summarizer, 10)]
    assert judged(answers, [20_000, 2000])[1].min() == 1
    assert np.median([each.value.sum() for each in answers]) == pytest.approx(22_000, rel=0.06)


@pytest.mark.parametrize("most", [1, 5])
def test_under_max_events_a_key_may_be_the_heavy_units_alone(most):
    truth = (frame := clicks(bots=True)).k.value_counts().sort_index().to_numpy()
    summarizer = filled(table_of(frame), frame, UNIT | {"max_events": most})
    answers = [each.measure("m") for each in releases(summarizer, 12)]
    error, held, _ = judged(answers, truth)
    assert np.median(error[-10:]) > 0.5 and held[-10:].mean() > 0.9


def test_too_few_units_to_tell_their_loss_leave_the_interval_open():
    frame = pd.DataFrame({"user": range(40), "k": 0, "x": np.geomspace(1e3, 1e6, 40)})
    summary = filled(table_of(frame, {"m": {"sum": "x"}}, limit=1), frame, UNIT).release()
    with pytest.warns(hs.BoundingWarning, match="too few units"):
        found = summary["t"].measure("m")
    assert found.high[0] == math.inf and found.bounded.high[0] < 80


@pytest.mark.parametrize(("deviations", "is_believed"), [(5, False), (8, True)])
def test_noise_at_a_far_knot_moves_only_the_upper_end(deviations, is_believed):
    frame = pd.DataFrame({"user": range(5000), "k": 0})
    summary = filled(table_of(frame, limit=1), frame, UNIT).release()
    own = summary.sketches["t"].statistics[f"m/{LOST_SIZES}"]
    own.values[35] = deviations * math.sqrt(own.variance)
    found = summary["t"].measure("m")
    assert (found.value[0] > 5100) == is_believed and found.high[0] > 2**35 / WHOLE * 100


def test_windows_with_and_without_a_second_measurement_add_up():
    frames = clicks(bots=True), clicks(seed=1).drop_duplicates("user")
    parts = [filled(table_of(frames[0]), each, UNIT).release() for each in frames]
    plain = parts[1].sketches["t"]  # as a window is that has too few units to choose by
    del plain.statistics[f"m/{SECOND}rows"], plain.facts[SECOND_LIMITS]
    assert f"m/{SECOND}rows" in parts[0].sketches["t"].statistics
    truth = pd.concat(frames).k.value_counts().sort_index().to_numpy()
    for order in parts, parts[::-1]:
        error, held, _ = judged([added(order)["t"].measure("m")], truth)
        assert held.mean() > 0.9 and np.median(error[:10]) < 0.07 and np.median(error[-10:]) < 0.15


def test_an_older_table_adds_to_a_new_one_and_stays_open():
    old = hs.read(Path(__file__).parents[1] / "golden" / "table-v1.hush").latest()
    for each in old.sketches["t"].blueprint.params["measures"]:
        each["limited"] = True  # as version 0.1.0 went on to write
    measures = {"buyers": {"count": "units", "limit": 3}, "revenue": {"sum": "x", "limit": 9}}
    frame = pd.DataFrame({"user": range(200), "k": ["<a>", "=b"] * 100, "x": 18})
    new = filled({"by": "k", "measures": measures}, frame, UNIT, 1e6).release()
    with pytest.warns(hs.BoundingWarning, match="older hushsketch"):
        found = added([old, replace(new, guarantee=old.guarantee)])["t"].measure("revenue")
    assert found.bounded.value == pytest.approx([3300, 2700], abs=1)
    assert found.value == pytest.approx([4200, 3600], rel=0.03) and (found.high == math.inf).all()


@pytest.mark.parametrize("measure", [{"count": "events"}, {"sum": "x"}])
def test_keys_too_rare_to_name_are_one_row(measure):
    frame, held, errors = clicks(keys=5000), 0, []
    totals = frame.assign(x=frame.x if "sum" in measure else 1).groupby("k").x.sum()
    for reader in releases(filled({"by": "k", "measures": {"m": measure}}, frame, UNIT), 8):
        rest, others = totals.drop(list(map(int, reader.keys))).sum(), reader.others("m")
        *rows, last = reader.ask("m")
        assert len(rows) == len(reader.keys) and last.label == "m[(others)]"
        assert last.result.value == others.value == reader.ask(last.label)[0].result.value
        errors.append(abs(others.value / rest - 1))
        held += others.low <= rest <= others.high
    assert held >= 6 and np.median(errors) < 0.15
    with pytest.raises(hs.QueryError, match="table that finds its keys"):
        filled(table_of(frame[:9]), frame[:9]).release()["t"].others("m")


def test_a_key_that_some_windows_did_not_name_has_an_interval_for_all():
    frame = pd.DataFrame({"user": range(8000), "k": np.arange(8000) % 250, "x": 5})
    measures = {
        "m": {"count": "events"},
        "x": {"sum": "x"},
        "usual": {"mean": "x", "bounds": [0, 9]},
    }
    table = {
        "by": "k",
        "measures": {n: m | {"share": 9 if n == "m" else 1} for n, m in measures.items()},
    }
    summarizer = filled(table, frame, UNIT)
    total = added(copy.deepcopy(summarizer).release() for _ in range(10))["t"]
    assert 1 < np.median(total.windows) < 7
    with pytest.warns(hs.GapWarning):
        for name, truth in {"m": 320, "x": 1600, "usual": 5}.items():
            assert judged([total.measure(name)], truth)[1].mean() > 0.95, name
        assert (
            np.median(total.measure("m").high) < 700 and total.measure("m").bounded.high.min() < 200
        )


def test_auto_names_about_as_many_keys_as_the_best_limit():
    def named(limit):
        summarizer = filled({"by": "k", "measures": EVENTS, "limit": limit}, frame, UNIT)
        return np.median([len(each.keys) for each in releases(summarizer, 3)])

    frame = clicks(keys=5000)
    assert named("auto") > named(1) / 1.2 > 2 * named(8)
