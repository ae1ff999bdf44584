"""From a measure's noisy cells to answers and intervals. Each returns values, lows and highs.

A mean or a quantile is where a linear function of the cells crosses zero. Its interval is all the
places at which that function is within its noise of zero (Fieller 1954), so it needs no lower
bound on the size of a group, and is as wide as the bounds for an empty one.

The papers are cited second-hand.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.intervals import ratio_bounds
from hushsketch.core.second_layer import Measured

Floats = NDArray[np.float64]
Ends = tuple[Floats, Floats, Floats]

ENDS = np.array([[0.0, 1.0]])  # the places in the bounds that a mean's two cells stand for

_CLEAR = 2.5  # deviations, under which the size of a row may be all noise


def averages(cells: Floats, deviation: Floats, reach: float, weights: Floats, ones: Floats) -> Ends:
    """Of a function from 0 to 1. The cells add up to it under `weights`, and to 1 under `ones`."""
    total, count, s = (cells * weights).sum(axis=1), cells @ ones, (reach * deviation) ** 2
    # (total - p count)^2 <= s |weights - p ones|^2 is a p^2 - 2 b p + c <= 0.
    a, b = count**2 - s * (ones @ ones), total * count - s * (weights @ ones)
    c = total**2 - s * np.square(weights).sum(axis=1)
    low, high = ratio_bounds(a, b, c, (a > 0) & (count > 0), [[0], [1]]).clip(0, 1)

    def noise(usual: float) -> Floats:
        return deviation * np.linalg.norm(weights - usual * ones, axis=1)

    vague = deviation * np.linalg.norm(ones) + 1e-12
    size = np.maximum(count, 0)
    middling = (total.clip(0, size) + vague / 4) / (size + vague / 2)  # an empty group's is a half
    value = steadied_ratios(total, count, vague, noise, middling)
    return value.clip(low, high), low, high


def steadied_ratios(
    tops: Floats,
    bottoms: Floats,
    bottom_noise: Floats,
    noise: Callable[[float], Floats],
    otherwise: Floats,
) -> Floats:
    """Each row's ratio, drawn toward that of the whole table as far as it is only noise.

    `noise(r)` is the deviation of top - r bottom. Rows are taken to differ from the whole by its
    own size, or by as much as the clear ones do if that is more. If none is, they are
    `otherwise`.
    """
    sure = np.maximum(bottoms**2 - (_CLEAR * bottom_noise) ** 2, 0)
    is_clear = (sure > 0) & (bottoms > 0)
    if not is_clear.any():
        return otherwise
    usual = float(tops[is_clear].sum() / bottoms[is_clear].sum())
    gaps, variance = (tops - usual * bottoms)[is_clear], noise(usual)[is_clear] ** 2
    shown = np.maximum(gaps**2 - variance, 0) / bottoms[is_clear] ** 2
    spread = (usual**2 + shown.sum() / max(len(shown), 1)) * sure[is_clear]
    ratios = np.full(len(tops), usual)
    ratios[is_clear] += gaps / bottoms[is_clear] * spread / (spread + variance + 1e-300)
    return ratios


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
