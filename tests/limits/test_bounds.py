"""What one unit can do to the exact state, and that nothing else decides it."""

import math
from collections import Counter
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

from hushsketch.core.events import Keys
from hushsketch.core.limit_statistics import WHOLE
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding import contributions, keyed_bounder, series
from hushsketch.privacy.bounding.accounts import Accounts
from hushsketch.privacy.bounding.keyed import NAME_WEIGHT, NAMED_KEYS
from hushsketch.privacy.bounding.limits import Choice
from hushsketch.privacy.bounding.pacing import Pace
from hushsketch.privacy.bounding.table import finds_rows
from hushsketch.privacy.bounding.unit_totals import UnitTotals
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.mechanisms.selection import naming_mechanism, naming_rule
from hushsketch.support.instants import FOREVER
from hushsketch.support.store import MemoryStore
from tests.limits.support import (
    COUNTS,
    SKETCHES,
    WEIGHTS,
    by_span,
    limited,
    parsed,
    plain,
    spans,
    windows,
)
from tests.pipeline.support import at

CELLS = {"cells": SKETCHES["cells"]}
USERS = {"users": {"type": "table", "by": "k", "measures": {"n": {"count": "units"}}}}


def reader(design, sketches, name):
    return release(sketches, design.allowances, design.job.guarantee, "test")[name]


def counts_of(design, batch, keys):
    return [
        reader(design, each, "s").count(keys).bounded.value
        for each in windows(design, batch).values()
    ]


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
def test_a_window_leaves_each_later_one_half_of_an_equal_share(noiseless):
    design = limited({"s": WEIGHTS}, 6, hours=4, per="3h")
    batch = parsed(design, [1] * 4, list("abba"), [3, -10, 9, 9], hours=[0, 1, 2, 3])
    expected = [[3, 0], [0, -math.sqrt(36 - 9 - 6)], [0, math.sqrt(6)], [6, 0]]
    assert np.allclose(counts_of(design, batch, ["a", "b"]), expected, atol=1e-3)


def stream(design, seed, count=6000):
    rng = np.random.default_rng(seed)
    users, keys = rng.zipf(1.4, count) % 300, rng.zipf(1.2, count) % 2000
    return parsed(design, users, keys, rng.integers(-3, 200, count), rng.uniform(0, 4, count))


@pytest.mark.parametrize("limit", [3, "auto"])
def test_order_batches_shards_and_restarts_leave_no_trace(limit, monkeypatch):
    for module in contributions, keyed_bounder:
        monkeypatch.setattr(module, "MOST_KEYS", 40)  # so that some units' state is thinned
    design = limited(SKETCHES | USERS, limit, 4, "2h", {"rollups": ["4h"], "sliding": ["3h"]})
    batch = stream(design, 0, 3000)
    expected = {n: plain(each) for n, each in spans(design, batch).items()}
    assert len(expected) == 4 + 1 + 2

    order = np.random.default_rng(1).permutation(len(batch))
    assert {n: plain(s) for n, s in spans(design, batch[order], shards=2).items()} == expected

    store, found = MemoryStore(), {}
    for rows in np.array_split(np.argsort(batch.times), 14):
        limiters = BoundingStage(design, store, Counter())
        limiters.add(batch[rows[::-1]])
        sealed = FOREVER if batch.times.argmax() in rows else int(batch.times[rows].max())
        found |= {n: plain(each) for n, each in by_span(limiters.close(sealed)).items()}
        limiters.save()
    assert found == expected
    assert list(store.entries) == ["limit"]


