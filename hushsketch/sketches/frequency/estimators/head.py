"""The high level sets: totals that stand out among the CountSketch's counters.

Noise and collisions distort the counters' excess curve. Folding a row in half doubles both, so
the change that folding makes measures their bias and their spread, with no model of the stream.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.sketches.frequency.estimators.profile import Floats

Numbers = NDArray[Any]  # integers as published, or floats that were worked out from them

_FOLDS = 48
# Only this share of the counters is read; under it, keys are too crowded to tell apart.
_VISIBLE = 1 / 16
# Bias grows at least as the square root of the load: doubling adds 0.41 of it or more.
BIAS_PER_SHIFT = 2.5


class Tail:
    """The magnitudes above a floor."""

    def __init__(self, magnitudes: Numbers, floor: float) -> None:
        # Where chance picks the elements, `compress` is several times quicker than indexing.
        is_above = magnitudes > magnitudes.dtype.type(floor)
        self.rising = magnitudes.compress(is_above).astype(np.float64)
        self.rising.sort()
        self._top_sums = np.zeros(len(self.rising) + 1)
        self.rising[::-1].cumsum(out=self._top_sums[1:])

    def excess(self, thresholds: Floats, clearance: float = 0) -> Floats:
        above = len(self.rising) - self.rising.searchsorted(thresholds + clearance, "right")
        return self._top_sums[above] - above * thresholds


class Head:
    def __init__(self, counters: Numbers) -> None:
        counters = _foldable(counters)
        magnitudes = np.abs(counters)
        self.floor = quantile(magnitudes, 1 - _VISIBLE)
        self.blur = max(self.floor / 2, 0.25)  # about one standard deviation of a counter
        self._rows = [Tail(row, self.floor) for row in magnitudes]
        self._folds = [Tail(np.abs(each), self.floor) for each in _folds(counters)]
        self.ceiling = max(row.rising.max(initial=self.floor) for row in self._rows) + 8 * self.blur

    def thresholds(self) -> Floats:
        """Points that follow the curve closely: at each counter, and round the largest."""
        around = self.blur * np.arange(-8, 8, 0.5)
        rows = [row.rising for row in self._rows]
        near_top = [(row[-12:, None] + around).ravel() for row in rows]
        points = np.concatenate([rows[0], *(row[-100:] for row in rows), *near_top])
        return points[points >= self.floor]

    def measure(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The excess in each row, and the shift that each fold gives it, by threshold."""
        rows = np.array([row.excess(thresholds) for row in self._rows])
        folds = np.array([fold.excess(thresholds) for fold in self._folds])
        return rows, folds - rows[np.arange(_FOLDS) % len(rows)]

    def centre(self, thresholds: Floats, sure: float) -> Floats:
        """Medians, because a collision of two heavy keys is rare and large.

        Some key surely reaches `sure`. Only collisions explain the counters far above that.
        """
        rows, shifts = self.measure(thresholds)
        # Folding overstates the tail of the noise, which can't explain counters far above it.
        clear = [row.excess(thresholds, 3 * self.blur) for row in self._rows]
        corrected = np.median(rows, axis=0) - np.median(shifts, axis=0)
        heights = np.maximum(corrected, np.median(clear, axis=0))
        heights[thresholds > min(1.1 * sure + 6 * self.blur, 1.5 * sure)] = 0
        heights[-1] = 0
        return heights

    def bounds(self, thresholds: Floats, deviations: float) -> tuple[Floats, Floats]:
        """Wide enough to hold every row, in case the others met collisions that no fold did."""
        rows, shifts = self.measure(thresholds)
        averages = np.array([rows.mean(axis=0), np.median(rows, axis=0)])
        margin = deviations * standard_error(rows, shifts)
        bias = BIAS_PER_SHIFT * shifts.mean(axis=0)
        low = np.minimum(averages.min(axis=0) - margin, rows.min(axis=0)) - np.maximum(bias, 0)
        # A counter that noise pulled under a threshold hides its own spread.
        margin = np.maximum(margin, np.interp(thresholds - 2 * self.blur, thresholds, margin))
        high = np.maximum(averages.max(axis=0) + margin, rows.max(axis=0)) - np.minimum(bias, 0)
        return np.maximum(low, 0), high


def quantile(values: Numbers, share: float) -> float:
    """As `np.quantile`, which takes several times as long."""
    part, below = math.modf(share * (values.size - 1))
    wide = values.astype(np.promote_types(values.dtype, np.int32)).ravel()  # int16 is slower
    wide.partition(int(below))
    low, high = float(wide[int(below)]), float(wide[int(below) + (part > 0) :].min())
    return low + part * (high - low)


def _foldable(counters: Numbers) -> Numbers:
    """In a narrow type that holds the sum of any two, since that is several times quicker."""
    largest = max(float(counters.max()), -float(counters.min()))
    if counters.dtype.kind == "f" or largest >= 2**30:
        return counters.astype(np.float64)
    return counters.astype(np.int16 if largest < 2**14 else np.int32)


def _folds(counters: Numbers) -> Iterator[Numbers]:
    """The rows in turn. A row's second half is added to its first, turned further each time."""
    half = counters.shape[1] // 2
    twice = np.tile(counters[:, half : 2 * half], 2)
    for fold in range(_FOLDS):
        row, start = fold % len(counters), half - fold % max(half, 1)
        folded = counters[row, :half] + twice[row, start : start + half]
        yield np.concatenate([folded, counters[row, 2 * half :]])


def standard_error(rows: Floats, shifts: Floats) -> Floats:
    """The standard deviation of an average of the rows.

    It is taken a fifth larger: collisions have heavy tails, which a few folds tend to miss.
    """
    return 1.2 * shifts.std(axis=0, ddof=1) / np.sqrt(len(rows))
