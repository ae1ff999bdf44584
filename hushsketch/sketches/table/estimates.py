"""From a measure's noisy cells to answers and intervals. Each returns values, lows and highs.

A mean or a quantile is where a linear function of the cells crosses zero. Its interval is all the
places at which that function is within its noise of zero (Fieller 1954), so it needs no lower
bound on the size of a group, and is as wide as the bounds for an empty one.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.intervals import ratio_bounds
from hushsketch.core.second_layer import Measured

Floats = NDArray[np.float64]
Ends = tuple[Floats, Floats, Floats]


def means(cells: Floats, deviation: Floats, reach: float) -> Ends:
    """As places p in the bounds. The function is (1 - p) upper - p lower."""
    lower, upper = cells.T
    pull = deviation / 4 + 1e-12  # an empty group's mean is the middle, and not anywhere
    weights = np.maximum(cells, 0).T + pull * np.exp(-np.maximum(lower + upper, 0) / (8 * pull))
    value = weights[1] / weights.sum(axis=0)
    # ((1 - p) upper - p lower)^2 <= s ((1 - p)^2 + p^2) is a p^2 - 2 b p + c <= 0.
    s, total = (reach * deviation) ** 2, lower + upper
    a, b, c = total**2 - 2 * s, upper * total - s, upper**2 - s
    low, high = ratio_bounds(a, b, c, (a > 0) & (total > 0), [[0], [1]]).clip(0, 1)
    return value, low, high


def below_edges(bins: Floats, groups: Floats) -> Floats:
    """Each row's events below each edge of the bins.

    With b bins in a group, least squares moves each bin by 1 / (b + 1) of the gap between the
    group's count and its bins' sum.
    """
    rows, size = groups.shape
    split = bins.reshape(rows, size, size)
    split = split + ((groups - split.sum(axis=2)) / (size + 1))[:, :, None]
    return np.pad(split.reshape(rows, size * size).cumsum(axis=1), ((0, 0), (1, 0)))


def rank_gaps(below: Floats, deviation: Floats, q: float) -> Measured:
    """At each edge, the function (1 - q) (events below) - q (events above).

    After least squares a sum with weights w has the variance, in that of a cell,
    sum(w^2) - sum over groups of (the group's sum of w)^2 / (b + 1).
    """
    size = math.isqrt(below.shape[1] - 1)
    whole, part = np.divmod(np.arange(size * size + 1), size)
    variance = (whole * (1 - q) ** 2 + (size - whole - 1) * q**2) * size / (size + 1)
    variance += part * (1 - q) ** 2 + (size - part) * q**2 - (part - q * size) ** 2 / (size + 1)
    return Measured(
        below - q * below[:, -1:], deviation[:, None] * np.sqrt(np.maximum(variance, 0))
    )


def crossings(gaps: Floats, least: Floats, most: Floats, is_empty: NDArray[np.bool_]) -> Floats:
    """Quantiles as places among the edges, from that function and the ends of its intervals."""
    rows, bins = len(gaps), gaps.shape[1] - 1
    low = (most[:, 1:] >= -1e-9).argmax(axis=1)
    high = bins - (least[:, -2::-1] <= 1e-9).argmax(axis=1)
    # Noise makes the function cross many times. Sorted, it crosses once.
    rising = np.sort(gaps, axis=1)
    edge = ((rising < 0).sum(axis=1) - 1).clip(0, bins - 1)
    before, after = (rising[np.arange(rows), edge + step] for step in (0, 1))
    value = edge + (-before / np.maximum(after - before, 1e-12)).clip(0, 1)
    low, high = np.where(is_empty, 0, low), np.where(is_empty, bins, high)
    return np.array([value.clip(np.minimum(low, high), np.maximum(low, high)), low, high])


def selection_allowance(counts: Floats, threshold: float, deviation: Floats, miss: float) -> Floats:
    """How much lower a count's lower bound must be, given that it is seen only past a threshold.

    The bound is the mean under which a normal draw that clears the threshold reaches the count
    with chance `miss` (Lee, Sun, Sun and Taylor 2016).
    """
    scale = np.maximum(deviation, 1e-9)
    return np.interp((counts - threshold) / scale, *_allowances(miss)) * scale


@lru_cache(maxsize=16)
def _allowances(miss: float) -> tuple[Floats, Floats]:
    """In deviations: how far past the threshold a count is, and the allowance there."""
    past = np.geomspace(0.01, 12, 60)
    low, high = np.zeros_like(past), np.full_like(past, 1000.0)
    for _ in range(24):
        middle = (low + high) / 2
        rare = _log_tail(middle) - _log_tail(middle - past) < math.log(miss)
        low, high = np.where(rare, low, middle), np.where(rare, middle, high)
    return past, high - high[-1]


@np.vectorize
def _log_tail(z: float) -> float:
    """Of the normal distribution, above z."""
    if z > 30:
        return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))
    return math.log(math.erfc(z / math.sqrt(2)) / 2)
