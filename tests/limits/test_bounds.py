"""What one unit can do to the exact state, and that nothing else decides it."""

import math
from collections import Counter
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

from hushsketch.config.schedule import Schedule
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding import contributions
from hushsketch.privacy.bounding.keyed import NAME_WEIGHT, NAMED_KEYS
from hushsketch.privacy.bounding.unit_totals import UnitTotals
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.mechanisms.selection import naming_mechanism, naming_rule
from hushsketch.support.instants import FOREVER
from hushsketch.support.store import MemoryStore
from tests.limits.support import COUNTS, SKETCHES, WEIGHTS, limited, parsed, plain, windows
from tests.pipeline.support import at

CELLS = {"cells": SKETCHES["cells"]}


def reader(design, sketches, name):
    return release(sketches, design.allowances, design.job.guarantee, "test")[name]


def counts_of(design, batch, keys):
    return [reader(design, each, "s").count(keys).value for each in windows(design, batch).values()]


@pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
@pytest.mark.parametrize(
    ("delta", "weights", "expected"),
    [
        (1e-6, [300, -400], [3, -4]),
        (1e-6, [3, 4], [3, 4]),
        (1e-6, [0.5, 1], [0.5, 1]),
        (0, [300, -200], [3, -2]),
        (0, [2, 3], [2, 3]),
    ],
)
def test_a_large_unit_is_scaled_and_a_small_one_left_alone(delta, weights, expected, noiseless):
    design = limited({"s": {**COUNTS, "weight": "x"}}, 5, delta=delta)
    (counts,) = counts_of(design, parsed(design, [1, 1], ["a", "b"], weights), ["a", "b"])
    assert counts == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
def test_later_windows_get_what_the_period_has_left(noiseless):
    design = limited({"s": WEIGHTS}, 5, hours=4, per="3h")
    batch = parsed(design, [1] * 4, list("abba"), [3, -10, 1, 9], hours=[0, 1, 2, 3])
    expected = [[3, 0], [0, -4], [0, 0], [5, 0]]
    assert np.allclose(counts_of(design, batch, ["a", "b"]), expected, atol=1e-3)


def stream(design, seed, count=6000):
    rng = np.random.default_rng(seed)
    users, keys = rng.zipf(1.4, count) % 300, rng.zipf(1.2, count) % 2000
    return parsed(design, users, keys, rng.integers(-3, 200, count), rng.uniform(0, 4, count))


@pytest.mark.parametrize("limit", [3, "auto"])
def test_order_batches_shards_and_restarts_leave_no_trace(limit, monkeypatch):
    monkeypatch.setattr(contributions, "MOST_KEYS", 40)  # so that some units' state is thinned
    design = limited(SKETCHES, limit, hours=4, per="2h")
    batch = stream(design, 0, 3000)
    expected = {n: plain(each) for n, each in windows(design, batch).items()}
    assert len(expected) == 4

    order = np.random.default_rng(1).permutation(len(batch))
    assert {n: plain(s) for n, s in windows(design, batch[order], shards=2).items()} == expected

    store, found = MemoryStore(), {}
    for rows in np.array_split(np.argsort(batch.times), 14):
        limiters = BoundingStage(design, store, Counter())
        limiters.add(batch[rows[::-1]])
        sealed = FOREVER if batch.times.argmax() in rows else int(batch.times[rows].max())
        found |= {n: plain(state.sketches) for n, state in limiters.close(sealed)}
        limiters.save()
    assert found == expected
    assert list(store.entries) == ["limit"]


