"""Histograms of units by size, from which a reader tells what a bound kept and what it took.

core/limit_statistics.py defines them. A unit adds whole numbers that aren't negative, and that sum
to at most its mass. So its mass bounds what it adds in either norm, however large it is.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import kernel
from hushsketch.core.limit_statistics import KNOTS, WHOLE
from hushsketch.core.tokens import Integers

Floats = NDArray[np.float64]

_KNOTS = len(KNOTS)


def histogram(amounts: Floats | Integers, masses: Integers) -> Integers:
    """`amounts` has a row for each unit, and one column or two. Each column gets its own knots."""
    counts = np.zeros(amounts.shape[1] * _KNOTS, np.int64)
    _add_units(np.ascontiguousarray(amounts, np.float64), np.ascontiguousarray(masses), counts)
    return counts


@kernel
def _add_units(amounts: Floats, masses: Integers, counts: Integers) -> None:
    for unit in range(len(masses)):
        mass, first = masses[unit], max(amounts[unit, 0], 0.0)
        total = first + (max(amounts[unit, 1], 0.0) if amounts.shape[1] > 1 else 0.0)
        if not (total > 0 and mass > 0):
            continue
        size = min(total * WHOLE / mass, 2.0 ** (_KNOTS - 1))
        above = min(max(math.frexp(size)[1], 0), _KNOTS - 1)
        below = float(1 << above >> 1)  # under the first knot lies 0, which isn't counted
        upper = min(int(mass * (size - below) / ((1 << above) - below) + 0.5), mass)
        for knot, part in ((above, upper), (above - 1, mass - upper)):
            if knot >= 0:
                own = min(int(part * (first / total) + 0.5), part)
                counts[knot] += own
                if own < part:
                    counts[_KNOTS + knot] += part - own
