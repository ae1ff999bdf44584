"""Fair samples within each unit, which depend on nothing but that unit's own events.

Priorities are public hashes of the unit, its period and the key or event. Privacy doesn't rest on
them: whatever they are, a unit keeps at most its quota.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.unit_totals import UnitTotals

_ODD = 0x9E3779B97F4A7C15
_NONE = 1 << 31  # above every priority
_SPAN = 1 << 32


class Lottery:
    """Chooses each unit's entries of least priority. Entries that tie go or stay together."""

    def __init__(self, owners: Integers, priorities: Integers, units: int) -> None:
        self._owners, self._priorities = owners, priorities
        self._lengths = np.bincount(owners, minlength=units)

    @classmethod
    def of_keys(cls, totals: UnitTotals) -> "Lottery":
        """An entry is one of a unit's keys."""
        priorities = (_mixed(totals.seeds) >> np.uint64(33)).astype(np.int64)
        return cls(totals.owners, priorities, len(totals.units))

    def at_most(self, quotas: Integers | int) -> NDArray[np.bool_]:
        if not np.any(quotas):
            return np.zeros(len(self._owners), bool)
        return self._priorities < self._priority_at(quotas)

    def at_least(self, quota: int) -> NDArray[np.bool_]:
        """Or all that a unit has. An entry that this leaves out is left out of any superset."""
        return self._priorities <= self._priority_at(quota - 1)

    def _priority_at(self, ranks: Integers | int) -> Integers | int:
        """For each entry, its unit's priority of that rank, counting from 0."""
        if not (reached := ranks < self._lengths).any():
            return _NONE
        places = (np.cumsum(self._lengths) - self._lengths + ranks)[reached]
        found = np.full(len(self._lengths), _NONE)
        found[reached] = self._rising[places] % _SPAN
        return found[self._owners]

    @cached_property
    def _rising(self) -> Integers:
        return np.sort(self._owners * _SPAN + self._priorities)


def thinned(totals: UnitTotals, keys: int) -> UnitTotals:
    """Bounds a unit's state. The totals that stay are whole, however often this is done."""
    if totals.lengths.max(initial=0) <= keys:
        return totals
    return totals.with_pairs(Lottery.of_keys(totals).at_least(keys))


def event_lottery(totals: UnitTotals, counts: Integers, most: int) -> tuple[Integers, Lottery]:
    """An entry is an event, where `counts` says how many equal events each pair stands for.

    Returns each entry's pair too. Only the `most` luckiest events of a pair are entered.
    """
    copies = np.minimum(counts, most + 1)
    pairs = np.repeat(np.arange(len(counts)), copies)
    waits = np.empty(len(pairs), np.float32)
    _draw_waits(totals.seeds, np.ascontiguousarray(counts), copies, waits)
    # Positive floats are ordered as their bits are.
    priorities = waits.view(np.int32).astype(np.int64)
    return pairs, Lottery(totals.owners[pairs], priorities, len(totals.units))


def dither(totals: UnitTotals) -> NDArray[np.float64]:
    """By pair, a number in [0, 1), to add before rounding down. Priorities use other bits."""
    return _fractions(totals.seeds)


def unit_dither(totals: UnitTotals) -> NDArray[np.float64]:
    """Likewise by unit."""
    return _fractions(totals.units[:, 0].copy())


def _fractions(seeds: NDArray[np.uint64]) -> NDArray[np.float64]:
    return (_mixed(seeds) & np.uint64(0xFFFFFF)) / 2.0**24


@helper
def _mixed(word: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@kernel
def _draw_waits(
    seeds: NDArray[np.uint64], counts: Integers, copies: Integers, waits: NDArray[np.float32]
) -> None:
    """The least of n exponential draws, in order: the gap before the i-th has rate n - i."""
    filled = 0
    for pair in range(len(seeds)):
        wait = 0.0
        for copy in range(copies[pair]):
            word = _mixed(seeds[pair] + np.uint64(copy + 1) * np.uint64(_ODD))
            uniform = (float(word >> np.uint64(12)) + 0.5) / 2.0**52
            wait -= math.log(uniform) / (counts[pair] - copy)
            waits[filled] = wait
            filled += 1
