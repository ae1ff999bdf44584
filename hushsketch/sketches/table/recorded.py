"""One measure's answers about the data as recorded. Each has values, lows and highs.

`core/recorded.py` corrects totals. A mean or a quantile is where a weighted sum of a row's cells
crosses zero, so that sum is corrected, and then what no limit holds is allowed to lie anywhere.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.limit_statistics import PERIODS
from hushsketch.core.recorded import Correction, Measured
from hushsketch.sketches.table import estimates
from hushsketch.sketches.table.bounded import BoundedMeasure
from hushsketch.sketches.table.estimates import Floats
from hushsketch.sketches.table.own_limits import by_own_limits

# With few rows a limit is high, and may keep some of what the few largest units add beyond the
# size of the next. This is about how much, in deviations of the noise, which grows with it too.
_EXEMPT = 1.25


class RecordedMeasure:
    def __init__(self, first: BoundedMeasure, loss: Loss) -> None:
        released, layout = first.released, first.layout
        self._first, self._second = first, first.under_second()
        self._counts_once = layout.counts_once and PERIODS in released.facts
        # Under `max_events` the histograms are of events, which are at most as large as the bounds.
        largest = max(map(abs, layout.bounds or [1])) if layout.kind == "sum" else 1
        self.step = layout.step if layout.limited else largest
        if layout.limited and released.blueprint.params["keys"] and not self._counts_once:
            values, deviation = (each / layout.step for each in first.totals)
            loss = loss.knowing_kept(values.sum(), float(np.linalg.norm(deviation)))
        self.loss, both = loss, (first.totals, self._second.totals if self._second else None)
        self._correction = Correction(loss, *both, self.step, layout.is_signed)

    def totals(self, miss: float) -> Floats:
        correction = self._correction
        ends = correction.totals(correction.first, correction.second, miss, each=True)
        if (layout := self._first.layout).limited and layout.is_total and layout.kind != "units":
            sizes = np.abs(correction.first.values)
            ends[1] -= _EXEMPT * correction.first.deviation * sizes / (sizes.sum() or 1)
            ends[1] = ends[1] if layout.is_signed else np.maximum(ends[1], 0)
        if np.any(allowance := self._first.selection_allowance(miss)):
            ends[1] = np.maximum(ends[1] - allowance * self._ratio, 0)
        return by_own_limits(ends, self._first.released, self._first.layout, miss)

    def ratios(self, q: float, miss: float, unnamed: Any) -> Floats:
        """Of a mean or a quantile. `unnamed` is what each row may lack, for each event it has."""
        first = self._first
        if first.layout.bins:
            return first.from_places(self._quantiles(q, miss, self._sizes(miss, unnamed)[1]))
        return first.from_places(self.means(miss, unnamed))

    def unmeasured(self, miss: float) -> Floats:
        """How much of each row no limit holds, that may lie anywhere."""
        return self._correction.unmeasured(miss)

    def unnamed(self, named: Floats, miss: float) -> Floats:
        """The total of the keys that have no row, given the ends of those that have."""
        first, reach, (values, noise) = self._first, self.loss.reach(miss), self._first.totals
        kept, lost = (each(miss) * self.step for each in (self.loss.kept, self.loss.lost))
        vague = np.linalg.norm(kept[:, 2] - kept[:, 1]) / (2 * reach)
        left = kept[0, 0] - kept[1, 0] - values.sum()
        # Rows near the threshold were named for their luck, which is missing from what is left.
        luck = np.minimum(first.selection_allowance(0.05), noise).sum() * self._ratio
        own = Measured(np.array([left]), math.hypot(vague, np.linalg.norm(noise)))
        alone = Correction(self.loss, own, None, self.step, first.layout.is_signed)
        _, low, high = alone.totals(own, None, miss)[:, 0]
        low = 0 if self._counts_once else low  # the histograms count a unit in each period
        value = (kept + lost)[:, 0] @ [1, -1] - named[0].sum()
        if not first.layout.is_signed and self.loss.is_seen:  # the named rows have some of the loss
            high = max(min(high, kept[0, 2] + lost[0, 2] - named[1].sum()), low)
        return np.array([np.clip(value, low, high), low, high + luck])

    @cached_property
    def _ratio(self) -> float:
        return float(self.loss.ratio(0.05)[0])

    def _sizes(self, miss: float, unnamed: Any) -> tuple[Floats, Floats]:
        """Of each row, and of the part of it that may lie anywhere."""
        whole = np.maximum(self.totals(miss)[0], 1e-9)
        return whole, np.minimum(self.unmeasured(miss) + whole * unnamed, 1e300)

    def means(self, miss: float, unnamed: Any, values: Floats = estimates.ENDS) -> Floats:
        """Of a function from 0 to 1, which the cells add up to under these weights."""
        first, reach, (whole, unknown) = (
            self._first,
            self.loss.reach(miss),
            self._sizes(miss, unnamed),
        )
        unknown, ones = unknown / (whole + unknown), np.ones(first.layout.cells)
        place, low, high = estimates.averages(first.cells, first.deviation, reach, values, ones)
        if self._second:
            weights = values - place[:, None]
            length = np.linalg.norm(weights, axis=1)
            one, two = (
                Measured((each.cells * weights).sum(axis=1), each.deviation * length)
                for each in (first, self._second)
            )
            sizes = np.maximum(*first.totals) * np.sqrt(place * (1 - place) + 1e-4)
            shift, least, most = self._correction.contrasts(one, two, sizes, miss) / whole
            # Noise on a row's size matters too, and the first's own interval tells how much.
            plain = reach * one.deviation / np.maximum(*first.totals)
            under, over = (np.maximum(each / plain, 1) for each in (place - low, high - place))
            is_empty = first.is_empty(miss)
            place = (place + np.where(is_empty, 0, shift)).clip(0, 1)
            low = np.where(is_empty, 0, place - under * (shift - least)).clip(0, 1)
            high = np.where(is_empty, 1, place + over * (most - shift)).clip(0, 1)
        return np.array([place, low * (1 - unknown), high + (1 - high) * unknown])

    def _quantiles(self, q: float, miss: float, unknown: Floats) -> Floats:
        """`unknown` is how many of each row's events may lie anywhere."""
        first, is_empty = self._first, self._first.is_empty(miss)
        rows, ends = np.flatnonzero(~is_empty), np.zeros((3, *first.below.shape))
        one, *two = (
            estimates.rank_gaps(each.below[rows], each.deviation[rows], q)
            for each in filter(None, (first, self._second))
        )
        ends[0] = first.below - q * first.below[:, -1:]
        sizes = first.totals.values[rows, None] * math.sqrt(q * (1 - q) + 1e-4)
        ends[:, rows] = self._correction.contrasts(one, next(iter(two), None), sizes, miss)
        least, most = ends[1] - q * unknown[:, None], ends[2] + (1 - q) * unknown[:, None]
        return estimates.crossings(ends[0], least, most, is_empty)
