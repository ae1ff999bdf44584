"""Sliding spans, rollups that don't nest, and ranges combined from them."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np
import pytest

from hushsketch.operators.follower import SinkProgress
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.ledger import Ledger, Outcome
from hushsketch.privacy.publication.spending import spending_of
from hushsketch.support.store import MemoryStore
from tests.jobs.support import START, events, hourly
from tests.pipeline.support import (
    SMALL,
    at,
    batch,
    counters,
    design_of,
    event,
    summaries_of,
    totals,
)


def test_a_sliding_span_ends_with_every_window_and_survives_restores():
    design, store, found = design_of(hourly(5, sliding=["3h", "2h"])), MemoryStore(), []
    for hour in range(5):
        pipeline = InlinePipeline(design, store=store)
        pipeline.add(batch([event(hour)] * 2**hour))
        found += totals(pipeline.seal(at(hour + 1)))
        pipeline.save()
    assert [each[1:] for each in found if each[0] == 1] == [(0, 7), (1, 14), (2, 28)]
    assert [each[1:] for each in found if each[0] == 2] == [(0, 3), (1, 6), (2, 12), (3, 24)]
    assert len(found) == design.schedule.releases_from(at(0))
    assert sum(key.startswith("recent") for key in store.entries) == 2


def test_a_sliding_span_counts_a_key_once():
    records = [event(hour, key) for hour in range(4) for key in range(hour, hour + 10)]
    summaries = summaries_of(design_of(hourly(4, sliding=["3h"], shares=[2, 1])), records)
    last = summaries.between(START + timedelta(hours=1))
    assert last["keys"].distinct().high <= 13 and round(last["keys"].distinct().value) == 12


def test_the_spans_that_an_event_is_in_share_their_tiers_budget():
    sketches = {"keys": {**SMALL["keys"], "top_keys": True}}
    plain = design_of(hourly(9, rollups=["7h"], shares=[1, 3]), sketches=sketches, epsilon=1)
    design = design_of(hourly(9, sliding=["7h"], shares=[1, 3]), sketches=sketches, epsilon=1)
    rollup, span = (each.allowances_in(1)["keys"] for each in (plain, design))
    assert span.amount / rollup.amount == Fraction(1, 7)
    assert span.selection_delta / rollup.selection_delta == Fraction(1, 7)
    assert spending_of(design).tier_rhos == spending_of(plain).tier_rhos


def test_another_run_cannot_publish_a_span_that_reaches_into_a_spent_period():
    unit = {"field": "user", "per": "1h"}
    design, ledger = design_of(hourly(6, sliding=["3h"]), unit, SMALL), Ledger()
    for release in InlinePipeline(design).seal(at(3)):
        ledger.add(release.claim)
    claims = [release.claim for release in InlinePipeline(design).seal() if release.claim.tier]
    spent = [Outcome.PERIOD_SPENT] * 2
    assert [*map(ledger.verdict, claims)] == [Outcome.ALREADY_PUBLISHED, *spent, None]


def test_a_follower_remembers_endless_sliding_spans_in_bounded_state():
    progress = SinkProgress()
    for start in range(6000):
        assert not progress.has(1, start, start + 7)
        progress.add(1, start, start + 7)
    assert all(progress.has(1, start, start + 7) for start in range(6000))
    assert progress.to_bytes().count(b"[1,") <= 4096


def test_weeks_and_months_are_each_made_of_days():
    time = {"field": "ts", "start": "2024-01-01", "end": "2024-03-01", "window": "1d"}
    design = design_of(time | {"rollups": ["1w", "2w", "1mo"]}, sketches=SMALL)
    days = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(60)]
    summaries = summaries_of(design, [{"ts": day.isoformat(), "k": "a"} for day in days])
    found = [[round(each["keys"].total().value) for each in tier] for tier in summaries.rollups]
    assert found == [[7] * 8 + [4], [14] * 4 + [4], [31, 29]]


@pytest.mark.parametrize("delta", [0, 1e-6])
@pytest.mark.parametrize(
    ("hours", "share"),
    [((0, 8), 0.8), ((0, 7), 0.6), ((3, 4), 0.9)],  # the rollup; it less a window; one window
)
def test_a_range_gains_from_all_that_was_published_and_says_how_much(delta, hours, share):
    time, records = hourly(8, rollups=["2h", "8h"], sliding=["3h"]), events(4000, 8)
    summaries = summaries_of(design_of(time, sketches=SMALL, epsilon=4, delta=delta), records)
    start, end = (START + timedelta(hours=each) for each in hours)
    exact = summaries_of(design_of(hourly(8), sketches=SMALL), records).between(start, end)
    found, one = counters(summaries.between(start, end)), counters(summaries[0])
    errors = found.values - counters(exact).values
    assert np.mean(errors**2.0) == pytest.approx(found.variance, rel=0.25)
    assert found.variance < share * one.variance * (4 if hours == (0, 7) else 1)


def test_running_windows_and_rollups_are_combined_with_their_correlation():
    design = design_of(hourly(16, rollups=["8h"], running="16h"), sketches=SMALL, epsilon=1)
    summaries = summaries_of(design)
    found = counters(summaries.between())
    assert np.mean(found.values**2.0) == pytest.approx(found.variance, rel=0.2)
    assert found.variance < 0.8 * 2 * counters(summaries.rollups[0][0]).variance


def test_found_keys_to_date_come_from_running_windows_and_not_from_rollups():
    sketches = {"t": {"type": "table", "by": "k", "measures": {"n": {"count": "events"}}}}
    design = design_of(hourly(32, rollups=["2h"], running="32h"), sketches=sketches, epsilon=2)
    summaries = summaries_of(design, [event(hour) for hour in range(32)] * 4)
    assert all(each["t"].keys == [] for each in summaries.rollups[0])
    found = summaries.between()["t"].measure("n", 1 - 1e-6)
    assert found.labels == ["a"] and abs(found.value[0] - 128) < 50