def assert_within_sensitivity(design, without, present):
    """For the windows apart, and for a rollup of them all."""
    for name in design.blueprints:
        empty = design.empty_sketch(name)
        apart = [[each.get(n, {name: empty})[name] for n in present] for each in (without, present)]
        rolled = [[design.empty_sketch(name)] for _ in apart]
        for (whole,), parts in zip(rolled, apart, strict=True):
            for part in parts:
                whole.merge(part)
        times, candidates = design.limits[name][""].windows, len(design.limits[name][""].values)
        for tier in (apart, rolled):
            for choice in {0, candidates // 3}:
                before, after = (
                    [s.under_limits({"": choice}).statistics() for s in side] for side in tier
                )
                for label, bound in empty.under_limits({"": choice}).sensitivity().items():
                    if label in before[0]:
                        moves = [
                            (a[label] - b[label]).ravel()
                            for a, b in zip(after, before, strict=True)
                        ]
                        moves = [
                            abs(int(move))
                            for move in np.concatenate(moves).compress(np.concatenate(moves))
                        ]
                        assert sum(moves) <= times * bound.l1, (name, label)
                        assert sum(m**2 for m in moves) <= times**2 * bound.l2_squared, (
                            name,
                            label,
                        )


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_million_events_on_colliding_keys_stay_within_the_sensitivity(delta):
    design = limited({"s": COUNTS}, 7, delta=delta)
    sketch, keys = design.empty_sketch("s").first, np.arange(200_000)
    cells = sketch.cells(sketch.entries(parsed(design, keys, keys).events["s"]).keys)
    colliding = keys[cells[0] == cells[0, 0]]
    assert len(colliding) > 150
    others = stream(design, 2)
    unit = parsed(design, np.full(10**6, 777), np.resize(colliding, 10**6))
    without, present = windows(design, others), windows(design, others, unit)
    assert_within_sensitivity(design, without, present)
    moved = present[0]["s"].statistics()["counters"] - without[0]["s"].statistics()["counters"]
    assert moved.any()


@pytest.mark.parametrize("limit", [2, 9, "auto"])
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_no_unit_passes_the_sensitivity_in_any_tier(limit, delta):
    sketches = {"counts": COUNTS, "weights": WEIGHTS, **CELLS}
    design, rng = limited(sketches, limit, hours=4, per="4h", delta=delta), np.random.default_rng(4)
    without = windows(design, others := stream(design, 3, 100))
    for count, keys, size in [(3, 1, 1), (30, 5, 2), (400, 400, 0.1), (2000, 60, 1e5)]:
        values, hours = rng.normal(size / 2, size, count), rng.uniform(0, 4, count)
        unit = parsed(design, [777] * count, rng.integers(0, keys, count), values, hours)
        assert_within_sensitivity(design, without, windows(design, others, unit))


@pytest.mark.parametrize("keys", [1, 7, 1000])
def test_a_units_weights_for_names_are_bounded_over_its_windows(keys):
    design = limited({"s": SKETCHES["keys"]}, 40, hours=3, per="3h")
    places = np.arange(3 * keys)
    batch = parsed(design, [1] * len(places), places % keys, hours=places // keys)
    weights = [each["s"].candidates()[1] for each in windows(design, batch).values()]
    assert sum(map(len, weights)) <= NAMED_KEYS
    assert 0.7 * NAME_WEIGHT < sum(map(np.linalg.norm, weights)) <= NAME_WEIGHT


@pytest.mark.parametrize(("delta", "windows"), [(1e-3, 1), (1e-9, 1), (1e-6, 3)])
def test_the_threshold_for_names_is_safe_and_tight(delta, windows):
    sketch = limited({"s": SKETCHES["keys"]}, 2).empty_sketch("s")
    share = Fraction(sketch.sensitivity()["names"].share)
    allowance = Allowance(False, Fraction(1, 50) / share, windows, Fraction(delta))
    noise, threshold, most, names = naming_rule(naming_mechanism(sketch, allowance)[1], 1)
    assert most**2 / (2 * noise.scale**2) == pytest.approx(1 / 50)

    def risk(keys):
        return keys * math.erfc((threshold - most / keys**0.5) / noise.scale / 2**0.5) / 2

    assert delta / 3 < max(map(risk, range(1, names + 1))) <= delta


def test_the_sample_of_events_is_fair_even_to_repeats():
    design, units = limited(CELLS, 2), 4000
    values = np.tile([*[0] * 70, *np.linspace(5, 6, 100), *[2] * 20, *[4] * 10], units)
    batch = parsed(design, np.arange(units).repeat(200), np.zeros(200 * units), values)
    stage = BoundingStage(design, MemoryStore(), Counter())
    stage.add(batch)
    ((_, kept),) = stage.contributions(FOREVER)
    (sampled,) = kept.layers[0].columns.values()
    assert 2 * units - 3 <= len(sampled) <= 2 * units
    # The hash is fixed, so this can't flake. Each margin is four standard deviations.
    assert np.mean(sampled == 2) == pytest.approx(0.1, abs=0.014)
    assert np.mean(sampled == 4) == pytest.approx(0.05, abs=0.01)


def test_a_closed_window_takes_no_more_records():
    design = limited({"s": COUNTS}, 2, hours=2)
    limiters, batch = (
        BoundingStage(design, store := MemoryStore(), Counter()),
        parsed(design, [1], ["a"]),
    )
    limiters.add(batch)
    assert len(list(limiters.close(at(1)))) == 1
    limiters.save()
    (limiters := BoundingStage(design, store, Counter())).add(batch)
    assert not list(limiters.close(FOREVER))


def test_auto_never_fills_more_windows_than_its_noise_covers(monkeypatch):
    monkeypatch.setattr(Schedule, "windows_in_a_period", lambda _: 2)
    design = limited({"s": COUNTS}, "auto", hours=4, per="4h")
    found = windows(design, parsed(design, [1] * 4, ["a"] * 4, hours=np.arange(4)))
    assert {window: each["s"].sizes().sum() for window, each in found.items()} == {0: 1, 1: 1}


def test_totals_that_saturate_are_the_same_in_any_order():
    design = limited({"s": {**COUNTS, "weight": "x"}}, 1)
    (bounder,) = design.bounders().values()
    batch = parsed(design, [1], ["a"], 1e30)
    gain = bounder.summed([UnitTotals.of_events(batch.units, bounder.entries(batch.events["s"]))])
    loss = parsed(design, [1], ["a"], -1e30)
    loss = bounder.summed([UnitTotals.of_events(loss.units, bounder.entries(loss.events["s"]))])
    for _ in range(23):  # eight million events of each sign
        gain, loss = bounder.summed([gain, gain]), bounder.summed([loss, loss])
    orders = permutations([gain, gain, loss])
    amounts = [bounder.bound(bounder.summed(list(each)), (), True).layers[0] for each in orders]
    assert len({int(each.array("amount").sum()) for each in amounts}) == 1
