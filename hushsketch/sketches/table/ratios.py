"""One measure over another, row by row.

The interval is Fieller's, with each end built from the ends that face it (Donner and Zou 2012).
The two measures' noise is independent. A heavy unit usually loses of both, and those errors cancel
in a ratio, so taking them for independent too errs on the wide side.

The paper is cited second-hand.
"""

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations, ratio_bounds
from hushsketch.sketches.table.estimates import Floats, steadied_ratios


def ratio_of(top: Estimate, bottom: Estimate, least: float) -> Estimate:
    """No ratio is under `least`. Where `bottom` may be 0, the interval is open."""
    sign, reach = np.where(bottom.value < 0, -1, 1), deviations(1 - top.confidence)
    (a, a_under, a_over), (b, b_under, b_over) = (_margins(each, sign) for each in (top, bottom))
    with np.errstate(invalid="ignore", over="ignore"):
        low = _low_end(a, a_under, b, b_under, b_over)
        high = -_low_end(-a, a_over, b, b_under, b_over)
    a_noise, b_noise = ((e.bounded.high - e.bounded.value) / reach for e in (top, bottom))
    plain = np.divide(a, b, out=np.full(len(a), np.nan), where=b > 0)
    value = steadied_ratios(a, b, b_noise, lambda usual: np.hypot(a_noise, usual * b_noise), plain)
    low = np.maximum(low, least)
    high = np.maximum(high, low)
    bounded = top._bounded and ratio_of(top.bounded, bottom.bounded, least)
    kept = min((each.kept for each in (top, bottom) if each.kept is not None), default=None)
    return Estimate(value.clip(low, high), low, high, top.confidence, top.labels, kept, bounded)


def _margins(column: Estimate, sign: Floats) -> tuple[Floats, Floats, Floats]:
    """Of the column times the sign: its values, and how far its ends lie under and over those."""
    under, over = column.value - column.low, column.high - column.value
    return sign * column.value, np.where(sign > 0, under, over), np.where(sign > 0, over, under)


def _low_end(a: Floats, a_under: Floats, b: Floats, b_under: Floats, b_over: Floats) -> Floats:
    """The least r with a - r b within its margin of zero, for a `b` that isn't negative."""
    constant = a**2 - a_under**2
    # For r above 0 it is the high end of b that matters. This form of the root holds for any.
    root = np.sqrt(np.maximum((a * b) ** 2 - (b**2 - b_over**2) * constant, 0))
    positive = constant / np.maximum(a * b + root, 1e-300)
    negative = ratio_bounds(b**2 - b_under**2, a * b, constant, b > b_under, -np.inf)[0]
    low = np.where((a > a_under) & (b >= b_under), positive, negative)
    return np.nan_to_num(low, nan=-np.inf, neginf=-np.inf)
