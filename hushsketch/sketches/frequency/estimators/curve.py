"""One estimate of the stream's sorted magnitudes, and the band that holds the true ones."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy, Released
from hushsketch.sketches.frequency.estimators.body import KNOTS, Body, Reading
from hushsketch.sketches.frequency.estimators.head import Head
from hushsketch.sketches.frequency.estimators.histogram import CounterHistogram
from hushsketch.sketches.frequency.estimators.middle import refitted
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.parts.census import Census
from hushsketch.sketches.parts.knots import SLOT_MASS

# A band must hold along its length. Its errors move together, like this many independent ones.
STRETCHES = 8
_POINTS_PER_CELL = 16


@dataclass(frozen=True)
class Band:
    thresholds: Floats
    low: Floats
    high: Floats
    most_keys: float

    @cached_property
    def smallest(self) -> Profile:
        return Profile.under(self.thresholds, self.low).whole()

    @cached_property
    def largest(self) -> Profile:
        return Profile.under(self.thresholds, self.high).whole()

    def holding(self, keys: Profile) -> Profile:
        """These keys, with their curve moved into the band."""
        thresholds = np.union1d(self.thresholds, keys.magnitudes)
        edges = (edge.excess(thresholds) for edge in (self.smallest, self.largest))
        return Profile.under(thresholds, np.clip(keys.excess(thresholds), *edges)).whole()

    @cached_property
    def entropies(self) -> tuple[float, float]:
        """Among vectors of one sum, a higher curve means less entropy."""
        keys = max(self.most_keys, 1)
        least, most = math.inf, 0.0
        for total in np.linspace(max(self.low[0], 1), max(self.high[0], 1), 4):
            peaked = Profile.under(self.thresholds, np.append(total, self.high[1:])).whole()
            thresholds = np.union1d(self.thresholds, np.linspace(0, total / keys, 33))
            low = np.interp(thresholds, self.thresholds, self.low)
            even = Profile.under(thresholds, np.maximum(low, total - keys * thresholds))
            least, most = min(least, peaked.entropy), max(most, even.entropy)
        return least, min(most, math.log(keys))


class ExcessCurve(ABC):
    """The likeliest keys, and a band round their curve. Magnitudes are in steps of weight."""

    @cached_property
    @abstractmethod
    def centre(self) -> Profile: ...

    def band(self, confidence: float) -> Band:
        if confidence not in self._bands:
            self._bands[confidence] = self._band(confidence)
        return self._bands[confidence]

    @cached_property
    def _bands(self) -> dict[float, Band]:
        return {}

    @abstractmethod
    def _band(self, confidence: float) -> Band: ...


class Curve(ExcessCurve):
    """From the counters and the sample of keys together."""

    def __init__(
        self,
        released: Released,
        layout: FrequencyLayout,
        total: Reading | None = None,
        unsampled: float = 0,
        census: Census | None = None,
    ) -> None:
        """A difference gives its own `total`, and the most that its sample may have missed.

        The data as recorded have their own `census` too.
        """
        statistics, self.unsampled = released.statistics, unsampled
        self._counters = statistics["counters"]
        self._tables, self._shares = [self._counters], [1.0]
        if subsampled := statistics.get("subsampled"):
            self._tables += [replace(subsampled, values=row) for row in subsampled.values]
            self._shares += layout.universe_shares
        self._signed = layout.max_weight is not None or total is not None
        self._total = total or self._total_of(statistics["sums"])
        self._census = census or Census.of(
            statistics["level_sets"], statistics["depths"], layout.sample
        )
        self._head = Head(self._counters.values)
        self._body = Body(self._census, self._head, self._total, unsampled)
        knots = KNOTS[: np.searchsorted(KNOTS, self._head.ceiling) + 1]
        knots = np.union1d(knots, self._body.knots)
        between = np.linspace(knots[:-1], knots[1:], _POINTS_PER_CELL + 1)
        self._thresholds = np.union1d(between, self._head.thresholds())

    @cached_property
    def centre(self) -> Profile:
        high = self._high_level_sets()
        # Where noise makes the parts disagree, the band has the last word.
        first = self.band(0.95).holding(high.followed_by(self._low_level_sets(high)))
        fitted = refitted(
            first, [*map(CounterHistogram, self._tables, self._shares)], self._census, self._total
        )
        return first if fitted is first else self.band(0.95).holding(fitted)

    def keys(self, confidence: float, nonzero: bool = False) -> tuple[float, float, float]:
        """The number of keys, and its bounds. Each unweighted key took at least one event."""
        reach = self._reach(confidence)
        value, low, high = self._census.key_bounds(reach, nonzero and self._signed)
        if not self._signed:
            high = min(high, max(self._total.value, 0) + (reach + 1) * self._total.deviation)
        return min(value, high), min(low, high), high

    def _low_level_sets(self, high: Profile) -> Profile:
        return self._body.centre(high)

    def _high_level_sets(self) -> Profile:
        """The keys from the seam upwards."""
        before, seam = self._body.knots[-2:]
        thresholds = self._thresholds[self._thresholds >= self._head.floor]
        heights = self._head.centre(thresholds, self.band(0.95).smallest.largest)
        read = (thresholds == before) | (thresholds >= seam)
        return Profile.under(thresholds[read], heights[read])

    def _total_of(self, sums: Noisy) -> Reading:
        """The L1 norm lies between the difference and the sum of the two sums of weights."""
        deviation = max(math.sqrt(sums.variance), 1e-3)
        positive, negative = map(float, sums.values)
        # Noise comes in whole steps, and a key's split between its knots is rounded.
        rounding = 0.5 + (abs(positive) + abs(negative) * self._signed) / SLOT_MASS / 8
        if not self._signed:
            return Reading(positive, deviation, rounding)
        cancelled = max(min(positive, negative) + 2 * deviation, 0)
        return Reading(max(positive, negative), deviation, rounding + cancelled)

    def _reach(self, confidence: float) -> float:
        return deviations((1 - confidence) / STRETCHES, self._counters)

    def _band(self, confidence: float) -> Band:
        reach = self._reach(confidence)
        thresholds = np.union1d(self._thresholds, self._body.corners(reach))
        low, high = self._body.bounds(thresholds, reach)
        low, high = low - self.unsampled, high + self.unsampled
        visible = thresholds >= self._head.floor
        head_low, head_high = self._head.bounds(thresholds[visible], reach)
        low[visible] = np.maximum(low[visible], head_low)
        high[visible] = np.minimum(high[visible], head_high)
        high[-1] = 0
        low = tightened(low, thresholds)
        low, high = (Profile.under(thresholds, edge).excess(thresholds) for edge in (low, high))
        # Where the edges cross, one of them has missed, and either may be the one.
        overlap = np.maximum(low - high, 0)
        low, high = np.maximum(low - 2 * overlap, 0), high + 2 * overlap
        return Band(thresholds, low, high, self.keys(confidence)[2])


def tightened(low: Floats, thresholds: Floats) -> Floats:
    """A band's lower edge. A key that surely passes a threshold adds more at each lower one."""
    reached = np.maximum.accumulate(np.where(low > 0, low + thresholds, 0)[::-1])[::-1]
    low = np.maximum(reached - thresholds, 0)
    # The curve may reach zero anywhere after its last positive point.
    low[max(np.count_nonzero(low) - 1, 0) :] = 0
    return low
