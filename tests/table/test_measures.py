import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from tests.table.support import UNIT, exact, filled, releases

pytestmark = pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
CAPPED = UNIT | {"max_events": 1}
BOUNDS = {"bounds": [-10, 50]}
MEASURES = {
    "lines": {"count": "events"},
    "total": {"sum": "x", **BOUNDS},
    "usual": {"mean": "x", **BOUNDS},
    "spread": {"quantiles": "x", **BOUNDS},
}
FRAME = pd.DataFrame(
    {
        "user": [1, 1, 1, 2, 3, 3],
        "shop": ["a", "a", "b|", "a", "c", "a"],
        "size": [1, 1, 2, 2, 1, 1],
        "x": [-4, 100, 7, None, 5, 2],
    }
)


def test_every_measure_of_public_keys():
    table = exact({"by": "shop", "keys": ["b|", "a", "none"], "measures": MEASURES}, FRAME)
    found = table.to_pandas()
    assert list(found.index) == table.measure("lines").labels == ["b|", "a", "none"]
    assert found.lines.tolist() == [1, 4, 0]  # a record with no x still counts
    assert found.total.tolist() == pytest.approx([7, 48, 0], abs=0.3)
    assert found.usual[:2].tolist() == pytest.approx([7, 16], abs=0.3)
    assert found.spread[:2].tolist() == pytest.approx([7, 2], rel=0.03)
    assert (found.usual_low["none"], found.spread_high["none"]) == (-10, 50)
    assert table.quantile("spread", 0.9).value[1] == pytest.approx(50, rel=0.01)
    (answer,) = table.ask("spread:0.1[a]")
    assert answer.result.low <= -4 <= answer.result.high < -3.8


@pytest.mark.parametrize("keys", [[["a", 1], ["b|", 2], ["a", 2]], None])
def test_several_fields_make_a_key(keys):
    table = {"by": ["shop", "size"], "keys": keys, "measures": {"lines": MEASURES["lines"]}}
    counts = exact(table, pd.concat([FRAME] * 5)).to_pandas().lines
    assert counts["a", "1"] == 15 and counts["b|", "2"] == 5 and counts["a", "2"] == 5
    assert len(counts) == (3 if keys else 4)


def test_a_table_without_by_has_one_row():
    assert float(exact({"measures": {"lines": MEASURES["lines"]}}, FRAME).measure("lines")) == 6


def test_each_measure_has_its_own_bound():
    measures = {
        "buyers": {"count": "units", "limit": 5},
        "scaled": {"count": "events", "limit": 1},
        "capped": {"count": "events"},
        "revenue": {"sum": "x", "limit": 1000},
        "usual": {"mean": "x", "limit": 1, **BOUNDS},
    }
    table = exact({"by": "shop", "keys": ["a", "b|"], "measures": measures}, FRAME, CAPPED)
    found = pd.DataFrame({name: table.measure(name).bounded.value for name in measures}, table.keys)
    assert found.buyers.tolist() == pytest.approx([3, 1], abs=0.05)
    assert found.scaled.tolist() == pytest.approx([2 + 2 / 5**0.5, 1 / 5**0.5], abs=0.01)
    assert found.capped.tolist() in ([3, 0], [2, 1])
    assert found.revenue.tolist() == pytest.approx([98, 7], abs=8)
    assert found.usual["a"] == pytest.approx((46 / 5**0.5 + 2) / (2 / 5**0.5 + 1), abs=0.3)
    assert table.measure("scaled").value == pytest.approx([4, 1], abs=0.05)
    assert table.measure("capped").kept == pytest.approx(3 / 5, abs=0.03)
    assert table.measure("scaled").kept == pytest.approx((2 + 3 / 5**0.5) / 5, abs=0.03)


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_intervals_hold_in_large_tiny_and_empty_groups(delta):
    sizes, rng = {"large": 100_000, "small": 300, "tiny": 3}, np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(list(sizes), list(sizes.values()))})
    frame["x"] = rng.lognormal(1.5, 0.8, len(frame)).clip(max=50)
    table, groups = (
        {"by": "shop", "keys": [*sizes, "empty"], "measures": MEASURES},
        frame.groupby("shop").x,
    )
    truths = {"lines": groups.size(), "total": groups.sum(), "usual": groups.mean()}
    truths |= {f"spread:{q}": groups.quantile(q, "lower") for q in (0.5, 0.9)}
    readers = releases(filled(table, frame, delta=delta), 150)
    for question, truth in truths.items():
        truth = truth.reindex(table["keys"], fill_value=0).to_numpy()
        ends = np.array(
            [
                [(a.result.value, a.result.low, a.result.high) for a in r.ask(question)]
                for r in readers
            ]
        )
        held = (ends[..., 1] <= truth) & (truth <= ends[..., 2])
        assert held.mean(axis=0).min() >= 0.87, question
        error = np.median(np.abs(ends[:, 0, 0] / truth[0] - 1))
        assert error < (0.01 if "spread" in question else 0.005)
        assert np.median(ends[:, 0, 2] - ends[:, 0, 1]) < 0.06 * truth[0]


