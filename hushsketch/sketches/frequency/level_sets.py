"""The sizes of a vector's level sets, from its sample of keys and from the band round its curve.

The sample tells the sets of many keys, and the counters tell those of a few large ones. Where the
sample isn't of the vector that is asked about, as under a unit or in a sum of windows, the sizes
are bounded through the number of keys at or over each edge.
"""

import math
from itertools import pairwise

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile
from hushsketch.sketches.frequency.recorded import RecordedVector
from hushsketch.sketches.frequency.vector import KeyVector, Vector
from hushsketch.sketches.parts.census import Census

_CLEAR = 1e-5  # the chance that noise alone earns a level set a row
_OCTAVES = 2.0 ** np.arange(62)
_STRIDES = 2.0 ** np.arange(-5, 3)  # along the curve, as shares of an edge
_SOURCES = 3  # of bounds, which share the chance of a miss


def level_sets(vector: Vector, confidence: float) -> Estimate:
    """Each label is (low, high), in weight. A set holds the magnitudes from low up to high."""
    step, bounded = vector.layout.step, vector.bounded
    ends = _usual_edges(vector)
    labels = list(pairwise(int(e) if e % 1 == 0 else e for e in (ends * step).tolist()))
    miss = (1 - confidence) / _SOURCES
    value, low, high = _sizes(bounded, ends, miss)
    kept = Estimate(value, low, high, confidence, labels)
    if vector is bounded:
        return kept
    value, low, high = _recorded_sizes(vector, ends, miss)
    return Estimate(value, low, high, confidence, labels, _bounded=kept)


def _usual_edges(vector: Vector) -> Floats:
    """Whole counts up to 8, then octaves. Those that show nothing at either end are joined."""
    layout, bounded = vector.layout, vector.bounded
    largest, clear = 0.0, np.zeros(0)
    if bounded.has_sample:
        shown = _sampled(bounded, np.append(_OCTAVES, math.inf), _CLEAR)[1] > 0
        clear = _OCTAVES[shown]
    if bounded.has_counts:
        largest = vector.curve.band(0.95).smallest.largest
    top = max(largest, clear.max(initial=0), layout.least_steps)
    if layout.max_weight is None and not layout.limit_step:
        edges = np.union1d(np.arange(0 if vector.least < 0 else 1, 9), _OCTAVES)
    else:
        is_count = layout.max_weight is None
        first = 2 * layout.least_steps if is_count else clear.min(initial=top / 256)
        edges = np.append(0, _OCTAVES[first <= _OCTAVES])
    return np.append(edges[edges <= 2 * top], math.inf)


def _sizes(vector: KeyVector, edges: Floats, miss: float) -> Floats:
    """Rows of a value, a least and a most."""
    if not vector.has_sample:
        return _between(_at_least(vector, edges, miss))
    sampled = _sampled(vector, edges, miss)
    # Under a limit the counters also hold the keys that a unit's sample missed.
    if not vector.has_counts or vector.layout.limit_step:
        return sampled
    return _both(sampled, _between(_at_least(vector, edges, miss)))


def _recorded_sizes(vector: Vector, edges: Floats, miss: float) -> Floats:
    bounded, above = vector.bounded, _at_least(vector, edges, miss)
    if not vector.is_seen:
        above[1], above[2, np.isfinite(edges)] = 0, math.inf
    if not bounded.has_sample:
        return _between(above)
    if vector.least == 0:  # bounding only takes away, so a key that was over an edge still is
        kept = _census(bounded).sizes(
            edges, np.full_like(edges, math.inf), _reach(bounded, miss), _is_whole(bounded)
        )
        above[1] = np.minimum(np.maximum(above[1], kept[1]), above[2])
    sizes, sampled = _between(above), _sampled(bounded, edges, miss)
    if not bounded.has_counts:
        # The sets that noise hides share the keys that the clear ones leave. So does the first.
        clear, faint = sampled[0] * (sampled[1] > 0), sampled[0] * (sampled[1] == 0)
        left = max(above[0, 0] - clear.sum(), 0)
        sizes[0] = clear + faint * min(left / max(faint.sum(), 1), 1)
        sizes[0, 0] += max(left - faint.sum(), 0)
    if isinstance(vector, RecordedVector) and vector.is_seen and not vector.layout.limit_step:
        # Each event that `max_events` dropped moves at most one key.
        moved = vector.lost(miss) / vector.layout.max_steps
        sizes[1:] = _both(sampled + np.array([[0], [-moved], [moved]]), sizes)[1:]
    sizes[0] = sizes[0].clip(*sizes[1:])
    return sizes


def _sampled(vector: KeyVector, edges: Floats, miss: float) -> Floats:
    return _census(vector).sizes(edges[:-1], edges[1:], _reach(vector, miss), _is_whole(vector))


def _census(vector: KeyVector) -> Census:
    masses, depths = (vector.released.statistics[name] for name in ("level_sets", "depths"))
    return Census.of(masses, depths, vector.layout.sample)


def _reach(vector: KeyVector, miss: float) -> float:
    return deviations(miss, vector.released.statistics["level_sets"])


def _is_whole(vector: KeyVector) -> bool:
    """Whether no total was rounded to the steps."""
    return vector.layout.max_weight is None and not vector.layout.limit_step


def _at_least(vector: Vector, edges: Floats, miss: float) -> Floats:
    """The keys at or over each edge. Every key that was seen is at or over the first."""
    keys, inner = vector.keys(1 - miss, nonzero=False), edges[1:-1]
    above = np.zeros((3, len(edges)))
    above[:, 0], above[2, 1:-1] = keys, keys[2]
    if vector.bounded.has_counts:
        band, centre = vector.curve.band(1 - miss), vector.curve.centre
        least, most = _slopes(band.smallest, band.largest, inner, _is_whole(vector.bounded))
        likeliest = (centre.magnitudes >= inner[:, None]) @ centre.counts
        above[:, 1:-1] = likeliest, least, np.minimum(most, keys[2])
    elif vector.layout.limit_step:
        above[2, 1:-1] = np.minimum(vector.l1(miss)[2] / inner, keys[2])
    return above


def _slopes(
    smallest: Profile, largest: Profile, edges: Floats, whole: bool
) -> tuple[Floats, Floats]:
    """The curve falls by the number of keys over a threshold, which its chords bound."""
    # A whole number reaches an edge exactly if it passes the number before.
    start, strides = edges - whole, np.maximum(np.outer(_STRIDES, edges), 1)
    least = (smallest.excess(start) - largest.excess(start + strides)) / strides
    before = np.maximum(edges - strides, 0)
    most = (largest.excess(before) - smallest.excess(edges)) / (edges - before)
    return np.floor(least.max(axis=0)).clip(0), np.ceil(most.min(axis=0)).clip(0)


def _between(above: Floats) -> Floats:
    value, least, most = above
    least = np.maximum.accumulate(least[::-1])[::-1]
    most = np.maximum(np.minimum.accumulate(most), least)
    low, high = np.floor(least[:-1] - most[1:]).clip(0), np.ceil(most[:-1] - least[1:])
    return np.array([(-np.diff(value)).clip(low, high), low, high])


def _both(first: Floats, second: Floats) -> Floats:
    """Where the intervals overlap, with the value of the narrower."""
    low, high = np.sort([np.maximum(first[1], second[1]), np.minimum(first[2], second[2])], axis=0)
    value = np.where(first[2] - first[1] <= second[2] - second[1], first[0], second[0])
    return np.array([value.clip(low, high), low, high])
