"""The number of keys in a union of windows or segments.

Summed level sets don't tell it, since a key may be in several parts. It lies between the largest
part's number and the sum of all parts' numbers, so a sum keeps each part's as a fact.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy, Released
from hushsketch.sketches.frequency.estimators.census import Census
from hushsketch.sketches.frequency.layout import SLOT_MASS, FrequencyLayout

KEY_COUNTS = "key_counts"
# For each part: estimates of the least and the most keys that it has, and their deviation.
KeyCounts = list[list[float]]

_TAGS = 2.0**63
_CLEAR = 1e-7


def key_counts(released: Released) -> list[KeyCounts]:
    """For each segment. There are none without level sets."""
    if KEY_COUNTS in released.facts:
        return list(released.facts[KEY_COUNTS])
    layout = FrequencyLayout.of(released.blueprint)
    if not layout.has_level_sets:
        return []
    level_sets, depths = (released.statistics[name] for name in ("level_sets", "depths"))
    return [
        [_counted(replace(level_sets, values=a), replace(depths, values=b), layout, released)]
        for a, b in zip(np.atleast_2d(level_sets.values), np.atleast_2d(depths.values), strict=True)
    ]


def joined_counts(parts: Sequence[Released]) -> list[KeyCounts]:
    """For each segment, over all these releases."""
    each = list(map(key_counts, parts))
    if not all(each):
        return []
    return [[count for part in segment for count in part] for segment in zip(*each, strict=True)]


def union_bounds(counts: KeyCounts, miss: float, like: Noisy) -> tuple[float, float]:
    """The parts share a hash, so their errors may add up in full."""
    least, most, deviation = np.array(counts).T
    low = (least - deviations(miss / len(counts), like) * deviation).max()
    high = max(most.sum(), 0) + deviations(miss, like) * deviation.sum()
    return float(np.clip(low, 0, high)), float(high)


def _counted(
    level_sets: Noisy, depths: Noisy, layout: FrequencyLayout, released: Released
) -> list[float]:
    if released.windows == 1:
        census = Census.of(level_sets, depths, layout.sample)
        return [float(census.keys), float(census.keys), census.keys_deviation]
    # A sum that was made without the fact tells only how many places its samples filled.
    noise = math.sqrt(level_sets.variance) / SLOT_MASS
    filled = released.windows * layout.sample - float(level_sets.values[-1]) / SLOT_MASS
    none_full = filled + deviations(_CLEAR, level_sets) * noise < layout.sample
    return [filled / released.windows, filled if none_full else _TAGS, noise]
