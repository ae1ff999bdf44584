"""Turns what each candidate limit gives units into what it adds to the candidate before."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import kernel
from hushsketch.core.events import Events
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.sizes import Floats
from hushsketch.privacy.bounding.unit_totals import UnitTotals

_COLUMNS = ("amount", "sampled", "sampled_amount", "unsampled")  # see KeyedSketch


class Layering:
    """By pair, `amounts` gives the signs, and `wanted` the magnitudes under no limit.

    Attributes:
        magnitudes: By pair, under the latest candidate.
        kept: Likewise each unit's sum of gains, and of losses.
    """

    def __init__(
        self,
        totals: UnitTotals,
        amounts: Integers,
        wanted: Integers,
        sampled: NDArray[np.bool_],
        counted: list[UnitTotals] | None,
        candidates: int,
    ) -> None:
        self._totals, self._wanted, self._sampled, self._place = totals, wanted, sampled, 0
        self._is_loss, self._edges = amounts < 0, np.append(0, np.cumsum(totals.lengths))
        self.magnitudes = np.zeros(len(wanted), np.int64)
        self.kept = np.zeros((len(totals.units), 2), np.int64)
        self._raised = np.empty((2, len(wanted)), np.int64)  # pairs, and by how much
        self._before = None if counted is None else totals.amounts_in(counted, candidates)
        self._beyond = None if self._before is None else np.zeros_like(self._before)

    def next(
        self, units: Integers, factors: Floats, ceilings: Integers | None, once: dict[str, Integers]
    ) -> Events | None:
        """Gives these units these parts of what they want, and no pair more than its ceiling.

        The others stay as they were. `once` has more columns, by pair.
        """
        totals, place, self._place = self._totals, self._place, self._place + 1
        most = self._wanted if ceilings is None else ceilings
        by_pair = self._wanted, most, self._is_loss, self.magnitudes
        count = _scale(units, factors, self._edges, *by_pair, self.kept, *self._raised)
        pairs, more = self._raised[:, :count]
        if self._before is not None and self._beyond is not None:
            self._beyond[:, place] = np.maximum(self.magnitudes - self._before[:, place], 0)
            more = self._beyond[:, place] - (self._beyond[:, place - 1] if place else 0)
            more = more[pairs := np.flatnonzero(more)]
        if place and not len(pairs):
            return None
        sums = np.zeros((len(_COLUMNS), len(totals.keys)), np.int64)
        _add_by_key(totals.key_numbers, self._is_loss, self._sampled, pairs, more, sums)
        columns = {"naming": np.zeros_like(sums[0]), **dict(zip(_COLUMNS, sums, strict=True))}
        if place:
            return Events({"key": totals.keys, **columns})[np.flatnonzero(sums.any(axis=0))]
        columns["sampled"] = totals.by_key(self._sampled)  # even by a unit that gives it nothing
        columns |= {name: totals.by_key(values) for name, values in once.items()}
        return Events({"key": totals.keys, **columns})

    def counted(self) -> UnitTotals | None:
        return None if self._beyond is None else replace(self._totals, amounts=self._beyond)


@kernel
def _scale(
    units: Integers,
    factors: Floats,
    edges: Integers,
    wanted: Integers,
    ceilings: Integers,
    is_loss: NDArray[np.bool_],
    magnitudes: Integers,
    kept: Integers,
    pairs: Integers,
    more: Integers,
) -> int:
    """Sets `magnitudes` and `kept`. Lists the pairs that changed, and returns their number."""
    count = 0
    for at in range(len(units)):
        unit, total, losses = units[at], 0, 0
        for pair in range(np.uintp(edges[unit]), np.uintp(edges[unit + 1])):
            magnitude = min(int(wanted[pair] * factors[at]), ceilings[pair])
            pairs[np.uintp(count)], more[np.uintp(count)] = pair, magnitude - magnitudes[pair]
            count += magnitude != magnitudes[pair]
            magnitudes[pair] = magnitude
            total, losses = total + magnitude, losses + magnitude * is_loss[pair]
        kept[unit, 0], kept[unit, 1] = total - losses, losses
    return count


@kernel
def _add_by_key(
    keys: Integers,
    is_loss: NDArray[np.bool_],
    sampled: NDArray[np.bool_],
    pairs: Integers,
    more: Integers,
    sums: Integers,
) -> None:
    """A unit adds less than 2^29 to each, so none overflows."""
    for at in range(len(pairs)):
        pair = np.uintp(pairs[at])
        key, amount = np.uintp(keys[pair]), more[at] * (1 - 2 * is_loss[pair])
        sums[0, key] += amount
        sums[1, key] += sampled[pair]
        sums[2, key] += amount * sampled[pair]
        sums[3, key] += abs(amount) * (not sampled[pair])
