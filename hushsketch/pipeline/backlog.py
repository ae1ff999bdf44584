"""Joins batches on their way to shards, where a piece costs as much as thousands of its rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Keys
from hushsketch.ingest.batch import Parsed

_MOST_BYTES = 64 << 20
# Rows are sorted by shard while they are still in the processor's cache.
_UNSORTED_BYTES, _UNSORTED_BATCHES = 1 << 20, 256


class Backlog:
    """Yields each shard with its rows. A unit's rows always get the same shard."""

    def __init__(self, shards: int) -> None:
        self._pieces: list[list[Parsed]] = [[] for _ in range(shards)]
        self._unsorted: list[Parsed] = []
        self._bytes = self._unsorted_bytes = 0

    def add(self, parsed: Parsed) -> Iterator[tuple[int, Parsed]]:
        self._unsorted.append(parsed)
        self._unsorted_bytes += size_of(parsed)
        if self._unsorted_bytes > _UNSORTED_BYTES or len(self._unsorted) > _UNSORTED_BATCHES:
            self._sort()
        return self.drain() if self._bytes > _MOST_BYTES else iter(())

    def drain(self) -> Iterator[tuple[int, Parsed]]:
        self._sort()
        held, self._pieces, self._bytes = self._pieces, [[] for _ in self._pieces], 0
        for shard, pieces in enumerate(held):
            if pieces:
                yield shard, Parsed.concatenate(pieces)

    def _sort(self) -> None:
        if not self._unsorted:
            return
        parsed, self._unsorted, self._unsorted_bytes = Parsed.concatenate(self._unsorted), [], 0
        assert parsed.units is not None
        edges = [0, len(parsed)]
        if len(self._pieces) > 1:
            shards = shards_of(parsed.units, len(self._pieces))
            parsed = parsed[np.argsort(shards.astype(np.uint8), kind="stable")].compact()
            edges = [0, *np.bincount(shards).cumsum().tolist()]
        self._bytes += size_of(parsed)
        for pieces, (start, end) in zip(self._pieces, pairwise(edges), strict=False):
            if start < end:
                pieces.append(parsed[start:end])


def shards_of(units: NDArray[np.uint64], shards: int) -> NDArray[np.int64]:
    words = units[:, 1].copy()
    return (words - words // shards * shards).view(np.int64)  # several times quicker than `%`


def size_of(parsed: Parsed) -> int:
    columns = [column for events in parsed.events.values() for column in events.columns.values()]
    return 3 * parsed.times.nbytes + sum(  # a unit takes twice the room of a time
        column.data.nbytes + 2 * column.starts.nbytes if isinstance(column, Keys) else column.nbytes
        for column in columns
    )
