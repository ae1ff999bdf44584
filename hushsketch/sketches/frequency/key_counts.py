"""The number of keys: of those that the sample saw, of those that bounding hid, and of a union.

Summed level sets don't tell the keys of a union of windows or segments, since a key may be in
several parts. It lies between the largest part's number and the sum of all parts' numbers, so a sum
keeps each part's as a fact.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.comparing import with_variance
from hushsketch.core.intervals import deviations
from hushsketch.core.layered_loss import layered_sum
from hushsketch.core.limit_statistics import KEY_SIZES, KNOTS, OF_LIMIT, PACED, WHOLE
from hushsketch.core.released import Noisy, Released
from hushsketch.core.size_histogram import KnotNoise, SizeHistogram
from hushsketch.sketches.frequency.estimators.unseen import LONE_ALARM, unseen_keys, without_repeats
from hushsketch.sketches.frequency.layout import HOLDERS, MISSED_KNOTS, FrequencyLayout
from hushsketch.sketches.parts.census import Census
from hushsketch.sketches.parts.knots import SLOT_MASS

# Facts with a list for each segment, which has three numbers for each part.
KEY_COUNTS = "key_counts"  # of the sampled keys: the least and the most, and their deviation
UNSEEN_KEYS = "unseen_keys"  # of the others: the likeliest number and the most, and its deviation
BY_PART = (KEY_COUNTS, UNSEEN_KEYS)
KeyCounts = list[list[float]]

_TAGS = 2.0**63
_CLEAR, _USUAL = 1e-7, 0.05
_CROWDED, _UNIT_KEYS = "limit/crowded", 4096  # version 0.1.0 counted the units with unsampled keys


def any_statistic(released: Released) -> Noisy:
    """One that shows which kind of noise the release has."""
    return released.statistics["counters" if "counters" in released.statistics else "level_sets"]


def key_counts(released: Released) -> list[KeyCounts]:
    return by_part(released, KEY_COUNTS)


def by_part(released: Released, fact: str) -> list[KeyCounts]:
    """One of BY_PART, for each segment. There are none without level sets."""
    if fact in released.facts:
        return list(released.facts[fact])
    layout = FrequencyLayout.of(released.blueprint)
    if not layout.has_level_sets:
        return []
    count = _counted if fact == KEY_COUNTS else _unseen
    if not layout.labels:
        return [[count(released)]]
    sample = {
        n: s for n, s in released.statistics.items() if n in ("level_sets", "depths", HOLDERS)
    }
    segments = (
        {name: replace(noisy, values=noisy.values[place]) for name, noisy in sample.items()}
        for place in range(len(layout.labels))
    )
    shared = {name: s for name, s in released.statistics.items() if name.startswith(OF_LIMIT)}
    return [[count(replace(released, statistics=shared | each))] for each in segments]


def joined_facts(parts: Sequence[Released]) -> dict[str, list[KeyCounts]]:
    """For each segment, over all these releases."""
    facts = {}
    for fact in BY_PART:
        each = [by_part(part, fact) for part in parts]
        facts[fact] = [list(chain(*own)) for own in zip(*each, strict=True)] if all(each) else []
    return facts


def key_census(released: Released) -> Census:
    """Of one segment, only for its number of keys. `holders` counts the vacancies once more."""
    level_sets, depths = (released.statistics[name] for name in ("level_sets", "depths"))
    if holders := released.statistics.get(HOLDERS):
        weight = level_sets.variance / (level_sets.variance + holders.variance or 1)
        ours, theirs = level_sets.values[-1], holders.values[-1 - len(MISSED_KNOTS)]
        vacancies = np.array([0, ours + weight * (theirs - ours)])
        level_sets = with_variance(vacancies, weight * holders.variance, holders)
    return Census.of(level_sets, depths, released.blueprint.params["sample"])


def holder_census(released: Released) -> Census | None:
    """Of one segment's keys by the number of units that sampled them, if that was published."""
    if not (holders := released.statistics.get(HOLDERS)):
        return None
    masses, lone = np.split(holders.values, [-len(MISSED_KNOTS)])
    depths, places = released.statistics["depths"], released.blueprint.params["sample"]
    ones = _last_lone(released) + 1
    masses = np.concatenate([[0, lone[:ones].sum()], masses[2:]])
    census = Census.of(replace(holders, values=masses), depths, places)
    return replace(census, ones=ones)


def sampled_pairs(released: Released) -> tuple[float, float]:
    """How many pairs of a unit and a key the sample saw, and how many it missed."""
    seen, missed = [each.total() for each in _key_sizes(released)] or (0, 0)
    return seen, missed


def missed_pairs(released: Released, miss: float) -> float:
    """The most that the second of those can be, if any show or are to be expected."""
    _, some, most = layered_sum(released, _CROWDED, miss)
    is_paced = released.facts.get(PACED)
    shown = [each for each in _key_sizes(released)[1:] if each.is_clear or is_paced]
    reach = deviations(miss, any_statistic(released))
    return (most * _UNIT_KEYS if some > 0 else 0) + sum(each.ends(reach)[2] for each in shown)


