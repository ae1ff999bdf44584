"""Chooses how many events to sample, from noisy values alone. Privacy rests on none of this.

A reader scales a sample up to the whole, so what a low limit leaves out is no error in itself. The
first limit has the least modelled error, which is relative to a typical answer. A second is
measured where it would narrow intervals that must allow for busy units unlike the rest.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.released import Noisy
from hushsketch.privacy.bounding.limits import Choice, Limit

_SECOND_SHARE = Fraction(1, 3)
_CLEAR = {"gaussian": 3.3, "laplace": 6.0}  # deviations at which a class is taken to hold units
_ABRUPT = 3  # times that: if the last clear class holds more, sizes end there, and have no tail
_THINNING = 0.55  # of a long tail, from one candidate to the next
_UNLIKE = 0.05  # how far the lost events usually are from the kept, relative to an answer
_ALIKE = 0.2  # the correlation between one unit's events
_SCALE_NOISE = 4  # on a sum over units, as that of one count times the size of the largest
_WORTH = 0.7  # a second measurement must narrow intervals to this


def choose_for_events(
    lengths: Noisy, limit: Limit, deviation: float, may_measure_twice: bool, fineness: float
) -> Choice:
    """`deviation` is the noise on a count of sensitivity 1, with all of the sketch's budget."""
    limits = np.array(limit.values, float)
    units = _units(lengths, 1 if limit.auto else 2)
    if not units.any():
        return Choice()
    sizes = np.append((np.append(0, limits[:-1]) + 1 + limits) / 2, 1.5 * limits[-1])
    kept = np.minimum(sizes, limits[:, None])  # by candidate and class
    whole, lost = units @ sizes, sizes - kept
    scale, missing = whole / (kept @ units), lost @ units / whole
    noise = fineness * deviation * limits * scale / whole

    # Of the first measurement alone, whose intervals reach to what the busiest units may add.
    lumps = lost**2 @ units / np.maximum(missing * whole, 1)
    room = np.minimum(2 * lumps / limits, fineness * (scale - 1)) / scale / 2
    widths = 2 * noise + room
    # Of a second, past which there are few units.
    second_widths = 2.2 * noise / math.sqrt(_SECOND_SHARE) + missing * (0.6 * fineness**0.5 + 1)
    second = int(second_widths.argmin())
    is_twice = may_measure_twice & (second_widths[second] < _WORTH * widths)
    is_twice &= np.arange(len(limits)) < second

    # Scaling up makes light units count for too much, and the scale is itself noisy.
    uneven = (sizes - scale[:, None] * kept) ** 2 @ units
    largest = _busy(units, sizes, deviation)
    errors = (
        noise**2 / np.where(is_twice, float(1 - _SECOND_SHARE), 1)
        + fineness * (_ALIKE * uneven / whole + scale - 1) / whole
        + (_UNLIKE * missing) ** 2
        + np.minimum(missing, _SCALE_NOISE * deviation * largest / whole) ** 2
    )
    first = int(errors[: limit.firsts].argmin())
    return Choice(first, second if is_twice[first] else None, _SECOND_SHARE)


def _units(lengths: Noisy, steps: int) -> NDArray[np.float64]:
    """By class, with a tail past the last clear one. A class is `steps` half-doublings wide."""
    counts, noise = lengths.values / WHOLE, math.sqrt(lengths.variance) / WHOLE
    least = _CLEAR[lengths.noises[0].distribution] * noise
    if not len(clear := np.flatnonzero(counts > least)):
        return np.zeros(len(counts))
    units, last = np.where(counts > noise, counts, 0), clear[-1]
    start = min(counts[last], least) * (counts[last] < _ABRUPT**steps * least)
    units[last + 1 :] = start * _THINNING ** (steps * np.arange(1, len(counts) - last))
    return np.where(units >= min(noise, 1), units, 0)


def _busy(units: NDArray[np.float64], sizes: NDArray[np.float64], deviation: float) -> float:
    """The size of the largest units that stand out of the noise."""
    above = np.cumsum(units[::-1])[::-1]
    return float(sizes[np.flatnonzero(above >= min(5 * deviation, above[0]))[-1]])