def moved(empty, before, after, choice):
    """By statistic: its move in L1 and in squares, as parts of its sensitivity."""
    choices = dict.fromkeys(empty.limited_parts(), choice)
    bounds, sides = empty.under_limits(choices).sensitivity(), []
    for sketch in before, after:
        sketch, lengths = sketch.under_limits(choices), {}
        for part, each in sketch.limited_parts().items():
            lengths[f"{part}/limit/lengths".removeprefix("/")] = each.lengths()
        if finds_rows(sketch):
            keys, counts = sketch.candidates()
            rows = np.bincount(np.array(keys.tolist(), int), counts, 2000).astype(np.int64)
            lengths |= {"n/rows": rows, "keys": sketch.key_count()}
        sides.append(sketch.statistics() | lengths)
    for label in bounds.keys() & sides[0].keys():
        moves = (sides[1][label] - sides[0][label]).ravel()
        moves, bound = [abs(int(move)) for move in moves[moves != 0]], bounds[label]
        yield (
            label,
            Fraction(sum(moves), bound.l1),
            Fraction(sum(m**2 for m in moves), bound.l2_squared),
        )


def costs_of(design, without, present):
    """By statistic and series, if each span chose the limit at which the unit costs most."""
    costs, schedule = Counter(), design.schedule
    for name, limits in design.limits.items():
        empty, (limit,) = design.empty_sketch(name), limits.values()
        for (tier, number), sketches in present.items():
            worst, before = Counter(), without.get((tier, number), {name: empty})[name]
            for place in {0, len(limit.values) // 3, len(limit.values) - 1}:
                # Past its firsts, a candidate gives only the linear statistics of a second limit.
                if place < limit.firsts:
                    found = moved(empty, before, sketches[name], Choice(place))
                else:
                    found = second_moved(empty, before, sketches[name], place)
                for label, l1, squares in found:
                    worst[label] = max(worst[label], l1 if limit.pure else squares)
            for label, cost in worst.items():
                costs[name, label, (tier, number % schedule.overlaps[tier])] += cost
    return costs


def second_moved(empty, before, after, place):
    for part, own in empty.limited_parts().items():
        choice = {"": Choice(0, place)}
        sides = [
            each.limited_parts()[part].under_limits(choice).second() for each in (before, after)
        ]
        keys = Keys.of([str(key) for key in range(2000)])
        rows = [side.rows(keys) if part else side.statistics() for side in sides]
        for label, bound in own.under_limits(choice).second_sensitivity().items():
            moves = np.abs(rows[1][label] - rows[0][label]).astype(object)
            l1, squares = (
                Fraction(moves.sum(), bound.l1),
                Fraction((moves**2).sum(), bound.l2_squared),
            )
            yield f"{part}/{label}".removeprefix("/"), l1, squares


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_million_events_on_colliding_keys_stay_within_the_sensitivity(delta):
    design = limited({"s": COUNTS}, 7, delta=delta)
    sketch, keys = design.empty_sketch("s").first, np.arange(200_000)
    cells = sketch.cells(sketch.entries(parsed(design, keys, keys).events["s"]).keys)
    colliding = keys[cells[0] == cells[0, 0]]
    assert len(colliding) > 150
    others = stream(design, 2)
    unit = parsed(design, np.full(10**6, 777), np.resize(colliding, 10**6))
    costs = costs_of(design, spans(design, others), spans(design, others, unit))
    assert max(costs.values()) <= 1
    assert costs["s", "counters", (0, 0)] > 0


@pytest.mark.parametrize("limit", [2, 9, "auto"])
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_no_unit_passes_the_sensitivity_in_any_series(limit, delta):
    """The unit that is added has events in two periods, and so is two neighbours in turn."""
    sketches = {"counts": COUNTS, "weights": WEIGHTS, **CELLS, **(USERS if delta else {})}
    time = {"rollups": ["2h", "4h"], "sliding": ["2h"]}
    design, rng = limited(sketches, limit, 4, "3h", time, delta=delta), np.random.default_rng(4)
    others, most = stream(design, 3, 100), Counter()
    for count, keys, size in [(3, 1, 1), (30, 5, 2), (400, 400, 0.1), (2000, 60, 1e5)]:
        values, hours = rng.normal(size / 2, size, count), rng.uniform(0, 4, count)
        unit = parsed(design, [777] * count, rng.integers(0, keys, count), values, hours)
        without, present = spans(design, others, unit[hours >= 3]), spans(design, others, unit)
        most |= costs_of(design, without, present)
    assert max(most.values()) <= 1
    assert most["counts", "counters", (0, 0)] > 0.9 < most["counts", "counters", (2, 0)]


@pytest.mark.parametrize("limit", [3, "auto"])
def test_under_running_a_units_windows_add_up_to_one_limit(limit):
    design = limited({"s": COUNTS}, limit, 4, spans={"running": "4h"})
    hours = np.arange(4000) % 4
    found = windows(design, parsed(design, [1] * 4000, np.arange(4000) % 12, hours=hours))
    counters = [np.abs(each["s"].statistics()["counters"]) for each in found.values()]
    assert all(each.any() for each in counters)
    bound = design.empty_sketch("s").sensitivity()["counters"].l2_squared
    assert (sum(counters) ** 2).sum() <= bound
    masses = [each["s"].statistics()["limit/lost_sizes"].sum() for each in found.values()]
    assert 0.99 * WHOLE < sum(masses) <= WHOLE


@pytest.mark.parametrize(("keys", "least"), [([0] * 8, 1), (range(8), 2.2), ([0, 1] * 4, 1.3)])
def test_under_running_auto_gives_more_to_a_unit_whose_keys_differ_whatever_it_chooses(keys, least):
    design, hours = limited({"s": COUNTS}, "auto", 8, spans={"running": "8h"}), np.arange(8)
    batch = parsed(design, [1] * 8 * 900, np.repeat(keys, 900), hours=hours.repeat(900))
    parts = []  # of each window's own limit
    for hour, each in windows(design, batch).items():
        chosen = each["s"].under_limits({"": Choice(3 * hour % 17)})
        bound = chosen.sensitivity()["counters"].l2_squared
        parts.append(np.abs(chosen.statistics()["counters"]) / math.sqrt(bound))
    assert np.linalg.norm(sum(parts)) <= 1
    assert sum(map(np.linalg.norm, parts)) > 0.95 * least


def test_the_shares_are_those_that_saved_accounts_were_spent_under():
    def shares(sketches, hours=None, **privacy):
        (sketch,) = (
            limited(sketches, 2, hours, hours and f"{hours}h", **privacy).empty_sketches().values()
        )
        (part,) = sketch.limited_parts().values()
        return [
            part.sensitivity()[f"limit/{n}"].share for n in ("lengths", "kept_sizes", "lost_sizes")
        ]

    assert shares(CELLS) == shares(CELLS, 6) == [0.03, 0.02, 0.08]
    assert shares(CELLS, 7) == [0.03, 0.05, 0.2]
    assert shares(CELLS, delta=0) == [0.08, 0.04, 0.08]
    assert shares(USERS, 7) == [0.015, 0.01, 0.03]


@pytest.mark.parametrize("keys", [1, 7, 2000])
def test_a_units_weights_for_names_are_bounded_over_its_windows(keys):
    design = limited({"s": SKETCHES["keys"]}, 40, hours=3, per="3h")
    places = np.arange(3 * keys)
    batch = parsed(design, [1] * len(places), places % keys, hours=places // keys)
    weights = [each["s"].candidates()[1] for each in windows(design, batch).values()]
    assert max(map(len, weights)) == min(keys, NAMED_KEYS)
    assert 0.9 * NAME_WEIGHT < np.linalg.norm(np.concatenate(weights)) <= NAME_WEIGHT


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


def test_a_unit_gives_keys_to_no_more_windows_than_delta_is_spread_over(monkeypatch):
    monkeypatch.setattr(series, "most_visits", lambda *_: 2)
    design = limited(USERS, "auto", hours=4, per="4h")
    found = windows(design, parsed(design, [1] * 4, ["a"] * 4, hours=np.arange(4)))
    assert [len(each["users"].candidates()[0]) for each in found.values()] == [1, 1, 0, 0]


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
    totals = [bounder.summed(list(each)) for each in orders]
    amounts = [bounder.bound(each, Accounts(each, (), Pace())).layers[0] for each in totals]
    assert len({int(each.array("amount").sum()) for each in amounts}) == 1