def unseen_bounds(released: Released, miss: float) -> tuple[float, float]:
    """Of one segment: about how many keys bounding hid for each seen one, and the most in all."""
    seen, unseen = (np.array(by_part(released, fact)[0]) for fact in BY_PART)
    reach = deviations(miss, any_statistic(released))
    most = unseen[:, 1].sum() + reach * float(np.linalg.norm(unseen[:, 2]))
    return unseen[:, 0].sum() / max(seen[:, 0].sum(), 1), most


def union_bounds(counts: KeyCounts, miss: float, like: Noisy) -> tuple[float, float]:
    """The parts share a hash, so their errors may add up in full."""
    least, most, deviation = np.array(counts).T
    low = (least - deviations(miss / len(counts), like) * deviation).max()
    high = max(most.sum(), 0) + deviations(miss, like) * deviation.sum()
    return float(np.clip(low, 0, high)), float(high)


def _counted(released: Released) -> list[float]:
    if released.windows == 1:
        census = key_census(released)
        return [float(census.keys), float(census.keys), census.keys_deviation]
    # A sum that was made without the fact tells only how many places its samples filled.
    level_sets, places = released.statistics["level_sets"], released.blueprint.params["sample"]
    noise = math.sqrt(level_sets.variance) / SLOT_MASS
    filled = released.windows * places - float(level_sets.values[-1]) / SLOT_MASS
    none_full = filled + deviations(_CLEAR, level_sets) * noise < places
    return [filled / released.windows, filled if none_full else _TAGS, noise]


def _unseen(released: Released) -> list[float]:
    layout, loss = FrequencyLayout.of(released.blueprint), Loss.of(released)
    if released.windows == 1 and (census := holder_census(released)):
        holders = released.statistics[HOLDERS]
        lone = holders.values[-len(MISSED_KNOTS) :] * census.scale / SLOT_MASS
        seen, missed = sampled_pairs(released)
        usual, top = missed / max(seen, 1), _last_lone(released)
        noise = np.sqrt(census.noise**2 + (census.scale - 1) * np.maximum(lone, 0))
        value, most, deviation = unseen_keys(lone, census.masses[2], noise, usual, top, holders)
        if released.facts.get(PACED) and KEY_SIZES in released.statistics:
            # Some units may have had no key sampled. They are taken to be like the rest.
            once = max(census.masses[1], 0)
            value = max(value, without_repeats(once, census.masses[2], once * usual))
            most = max(most, once * usual)
            deviation = math.hypot(deviation, _pooled_deviation(released, census))
        return [float(value), float(most), float(deviation)]
    if loss is None:
        return [0, 0, 0]
    if released.windows > 1 or layout.limit_step or layout.max_weight is not None:
        return [0, _TAGS, 0]
    # Under `max_events` nothing tells whose the keys of one event are, so there is only a value.
    level_sets, depths = (released.statistics[name] for name in ("level_sets", "depths"))
    once, twice = Census.of(level_sets, depths, layout.sample).masses[1:3].tolist()
    return [without_repeats(once, twice, once * float(loss.ratio(_USUAL)[0] - 1)), _TAGS, 0]


def _pooled_deviation(released: Released, census: Census) -> float:
    """Of the keys of one unit, times the missed pairs over the sampled ones."""
    (seen, least, _), (missed, _, most) = (each.ends(1) for each in _key_sizes(released))
    once, seen = max(census.masses[1], 0), max(seen, 1)
    of_once = missed * math.sqrt(census.variances[1] + once * max(1 - once / seen, 0))
    return math.hypot(of_once, once * (most - missed), once * missed * (1 - least / seen)) / seen


def _last_lone(released: Released) -> int:
    """The last of MISSED_KNOTS at which either units or their lone keys stand clear of noise."""
    holders, sizes = released.statistics[HOLDERS], _key_sizes(released)
    lone = holders.values[-len(MISSED_KNOTS) :] / max(math.sqrt(holders.variance), 1)
    last = int(np.flatnonzero(lone > deviations(LONE_ALARM, holders)).max(initial=0))
    if not sizes or not any(each.is_clear for each in sizes):
        return last
    # Units that share their keys among a period's spans have fewer sampled, and show less clearly.
    is_paced, (sampled, unsampled) = bool(released.facts.get(PACED)), sizes
    top = max(sampled.top, unsampled.top) + (is_paced or not unsampled.is_clear)
    missed = 2.0**top / released.blueprint.params["sampled_keys"] - (not is_paced)
    return min(max(last, int(np.searchsorted(MISSED_KNOTS, missed))), len(lone) - 1)


def _key_sizes(released: Released) -> list[SizeHistogram]:
    """Units by their number of keys: the sampled part of each, and the unsampled."""
    if not (noisy := released.statistics.get(KEY_SIZES)):
        return []
    noise, (first, second) = KnotNoise.of(noisy), noisy.values.reshape(2, -1) / WHOLE
    sampled = SizeHistogram(KNOTS, first, noise)
    cut = first[sampled.top] if sampled.is_clear and released.facts.get(PACED) else 0
    return [sampled, SizeHistogram(KNOTS, second, noise, sampled.top, cut)]
