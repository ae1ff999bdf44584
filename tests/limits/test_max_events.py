"""`max_events` keeps a fair sample of a unit's events, whatever their order."""

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from tests.jobs.support import NOISELESS, hourly
from tests.limits.support import COUNTS, SKETCHES, parsed, plain, windows
from tests.pipeline.support import design_of

TABLE = {
    "type": "table",
    "by": "k",
    "keys": ["view", "buy"],
    "measures": {"n": {"count": "events"}},
}


def test_people_who_view_before_they_buy_are_counted_as_buyers_too():
    frame = pd.DataFrame({"user": np.arange(60_000) // 4, "k": (["view"] * 3 + ["buy"]) * 15_000})
    sketches = {"all": COUNTS, "table": TABLE, "buys": COUNTS | {"where": "k = 'buy'"}}
    privacy = NOISELESS | {"unit": {"field": "user", "max_events": 1}}
    summary = hs.Summarizer({"privacy": privacy, "sketches": sketches}).update(frame).release()
    # The sample is fixed by hashes. A fair one strays by 53.
    for counts in summary["all"].count(["view", "buy"]), summary["table"].measure("n"):
        assert counts.bounded.value.sum() == pytest.approx(15_000)
        assert counts.bounded.value[1] == pytest.approx(15_000 / 4, abs=200)
        assert counts.value == pytest.approx([45_000, 15_000], abs=800)
        assert counts.low[1] <= 15_000 <= counts.high[1]
    assert summary["buys"].count("buy").value == pytest.approx(15_000)


def test_neither_order_nor_another_units_flood_decides_which_events_count():
    design = design_of(hourly(2), {"field": "user", "max_events": 2, "per": "2h"}, SKETCHES)
    rng = np.random.default_rng(0)
    columns = rng.integers(0, 300, 3000), rng.integers(0, 50, 3000), rng.integers(0, 16, 3000)
    others = parsed(design, *columns, hours=rng.random(3000) * 2)
    flood = parsed(design, [999] * 40_000, ["spam"] * 40_000)
    backwards = others[np.arange(3000)[::-1]]
    found = windows(design, backwards[:1000], flood, backwards[1000:], shards=3)
    expected = windows(design, others)
    for name, sketch in windows(design, flood)[0].items():
        expected[0][name].merge(sketch)
    assert {n: plain(each) for n, each in found.items()} == {
        n: plain(each) for n, each in expected.items()
    }
