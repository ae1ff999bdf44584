"""A vector's squared length F, and two vectors' inner product I and cosine, from their counters.

With noise of variance v on each of w counters, a row's sum of squares less w v has the mean F. Its
variance is at most w v (2 v + 1) + 4 v F + 2 F^2 / w, and 3 w v^2 more under Laplace noise.

If the noises on w counters have the variances u and v and the covariance c, a row's product less
w c has the mean I (Alon, Gibbons, Matias and Szegedy 1999). With F and G the squared lengths, its
variance is at most w (u v + c^2) + v F + u G + 2 c I + (F G + I^2) / w, and 3 w c^2 more under
Laplace noise.

The paper is cited second-hand.
"""

import math

import numpy as np

from hushsketch.core.comparing import exact_variance, weighted_difference
from hushsketch.core.intervals import deviations, is_laplace
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.estimators.profile import Floats


def squared_length(counters: Noisy, miss: float) -> tuple[float, float, float]:
    """A value and its bounds."""
    variance, (rows, width) = exact_variance(counters), counters.values.shape
    sums = (counters.values.astype(np.float64) ** 2).sum(axis=1) - width * variance
    fourth = 5 if is_laplace(counters) else 2
    size, reach = max(float(np.median(sums) + sums.mean()) / 2, 0), deviations(miss, counters)
    spread = width * variance * (fourth * variance + 1) + 4 * variance * size + 2 * size**2 / width
    margin = reach * math.sqrt(spread / rows) + reach**2 * variance
    value, low, high = _over_rows(sums, margin)
    if variance < 1:  # such noise is mostly 0, and far from normal
        low, high = low - width * counters.variance, high + width * counters.variance
    return max(value, 0), max(low, 0), max(high, margin)


def _over_rows(sums: Floats, margin: float) -> tuple[float, float, float]:
    """A collision of two heavy keys is rare and large. So a row can pull the value only so far
    from the median, and the bounds hold every row."""
    middle = float(np.median(sums))
    value = middle + float(np.clip(sums - middle, -margin, margin).mean())
    return value, min(value - margin, sums.min()), max(value + margin, sums.max())


def inner_product(a: Noisy, b: Noisy, shared: float, miss: float) -> tuple[float, float, float]:
    """A value and its bounds."""
    (rows, width), u, v = a.values.shape, a.variance, b.variance
    sums = (a.values.astype(np.float64) * b.values).sum(axis=1) - width * shared
    value = float(np.median(sums))
    f, g = (squared_length(side, miss)[2] for side in (a, b))
    fourth = 4 if is_laplace(a) else 1
    spread = width * (u * v + fourth * shared**2) + v * f + u * g + 2 * abs(shared * value)
    spread += (f * g + value**2) / width
    margin = deviations(miss, a, b) * math.sqrt(spread / rows)
    if min(u, v) < 1:  # such noise is mostly 0, and far from normal
        margin += width * abs(shared)
    return _over_rows(sums, margin)


def cosine(a: Noisy, b: Noisy, shared: float, miss: float) -> tuple[float, float, float]:
    """Through the distance between the two directions, whose error vanishes as they meet.

    Scaled to lengths x and y near 1, vectors at distance d have the cosine
    1 - (d^2 - (x - y)^2) / (2 x y). A vector that may be zero has any cosine.
    """
    first, second = (np.sqrt(squared_length(side, miss / 3)) for side in (a, b))
    product = inner_product(a, b, shared, miss)[0]
    if not (first[1] and second[1]):
        return product / math.sqrt(_seen(a) * _seen(b)), -1, 1
    sign = math.copysign(1, product)  # opposite vectors meet too, once one is turned round
    # Counted in the longer vector's steps, so that the noise is not taken for a small one.
    longer = max(first[0], second[0])
    gap = weighted_difference(a, b, shared, (longer / first[0], sign * longer / second[0]))
    value, least, most = np.array(squared_length(gap, miss / 3)) / longer**2
    (_, x_low, x_high), (_, y_low, y_high) = first / first[0], second / second[0]
    uneven = max(x_high - y_low, y_high - x_low) ** 2
    low = 1 - most / (2 * x_low * y_low)
    high = 1 - max(least - uneven, 0) / (2 * x_high * y_high)
    return (1 - value / 2, low, high) if sign > 0 else (value / 2 - 1, -high, -low)


def _seen(counters: Noisy) -> float:
    """A row's sum of squares, with its noise."""
    return max(float(np.square(counters.values, dtype=np.float64).sum()) / len(counters.values), 1)
