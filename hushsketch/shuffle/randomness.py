"""A client's random choices. Every bit is read from the operating system as it is needed.

The paper below is cited second-hand.
"""

import math
import os

import numpy as np
from numpy.typing import NDArray

_WORD = 1 << 32
_LANES = 1 << 16


def uniform_below(bound: int, count: int) -> NDArray[np.int64]:
    """Exactly uniform: a word past the last whole multiple of `bound` is drawn again."""
    words = _words(count)
    limit = _WORD - _WORD % bound
    while (again := np.flatnonzero(words >= limit)).size:
        words[again] = _words(again.size)
    return words % bound


def coins(chances: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Exact for chances that are multiples of 2^-32; any other is rounded up to one."""
    return _words(chances.size).reshape(chances.shape) < chances * float(_WORD)


def poisson(mean: float) -> int:
    """One exact Poisson draw. `mean` is rounded up to a multiple of 2^-32."""
    whole = math.floor(mean)
    total = sum(_unit_poissons(min(_LANES, whole - done)) for done in range(0, whole, _LANES))
    # Keeping each of Poisson(1) points with chance p leaves Poisson(p).
    return total + int(coins(np.full(_unit_poissons(1), mean - whole)).sum())


def _unit_poissons(count: int) -> int:
    """The sum of `count` Poisson(1) draws, from uniform integers alone.

    Each counts the fixed points of a growing random permutation until that count is final
    (Duchon and Duvignau, "Preserving the Number of Cycles of Length k in a Growing Uniform
    Permutation", 2016).
    """
    total, size = count, 2
    stops = np.zeros(count, np.int64)
    while stops.size:
        draws = uniform_below(size, stops.size) + 1
        going = draws > stops
        stops, gained = stops[going], draws[going] == size
        total += 2 * int(gained.sum()) - gained.size
        stops[~gained] = size
        size += 1
    return total


def _words(count: int) -> NDArray[np.int64]:
    return np.frombuffer(os.urandom(4 * count), np.uint32).astype(np.int64)
