"""What units have spent in one series of spans, found in time that follows a window's own units."""

from collections.abc import Iterable

import numpy as np

from hushsketch.core.events import Keys
from hushsketch.core.tokens import Integers, joined
from hushsketch.privacy.bounding.unit_index import Hashes, UnitIndex
from hushsketch.privacy.bounding.unit_totals import UnitTotals
from hushsketch.support.delta_log import DeltaLog
from hushsketch.support.packing import narrowed
from hushsketch.support.store import Store


class SpendingLog:
    """The store has all of it. Memory has an indexed copy of the entries that it has room for.

    It is never thinned: forgetting any would let that be spent again.
    """

    def __init__(self, store: Store, key: str) -> None:
        self._log = DeltaLog(store, key, _merged)
        self._indexed: dict[int, _Indexed] = {}

    def add(self, spent: UnitTotals) -> None:
        changed = self._log.append(spent.to_bytes())
        self._indexed = {place: each for place, each in self._indexed.items() if place < changed}

    def of(self, units: Hashes, room: int) -> list[UnitTotals]:
        """Every row that it has for these distinct units. It may keep `room` more bytes."""
        rows = []
        for place in range(len(self._log)):
            if not (entry := self._indexed.get(place)):
                entry = _Indexed(UnitTotals.from_bytes(self._log.entry(place)))
                if entry.size <= room:
                    self._indexed[place], room = entry, room - entry.size
            rows.append(entry.among(units))
        return rows

    @property
    def bytes_in_memory(self) -> int:
        return sum(each.size for each in self._indexed.values())

    def clear(self) -> None:
        self._log.clear()


class _Indexed:
    """Totals in their narrowest types, which can be found by unit."""

    def __init__(self, totals: UnitTotals) -> None:
        self._index, self._key_bytes = UnitIndex(totals.units), totals.keys.data
        self._tallies = [narrowed(column.copy()) for column in totals.tallies.T]
        self._amounts, self._key_numbers = narrowed(totals.amounts), narrowed(totals.key_numbers)
        self._edges = narrowed(np.append(0, np.cumsum(totals.lengths)))
        self._key_edges = narrowed(np.append(0, totals.keys.ends))
        arrays = [each for each in vars(self).values() if isinstance(each, np.ndarray)]
        self.size = self._index.size + sum(each.nbytes for each in arrays + self._tallies)

    def among(self, units: Hashes) -> UnitTotals:
        """Each pair has a copy of its key, until they are `summed`."""
        rows = self._index.rows_of(units)
        starts, ends = _spans(self._edges, rows)
        lengths = ends - starts
        pairs = np.repeat(ends - np.cumsum(lengths), lengths)
        pairs += (numbers := np.arange(len(pairs)))
        keys = self._key_numbers[pairs].astype(np.int64)
        tallies = np.empty((len(rows), len(self._tallies)), np.int64)
        for place, column in enumerate(self._tallies):
            tallies[:, place] = column[rows]
        return UnitTotals(
            self._index.units.take(rows, axis=0),
            tallies,
            lengths,
            numbers,
            self._amounts.take(pairs, axis=0).astype(np.int64),
            joined(Keys(self._key_bytes, *_spans(self._key_edges, keys))),
        )


def _spans(edges: Integers, rows: Integers) -> tuple[Integers, Integers]:
    return edges[rows].astype(np.int64), edges[1:][rows].astype(np.int64)


def _merged(parts: Iterable[bytes]) -> bytes:
    return UnitTotals.summed([*map(UnitTotals.from_bytes, parts)]).to_bytes()
