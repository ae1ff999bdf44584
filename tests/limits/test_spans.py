"""Answers about people over windows, rollups, sliding spans and totals to date."""

import numpy as np
import pytest

from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.summary.summaries import Summaries
from hushsketch.support.instants import from_millis
from hushsketch.support.store import MemoryStore
from tests.jobs.support import hourly
from tests.pipeline.support import at, batch, design_of, event, summaries_of

MEASURES = {"users": {"count": "units"}, "events": {"count": "events"}}
TABLE = {"type": "table", "by": "k", "keys": ["a", "b"], "measures": MEASURES}
REGULARS, VISITORS = 300, 100


def published(hours, per=None, table=TABLE, events=1, **time):
    """Regulars come in every hour, and other visitors to `b` once. It restarts at each window."""
    design = design_of(hourly(hours, **time), {"field": "user", "per": per}, {"t": table})
    store, payloads = MemoryStore(), []
    for hour in range(hours):
        records = [event(hour, "a", user) for user in range(REGULARS)] * events
        records += [event(hour, "b", f"{hour} {user}") for user in range(VISITORS)]
        pipeline = InlinePipeline(design, store=store)
        pipeline.add(batch(records))
        payloads += [release.summary for release in pipeline.seal(at(hour + 1))]
        pipeline.save()
    assert not [key for key in store.entries if key.startswith(("limit[", "bounded"))]
    return Summaries.from_payloads(payloads)


def users(summaries, start, end):
    return summaries.between(from_millis(at(start)), from_millis(at(end)))["t"].measure("users")


@pytest.mark.parametrize("per", [None, "1h", "3h"])
@pytest.mark.parametrize("limit", ["auto", 3])
def test_every_span_counts_a_person_once_even_across_budget_periods(per, limit):
    summaries = published(8, per, TABLE | {"limit": limit}, rollups=["2h", "4h"], sliding=["3h"])
    for start, end in [(5, 6), (2, 4), (4, 8), (2, 5), (5, 8)]:
        expected = [REGULARS, VISITORS * (end - start)]
        assert users(summaries, start, end).value == pytest.approx(expected, rel=0.01)


def test_a_range_that_no_span_covers_lies_between_its_largest_part_and_their_sum():
    found = users(published(8, rollups=["4h"]), 0, 8)
    assert found.low == pytest.approx([REGULARS, 4 * VISITORS], rel=0.02)
    assert found.high == pytest.approx([2 * REGULARS, 8 * VISITORS], rel=0.02)


@pytest.mark.parametrize("keys", [["a", "b"], None])
@pytest.mark.parametrize("limit", ["auto", 6])
def test_totals_to_date_count_a_person_once_in_each_running_span(keys, limit):
    summaries = published(8, table=TABLE | {"keys": keys, "limit": limit}, running="4h")
    for start, end in [(0, 1), (0, 3), (0, 4), (4, 6), (6, 7)]:
        expected = [REGULARS, VISITORS * (end - start)]
        assert users(summaries, start, end).value == pytest.approx(expected, rel=0.01)


def test_a_total_to_date_counts_a_person_once_beside_rollups_too():
    found = users(published(8, running="8h", rollups=["2h"], shares=[1, 9]), 0, 5)
    assert found.value == pytest.approx([REGULARS, 5 * VISITORS], rel=0.01)


def test_under_running_auto_names_many_keys_of_units_that_seldom_come():
    """It can't know in the first window how seldom, so a limit that fits them names more."""
    rng, named = np.random.default_rng(0), {}
    draws = rng.integers(0, 30, 24_000), rng.zipf(1.3, 24_000) % 400, rng.integers(0, 6000, 24_000)
    records = [event(*map(int, each)) for each in zip(*draws, strict=True)]
    for limit in "auto", 3:
        table = {"type": "table", "by": "k", "measures": {"n": {"count": "events"}}, "limit": limit}
        design = design_of(hourly(30, running="30h"), {"field": "user"}, {"t": table}, epsilon=20)
        named[limit] = len(summaries_of(design, records)[-1].sketches["t"].names)
    assert named["auto"] > 0.3 * named[3] > 40


def test_one_rollup_answers_for_its_users_though_its_windows_have_less_noise():
    found = users(published(4, rollups=["2h"], shares=[99, 1]), 0, 2)
    assert found.value == pytest.approx([REGULARS, 2 * VISITORS], rel=0.01)


@pytest.mark.parametrize("limit", ["auto", 2])
@pytest.mark.parametrize("time", [{"rollups": ["8h"]}, {"running": "8h"}])
def test_a_flat_stream_reads_flat_though_its_regulars_are_cut(time, limit):
    one_row = {"type": "table", "measures": {"events": MEASURES["events"]}, "limit": limit}
    found = [each["t"].measure("events") for each in published(8, None, one_row, 9, **time)]
    assert [each.value[0] for each in found] == pytest.approx(
        [9 * REGULARS + VISITORS] * 8, rel=0.01
    )
    assert np.min([each.bounded.value for each in found]) > 0.3 * VISITORS  # none is starved


def test_a_running_window_may_meet_a_period_that_a_unit_has_spent_from_and_a_new_one():
    time = hourly(4, running="4h") | {"window": "2h"}
    design = design_of(time, {"field": "user", "per": "3h"}, {"t": TABLE | {"limit": 9}})
    records = [event(hour, "a", user) for hour in (0.5, 2.5, 3.5) for user in range(REGULARS)]
    for window in summaries_of(design, records):
        assert window["t"].measure("users").value[0] == pytest.approx(REGULARS, rel=0.01)
