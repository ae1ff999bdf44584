"""The totals of named keys, from the CountSketch."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy

Floats = NDArray[np.float64]
Hash = tuple[int, int]


def columns_of(
    hashes: NDArray[np.uint64], rows: int, width: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Each key's column in each row, as `add_to_counters` finds it, and the word it comes from."""
    words = hashes[:, 1] + np.arange(rows, dtype=np.uint64)[:, None] * hashes[:, 0]
    return ((words >> 32) * width >> 32).astype(np.int64), words


class Counts:
    """A key's error is what other keys and noise put into its counters.

    Each column of the table is a fresh draw of just that, so the table measures its own error,
    whatever the stream and however many windows were added up.
    """

    def __init__(self, counters: Floats, pull: float = 2) -> None:
        """A row is pulled to within this many typical counters of the median."""
        self._counters, self._pull = counters, pull

    def of(self, hashes: Sequence[Hash]) -> Floats:
        pairs = np.array(hashes, np.uint64).reshape(-1, 2)
        columns, words = columns_of(pairs, *self._counters.shape)
        signs = np.where(words >> 31 & 1, -1, 1)
        return self._combine(signs * np.take_along_axis(self._counters, columns, axis=1))

    def margin(self, confidence: float) -> float:
        """Aims at half the allowed misses, since the columns are only a sample of the errors."""
        errors = self._errors
        rank = len(errors) * (1 + confidence) / 2 + 10
        if rank < len(errors):
            return float(errors[int(rank)])
        return float(2 * np.abs(self._counters).max())

    def deviation(self, like: Noisy) -> float:
        """Of a key's error, if that is distributed as this statistic's noise is."""
        return self.margin(0.9) / deviations(0.05, like)

    @cached_property
    def _errors(self) -> Floats:
        return np.sort(np.abs(self._combine(self._counters)))

    @cached_property
    def _reach(self) -> float:
        return self._pull * float(np.median(np.abs(self._counters)))

    def _combine(self, readings: Floats) -> Floats:
        """The mean averages noise away, once rows hit by a heavy key are pulled to the median."""
        middle = np.median(readings, axis=0)
        return middle + np.clip(readings - middle, -self._reach, self._reach).mean(axis=0)
