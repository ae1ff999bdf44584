"""Chooses the limits for totals by key, from noisy values alone. Privacy rests on none of this."""

import math

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.limit_statistics import KEPT_SIZES, KEY_SIZES, LENGTHS, LOST_SIZES, WHOLE
from hushsketch.core.released import Noisy
from hushsketch.privacy.bounding.keyed import Keying
from hushsketch.privacy.bounding.limits import Choice, Limit

SHARES = {LENGTHS: 0.03, KEPT_SIZES: 0.02, LOST_SIZES: 0.05, KEY_SIZES: 0.01}  # of a part's budget

# Standard deviations at which a class is taken to hold units. Laplace noise has long tails.
_CLEAR = {"gaussian": 2.8, "laplace": 5.5}


def choose_for_keys(
    lengths: Noisy, limit: Limit, keying: Keying, deviation: float, may_measure_twice: bool
) -> Choice:
    """`deviation` is the noise on a count of sensitivity 1, if it had all of the part's budget."""
    above = units_above(lengths)
    second = min(int(np.argmax(above <= 8 * deviation)), len(limit.values) - 1)
    first = min(int(np.argmax(above <= 100 * deviation)), limit.firsts - 1)
    return Choice(first, second if may_measure_twice and second > first else None)


def units_above(lengths: Noisy) -> NDArray[np.float64]:
    """The mass, in units, that each candidate doesn't hold whole, and last a zero."""
    least = _CLEAR[lengths.noises[0].distribution] * math.sqrt(lengths.variance)
    clear = np.flatnonzero(lengths.values > least)
    # The classes far past the last clear one hold more noise than units.
    counts = lengths.values / WHOLE * (np.arange(len(lengths.values)) < clear.max(initial=-3) + 3)
    return np.append(np.cumsum(counts[::-1])[::-1][1:], 0)
