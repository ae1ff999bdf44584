"""Joins batches on their way to shards, where a piece costs as much as thousands of its rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Keys
from hushsketch.ingest.batch import Parsed
from hushsketch.support.grouping import groups

_MOST_BYTES, _MOST_BATCHES = 64 << 20, 256


class Backlog:
    """Yields each shard with its rows. A unit's rows always get the same shard."""

    def __init__(self, shards: int) -> None:
        self._shards, self._bytes = shards, 0
        self._batches: list[Parsed] = []

    def add(self, parsed: Parsed) -> Iterator[tuple[int, Parsed]]:
        self._batches.append(parsed)
        self._bytes += size_of(parsed)
        is_full = self._bytes > _MOST_BYTES or len(self._batches) > _MOST_BATCHES
        return self.drain() if is_full else iter(())

    def drain(self) -> Iterator[tuple[int, Parsed]]:
        if not self._batches:
            return
        parsed, self._batches, self._bytes = Parsed.concatenate(self._batches), [], 0
        assert parsed.units is not None
        for shard, rows in groups(shards_of(parsed.units, self._shards)):
            yield shard, parsed[rows]


def shards_of(units: NDArray[np.uint64], shards: int) -> NDArray[np.int64]:
    return (units[:, 1] % shards).astype(np.int64)


def size_of(parsed: Parsed) -> int:
    columns = [column for events in parsed.events.values() for column in events.columns.values()]
    return parsed.times.nbytes + sum(
        column.data.nbytes + 2 * column.starts.nbytes if isinstance(column, Keys) else column.nbytes
        for column in columns
    )