@pytest.mark.parametrize(
    ("table", "unit", "message"),
    [
        ({"measures": {"m": {"sum": "x"}}}, None, "measures.m: a sum needs `bounds`"),
        ({"measures": {"m": {"mean": "x"}}}, None, "measures.m: it needs `bounds`"),
        ({"measures": {"m": {"count": "units"}}}, CAPPED, "measures.m: counting units needs"),
        (
            {"measures": {"m": {"count": "units", "limit": 3}}},
            None,
            "t.measures.m.limit: it bounds",
        ),
        ({"measures": {"m": {"count": "events", "limit": 0}}}, UNIT, "m.limit: must be a finite"),
        ({"measures": {"m": {"count": "events", "sum": "x"}}}, None, "exactly one of"),
        ({"measures": {"m": {"sum": "x", "bounds": [3, 3]}}}, None, "low one first"),
        ({"measures": {"a/b": {"count": "events"}}}, None, "can't hold any of"),
        ({"by": "shop", "keys": [1, "1"], "measures": MEASURES}, None, "lists a key twice"),
        ({"by": ["shop", "size"], "keys": ["a"], "measures": MEASURES}, None, "each of the 2"),
    ],
)
def test_a_wrong_setting_is_named(table, unit, message):
    with pytest.raises(hs.JobError, match=message):
        filled(table, FRAME, unit)


@pytest.mark.parametrize(
    "question", ["nothing", "lines:0.5", "spread:2", "spread:x", "lines[z]", "["]
)
def test_a_wrong_question_is_refused(question):
    with pytest.raises(hs.QueryError):
        exact({"by": "shop", "keys": ["a"], "measures": MEASURES}, FRAME).ask(question)


@pytest.mark.parametrize(
    ("measure", "values"),
    [
        ({"sum": "x"}, [0.05]),
        ({"sum": "x"}, [0.19]),
        ({"sum": "x"}, [0.99, 1.99, 4.99]),
        ({"mean": "x", "bounds": [0, 1000]}, [5.003]),
    ],
)
def test_small_values_arent_rounded_away_under_auto(measure, values):
    frame = pd.DataFrame({"user": np.arange(30_000), "x": np.resize(values, 30_000)})
    table = exact({"limit": "auto", "measures": {"m": measure}}, frame, UNIT)
    found = table.measure("m", confidence=1 - 1e-9)
    truth = frame.x.sum() if "sum" in measure else frame.x.mean()
    assert found.low[0] <= truth <= found.high[0]
    assert found.high[0] - found.low[0] < 0.15 * truth


def test_a_derived_unit_is_named_by_its_expression():
    frame, derive = pd.DataFrame({"id": [1], "page": ["a"]}), {"user": "id || page"}
    summary = filled({"measures": {"n": {"count": "events"}}}, frame, UNIT, derive=derive).release()
    assert summary.guarantee.unit == "id || page"
