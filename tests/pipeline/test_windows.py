import random
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.jobs.local_state import LocalState
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.releaser import Releaser
from hushsketch.privacy.publication.window import WindowState
from hushsketch.summary.codec import decode
from hushsketch.support.errors import JobError
from hushsketch.support.instants import now_millis
from hushsketch.support.store import MemoryStore
from tests.jobs.support import events, hourly
from tests.pipeline.support import EVERY_TYPE, at, batch, design_of, event, totals


def stored_state(design, batches):
    store = MemoryStore()
    pipeline = InlinePipeline(design, store=store)
    for records in batches:
        pipeline.add(batch(records))
        pipeline.save()
    return store.entries


def test_state_is_bit_identical_for_any_order_and_batching():
    design, records = design_of(hourly(12), sketches=EVERY_TYPE), events(40_000, 12)
    whole = stored_state(design, [records])
    random.Random(1).shuffle(records)
    cuts = [0, 1, 8, 300, 25_000, 40_000]
    assert stored_state(design, [records[a:b] for a, b in pairwise(cuts)]) == whole
    assert len(whole) == 13


def test_a_rollup_is_the_sketch_of_all_its_events():
    records = events(30_000, 4)
    rolled = InlinePipeline(design_of(hourly(4, rollups=["2h", "4h"])))
    direct = InlinePipeline(design_of({**hourly(4), "window": "4h"}))
    for pipeline in (rolled, direct):
        pipeline.add(batch(records))
    found, expected = (decode(list(p.seal())[-1].summary) for p in (rolled, direct))
    assert found.tier == 2
    for name in ("counters", "depths", "sums"):
        values = [each.sketches["keys"].statistics[name].values for each in (found, expected)]
        assert (values[0] == values[1]).all()


def test_all_tiers_and_sketches_share_one_budget():
    one = design_of(hourly(4), epsilon=1, delta=0)
    many = design_of(hourly(4, rollups=["2h", "4h"]), sketches=EVERY_TYPE, epsilon=1, delta=0)
    assert one.allowances["keys"].amount <= 1
    assert (
        3 * sum(each.amount for each in many.allowances.values()) == one.allowances["keys"].amount
    )


def test_a_window_with_no_events_is_noise_of_the_usual_shape():
    pipeline = InlinePipeline(design_of(hourly(2), sketches=EVERY_TYPE, epsilon=1))
    pipeline.add(batch([event(0.5)]))
    full, empty = (decode(release.summary) for release in pipeline.seal())
    for name, released in empty.sketches.items():
        assert any(noisy.values.any() for noisy in released.statistics.values())
        for statistic, noisy in released.statistics.items():
            other = full.sketches[name].statistics[statistic]
            assert (noisy.values.shape, noisy.noises) == (other.values.shape, other.noises)


def test_seals_release_windows_and_rollups_in_order_and_once():
    pipeline = InlinePipeline(design_of(hourly(5, rollups=["2h"])))
    pipeline.add(batch([event(0), event(1.9), event(1.2), event(4.5), event(5), event(-1)]))
    assert totals(pipeline.seal(at(1.99))) == [(0, 0, 1)]
    assert totals(pipeline.seal(at(2))) == [(0, 1, 2), (1, 0, 3)]
    assert totals(pipeline.seal(at(1))) == []
    assert totals(pipeline.seal()) == [(0, 2, 0), (0, 3, 0), (1, 2, 0), (0, 4, 1), (1, 4, 1)]
    assert pipeline.counts["outside"] == 2


def test_a_rollup_that_began_before_the_run_is_not_released():
    pipeline = InlinePipeline(design_of(hourly(4, rollups=["2h"])), Clock(first=at(1), end=at(4)))
    assert totals(pipeline.seal()) == [(0, 1, 0), (0, 2, 0), (0, 3, 0), (1, 2, 0)]


def test_rollups_are_all_released_where_the_clock_changes_by_half_an_hour():
    days = {"start": "2024-04-05", "end": "2024-04-10", "zone": "Australia/Lord_Howe"}
    time = {"field": "ts", "window": "30m", "rollups": ["1h", "1d"], **days}
    design = design_of(time, sketches={"cells": EVERY_TYPE["cells"] | {"queries": "cells"}})
    times = range(design.schedule.start, design.schedule.end, 30 * 60_000)
    pipeline = InlinePipeline(design)
    pipeline.add(batch([{"ts": ts, "x": 1} for ts in times]))
    daily = [decode(each.summary) for each in pipeline.seal() if each.claim.tier == 2]
    assert len(daily) == 5
    assert sum(round(each["cells"].count().value) for each in daily) == len(times)


def test_a_record_behind_its_own_partitions_seal_is_late_though_the_window_is_open():
    pipeline = InlinePipeline(design_of(hourly(2)))
    pipeline.add(batch([event(0.5), event(1.5)]), sealed=at(1.7))
    pipeline.add(batch([event(0.6)]))
    assert totals(pipeline.seal()) == [(0, 0, 1), (0, 1, 1)]
    assert pipeline.counts["late"] == 1


def test_a_record_stamped_a_day_ahead_is_skipped_and_closes_nothing():
    design = design_of({**hourly(1), "end": None})
    clock, now = Clock.for_stream(design), now_millis()
    pipeline = InlinePipeline(design, clock)
    pipeline.add(batch([{"ts": now + 86_400_000, "k": "a"}, *[{"ts": now, "k": "a"}] * 10]))
    assert pipeline.counts["ahead"] == 1
    assert list(pipeline.seal(clock.first)) == []
    assert sum(count for *_, count in totals(pipeline.seal(now + 3_600_000))) == 10


def test_memory_stays_bounded_while_a_thousand_windows_are_open(tmp_path):
    design = design_of(hourly(1000), sketches={"keys": {"type": "frequency", "key": "k"}})
    records = [event(hour + 0.5, key=hour) for hour in range(1000)]
    InlinePipeline(design).add(batch(records[:1]))
    WindowState(design).to_bytes()
    with LocalState.open(tmp_path / "state") as store:
        pipeline = InlinePipeline(design, store=store)
        tracemalloc.start()
        pipeline.add(batch(records))
        pipeline.save()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert all(store.get(f"window-0-{hour}") for hour in range(1000))
    assert peak < 150e6  # a thousand windows' counters take 1.5 GB


def test_state_saved_under_another_job_file_is_refused():
    store = MemoryStore()
    Releaser(design_of(hourly(2)), store, at(0)).save()
    Releaser(design_of(hourly(2, grace="5s")), store, at(0))
    with pytest.raises(JobError, match=r"different `time\.end`"):
        Releaser(design_of(hourly(3)), store, at(0))
    with pytest.raises(JobError, match="different `privacy`"):
        Releaser(design_of(hourly(2), epsilon=2), store, at(0))


def test_no_sketch_wraps_on_its_way_past_2_to_the_31_and_63():
    design = design_of(hourly(1), sketches=EVERY_TYPE)
    state = WindowState(design)
    state.update(InlinePipeline(design).add(batch([event(0.5)])))
    signs = {
        name: {k: np.sign(a) for k, a in s.state().items()} for name, s in state.sketches.items()
    }
    for _ in range(70):
        state.merge_bytes(state.to_bytes())
        for name, sketch in state.sketches.items():
            assert all((np.sign(a) == signs[name][k]).all() for k, a in sketch.state().items())
            assert all(np.abs(a).max() <= COUNTER_LIMIT for a in sketch.statistics().values())
    assert state.sketches["keys"].statistics()["sums"][0] == COUNTER_LIMIT
