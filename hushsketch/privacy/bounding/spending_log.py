"""What units have spent in one series of spans, found in time that follows a window's own units."""

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel
from hushsketch.core.tokens import Integers, joined
from hushsketch.privacy.bounding.unit_totals import UnitTotals
from hushsketch.support.delta_log import DeltaLog
from hushsketch.support.packing import narrowed
from hushsketch.support.store import Store

Hashes = NDArray[np.uint64]
Links = NDArray[np.int32]


class SpendingLog:
    """The store has all of it. Memory has a copy of each entry that has been read, with an index.

    It is never thinned: forgetting any would let that be spent again.
    """

    def __init__(self, store: Store, key: str) -> None:
        self._log = DeltaLog(store, key, _merged)
        self._indexed: list[_Indexed] = []

    def add(self, spent: UnitTotals) -> None:
        del self._indexed[self._log.append(spent.to_bytes()) :]

    def of(self, units: Hashes) -> list[UnitTotals]:
        """Every row that it has for these units, which are distinct."""
        unread = self._log.read(len(self._indexed))
        self._indexed += (_Indexed(UnitTotals.from_bytes(each)) for each in unread)
        return [each.among(units) for each in self._indexed]

    @property
    def bytes_in_memory(self) -> int:
        return sum(each.size for each in self._indexed)

    def unload(self) -> None:
        self._indexed.clear()

    def clear(self) -> None:
        self._log.clear()


class _Indexed:
    """Totals in their narrowest types, with the rows of each bucket of units linked in a chain."""

    def __init__(self, totals: UnitTotals) -> None:
        self._units, self._keys = totals.units, totals.keys
        self._tallies, self._amounts = narrowed(totals.tallies), narrowed(totals.amounts)
        self._key_numbers = narrowed(totals.key_numbers)
        self._edges = narrowed(np.append(0, np.cumsum(totals.lengths)))
        # Secret, so that no chosen units can crowd a bucket.
        self._factors = np.frombuffer(os.urandom(16), np.uint64) | np.uint64(1)
        self._heads = np.full(len(totals.units) + 1, -1, np.int32)
        self._links = np.empty(len(totals.units), np.int32)
        _link(self._units, self._factors, self._heads, self._links)
        arrays = (each for each in vars(self).values() if isinstance(each, np.ndarray))
        self.size = (
            sum(each.nbytes for each in arrays) + len(self._keys.data) + 16 * len(self._keys)
        )

    def among(self, units: Hashes) -> UnitTotals:
        rows = np.empty(len(self._units), np.int64)
        rows = rows[: _find(self._units, self._factors, self._heads, self._links, units, rows)]
        ends = self._edges[rows + 1].astype(np.int64)
        lengths = ends - self._edges[rows]
        pairs = np.repeat(ends - np.cumsum(lengths), lengths)
        pairs += np.arange(len(pairs))
        used, key_numbers = np.unique(self._key_numbers[pairs], return_inverse=True)
        return UnitTotals(
            self._units.take(rows, axis=0),
            self._tallies.take(rows, axis=0).astype(np.int64),
            lengths,
            key_numbers,
            self._amounts.take(pairs, axis=0).astype(np.int64),
            joined(self._keys[used]),
        )


def _merged(parts: Iterable[bytes]) -> bytes:
    return UnitTotals.summed([*map(UnitTotals.from_bytes, parts)]).to_bytes()


@helper
def _bucket(units: Hashes, row: int, factors: Hashes, buckets: int) -> np.uint64:
    mixed = units[row, 0] * factors[0] + units[row, 1] * factors[1]
    return (mixed >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)


@kernel
def _link(units: Hashes, factors: Hashes, heads: Links, links: Links) -> None:
    for row in range(len(units)):
        bucket = _bucket(units, row, factors, len(heads))
        links[row], heads[bucket] = heads[bucket], row


@kernel
def _find(
    units: Hashes, factors: Hashes, heads: Links, links: Links, wanted: Hashes, rows: Integers
) -> int:
    found = 0
    for at in range(len(wanted)):
        row = heads[_bucket(wanted, at, factors, len(heads))]
        while row >= 0:
            if units[row, 0] == wanted[at, 0] and units[row, 1] == wanted[at, 1]:
                rows[found] = row
                found += 1
            row = links[row]
    return found
