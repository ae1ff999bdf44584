"""The vector of keys' totals as recorded, from the vector that bounding left.

Each counter is a total of a few keys, so it is corrected as a key's total is (`core/recorded.py`).
How heavy units differ from the rest is learnt from the largest counters, so no answer depends on
what else was asked. Norms, differences and products are then read from the corrected counters.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.bounding_loss import Loss, magnitudes
from hushsketch.core.comparing import exact_variance, with_variance
from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations
from hushsketch.core.recorded import Correction, Measured
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.counter_curve import Bounded
from hushsketch.sketches.frequency.estimators.curve import STRETCHES
from hushsketch.sketches.frequency.estimators.products import squared_length
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile
from hushsketch.sketches.frequency.key_counts import unseen_bounds
from hushsketch.sketches.frequency.layout import NETS
from hushsketch.sketches.frequency.recorded_curve import (
    CorrectedCurve,
    Doubts,
    RecordedCurve,
    ranks_read,
)
from hushsketch.sketches.frequency.small_keys import SmallKeys
from hushsketch.sketches.frequency.vector import KeyVector, Vector, l1_between
from hushsketch.sketches.parts.counter_readings import Hash

_CLEAR = 1e-4  # the chance that noise passes for a counter's own total
_USUAL = 0.05  # the chance of missing at which values are worked out
_TYPICAL = 0.25  # and at which an interval reaches about as far as the usual error

Both = tuple[Measured, Measured | None]  # under the first limit, and under any second


class Recorded(Vector):
    """Magnitudes are in steps. Unless it `is_seen`, its bounds are of the loss that shows."""

    def __init__(self, bounded: KeyVector) -> None:
        self.bounded, self.layout, self.least = bounded, bounded.layout, bounded.least
        self._doubts: dict[float, Doubts] = {}

    @cached_property
    def curve(self) -> RecordedCurve:
        return RecordedCurve(self._counted, self.doubts, self._limits, self._likeliest)

    def doubts(self, miss: float) -> Doubts:
        if miss not in self._doubts:
            self._doubts[miss] = self._new_doubts(miss)
        return self._doubts[miss]

    @abstractmethod
    def lost(self, miss: float) -> float:
        """The most that the L1 distance from the bounded vector can be."""

    @abstractmethod
    def _new_doubts(self, miss: float) -> Doubts: ...

    @cached_property
    def _counted(self) -> CorrectedCurve:
        return CorrectedCurve(self.counters, self.l1, self._nonzero_keys, self.layout.least_steps)

    def _nonzero_keys(self, miss: float) -> tuple[float, float]:
        most = self.l1(miss)[2] / self.layout.least_steps
        if not self.bounded.key_counts:
            return 0, most
        _, low, high = self.keys(1 - miss, nonzero=False)
        return 0 if self.least < 0 else low, min(high, most)

    def _limits(self, thresholds: Floats, miss: float) -> tuple[Floats, Floats]:
        """The excess moves by no more than the vector does."""
        band, lost = self.bounded.curve.band(1 - STRETCHES * miss), self.lost(miss)
        low = band.smallest.excess(thresholds) - (lost if self.least < 0 else 0)
        return low, band.largest.excess(thresholds) + lost

    def _likeliest(self) -> Profile:
        return self.bounded.curve.centre if self.ratio == 1 else self._counted.centre


@dataclass(frozen=True, eq=False)
class _SegmentLoss(Loss):
    """What the sketch would have lost if all its segments were like one of them."""

    times: tuple[float, ...] = (1.0, 1.0, 1.0)  # as much as it did: a value and its bounds

    def lost(self, miss: float) -> Floats:
        return super().lost(miss) * self.times

    def lumps(self, step: float) -> tuple[float, float]:
        under, beyond = super().lumps(step)
        return under * self.times[2], beyond * self.times[2]


class RecordedVector(Recorded):
    """Args:
    first: What the first limit, or `max_events`, kept.
    second: What the second limit kept, if there is one.
    loss: Of all segments together.
    """

    def __init__(self, first: KeyVector, second: KeyVector | None, loss: Loss) -> None:
        super().__init__(first)
        self._second, self._loss, self.is_seen = second, loss, loss.is_seen
        self._is_signed = self.least < 0

    @property
    def may_fall(self) -> bool:
        """Weights are taken never to be negative, unless some of those that were kept show."""
        if not (self.bounded.has_counts or self.layout.limit_step):
            return self._is_signed
        return bool(self.bounded.signed_sums(_CLEAR)[1, 1] > 0)

    @cached_property
    def ratio(self) -> float:  # type: ignore[override]
        return 1 + float(self._loss.ratio(_USUAL)[0] - 1) * self._own_loss.times[0]

    @cached_property
    def counters(self) -> Noisy:  # type: ignore[override]
        first, clear = self.bounded.counters, self._clear
        values = self.ratio * first.values
        values[clear] = self._signs[clear] * self._correction.totals(*self._at(clear), _USUAL)[0]
        return with_variance(values, self.ratio**2 * exact_variance(first), first)

    def counts(self, keys: Sequence[str], confidence: float) -> Estimate:
        miss, hashes = 1 - confidence, self.bounded.hashes(keys)
        first, second = self._both(lambda side: _of_keys(side, hashes))
        value, low, high = self._correction.totals(first, second, miss, each=True)
        # Collisions have longer tails than their deviation tells.
        tail = self.bounded.best_table.margin(confidence) ** 2 - (self._reach(miss) * first[1]) ** 2
        gaps = np.nan_to_num([value - low, high - value], posinf=0)
        under, over = np.hypot(gaps, self.ratio * math.sqrt(max(tail, 0)))
        ends = np.maximum([value, value - under, value + over], self.least) * self.layout.step
        return Estimate(ends[0], ends[1], ends[2], confidence, keys)

    def total(self, miss: float) -> Floats:
        if NETS in self.bounded.released.statistics:
            return self._among_segments(NETS, miss, self._is_signed)
        return np.maximum(plus(*self._signed_sums(miss) * [[1], [-1]]), self.least)

    def l1(self, miss: float) -> Bounded:
        up, down = self._signed_sums(miss)
        net = self.total(miss) if NETS in self.bounded.released.statistics else None
        return l1_between(up, down, net, self._is_signed)

    def keys(self, confidence: float, nonzero: bool) -> Bounded:
        miss, bounded = (1 - confidence) / 2, self.bounded
        value, low, high = bounded.sampled_keys(confidence, nonzero)
        share, most = unseen_bounds(bounded.released, 2 * miss)
        # Under `max_events` the loss is in events, and each may have its own key.
        events = magnitudes(self._loss.lost(miss))[2]
        missed = bounded.unsampled_keys(miss) if self.layout.limit_step else events
        if self.layout.limit_step and not missed:  # none show, but their own keys might
            missed = most
        if nonzero and self._is_signed:  # what the sample didn't see may cancel what it did
            touched = bounded.unsampled_keys(miss) + events
            lighter = self._signed_sums(miss)[:, 2].min() if bounded.has_counts else math.inf
            cancelled = min(lighter, touched)
            low, high = max(low - cancelled, 0), high + cancelled
        unseen = min(value * share, missed)
        return value + unseen, low, high + max(min(most, missed), unseen)

    def lost(self, miss: float) -> float:
        each = 1 if self.layout.limit_step else self.layout.max_steps
        return float(magnitudes(self._loss.lost(miss))[2]) * each

    def slack(self, miss: float) -> float:
        each, rest = self._slacks(miss)
        return min(math.sqrt(each @ each / len(self._largest) + rest**2), 2 * self.lost(miss))

    def slack_along(self, direction: Noisy, miss: float) -> float:
        each, rest = self._slacks(miss)
        read = np.abs(direction.values[self._largest]) / len(self._largest)
        others = squared_length(direction, miss)[2]
        others -= (
            float(read @ read) * len(self._largest) - ranks_read(self._scores) * direction.variance
        )
        apart = each @ read + rest * math.sqrt(max(others, 0))
        return min(apart, 2 * self.lost(miss) * np.abs(direction.values).max())

    def _slacks(self, miss: float) -> tuple[Floats, float]:
        """Of each counter that is read, and of the others together, in L2.

        Those are as doubtful as the smallest that are read. Many counters can't all be at the ends
        of their intervals, so each has a usual error, and the one that the largest share.
        """
        usual, read = self.doubts(max(miss, _TYPICAL)), self._largest
        sizes, of_sums = np.abs(usual.counters[read]), self.doubts(miss).of_sums
        assert of_sums is not None
        common = of_sums[:, 1].max() / max(sizes.max(), 1)
        each = np.maximum(np.maximum(usual.under, usual.over)[read], common * sizes)
        rest = max(squared_length(self.counters, miss)[2] - sizes @ sizes / len(read), 0)
        return each, math.sqrt(rest) * _relative(each, sizes)

    def _new_doubts(self, miss: float) -> Doubts:
        read, values = self._largest, self.counters.values.astype(np.float64)
        value, low, high = self._correction.totals(*self._at(read), miss)
        value = self._signs[read] * values[read]
        gaps = np.nan_to_num([value - low, high - value], posinf=0).clip(min=0)
        noise = self._reach(miss) ** 2 * self.counters.variance
        doubts = []
        for own in np.sqrt(np.maximum(gaps**2 - noise, 0)):
            doubts.append(np.abs(values) * _relative(own, np.abs(value)))
            doubts[-1][read] = own
        return Doubts(values, doubts[0], doubts[1], self.lost(miss), self._doubts_of_sums(miss))

    def _doubts_of_sums(self, miss: float) -> Floats:
        """The second measurement tells a sum of many counters far better than it tells each."""
        values = self.counters.values.astype(np.float64)
        order = np.argsort(-np.abs(values), axis=1)[:, : ranks_read(values)]
        spread = np.sqrt(np.arange(1, order.shape[1] + 1) / len(order))

        def sums(counters: NDArray[Any]) -> Floats:
            return np.take_along_axis(self._signs * counters, order, 1).mean(axis=0).cumsum()

        both = self._both(lambda side: Measured(sums(side.counters.values), spread * _noise(side)))
        value, low, high = self._correction.totals(*both, miss)
        ours = sums(values)
        gaps = np.maximum(value, ours) - low, high - np.minimum(value, ours)
        return np.pad(np.nan_to_num(gaps, posinf=0), ((0, 0), (1, 0)))

    def _limits(self, thresholds: Floats, miss: float) -> tuple[Floats, Floats]:
        """What lies under a threshold isn't in the excess over it."""
        low, high = super()._limits(thresholds, miss)
        if self._small is None:
            return low, high
        cancelled = 2 * self._signed_sums(miss)[:, 2].min()
        under = self._small.least_under(thresholds, miss) - cancelled
        left = np.maximum(self.l1(miss)[2] - under, 0)
        # The sample's noise grows with the threshold, so it is the one to blame for a conflict.
        return low, high if (left < low).any() else np.minimum(high, left)

    def _likeliest(self) -> Profile:
        if self.ratio == 1 and not self.layout.limit_step:
            return self.bounded.curve.centre
        if self._small is None:
            return self._counted.centre
        unseen = self.keys(1 - _USUAL, False)[0] - self.bounded.sampled_keys(1 - _USUAL, False)[0]
        total = self.l1(_USUAL)[0]
        return self._small.likeliest(self._counted, self.counters, self.ratio, total, unseen)

    @cached_property
    def _small(self) -> SmallKeys | None:
        return SmallKeys(self.bounded.released) if self.bounded.has_sample else None

    def _signed_sums(self, miss: float) -> Floats:
        """For the positive weights and the negative, a row of their size and its bounds."""
        if self.layout.limit_step or (self.bounded.is_whole and not self._is_signed):
            kept, lost = self.bounded.signed_sums(miss), self._loss.lost(miss)
            return np.maximum([plus(*each) for each in zip(kept, lost, strict=True)], 0)
        ends = self._among_segments("sums", miss, signed=False).T
        return ends * [[1], [self._is_signed]]

    def _among_segments(self, name: str, miss: float, signed: bool) -> Floats:
        """A sum that has no histogram of its own is corrected as a key is."""
        every = self._both(lambda side: _measured(side.origin.statistics[name]))
        own = self._both(lambda side: _measured(side.released.statistics[name]))
        if every[1]:  # the other segments tell only of what cancels
            every = every[0], Measured(every[1].values, every[1].deviation * 1e6)
        ends = self._learnt(self._own_loss, every, signed).totals(*own, miss)
        return np.where(np.isinf(ends), ends[0], ends)

    @cached_property
    def _steps_lost(self) -> float:
        """What one count of the loss stands for. Under `max_events` it is an event."""
        if self.layout.limit_step or not self._is_signed:
            return 1.0
        events = magnitudes(self._loss.kept(_USUAL))[0]
        weights = self.bounded.origin.statistics["sums"].values.astype(np.float64).sum()
        return float(np.clip(weights / max(events, 1), 1, self.layout.max_steps))

    def _learnt(self, loss: Loss, pool: Both, signed: bool) -> Correction:
        return Correction(loss, *pool, self._steps_lost, signed, self.layout.limit_step or 1)

    @cached_property
    def _correction(self) -> Correction:
        return replace(
            self._learnt(self._own_loss, self._at(self._largest), self._is_signed),
            copies=len(self._largest),
        )

    @cached_property
    def _own_loss(self) -> "_SegmentLoss":
        """A segment's units may be the heavy ones, or the light. Its largest counters tell."""
        loss, rows = _SegmentLoss(self._loss.released, self._loss.prefix), len(self._clear)
        usual = float(self._loss.ratio(_USUAL)[0] - 1)
        if self.bounded.is_whole or not (self._second and self._clear.any() and usual):
            return loss
        both = self._at(self._clear)
        weights = np.abs(both[0].values) / max(np.abs(both[0].values).max(), 1) / rows
        spread = float(np.linalg.norm(weights))
        first, second = (Measured(weights @ m.values, m.deviation * spread) for m in both if m)
        none = Measured(np.zeros(0), 1.0)
        ends = self._learnt(self._loss, (none, none), signed=False).totals(first, second, _USUAL)
        times = (np.where(np.isinf(ends), ends[0], ends) / max(first.values, 1) - 1) / usual
        return replace(loss, times=tuple(times.clip(min=0).tolist()))

    def _at(self, chosen: NDArray[np.bool_]) -> Both:
        """Both measurements of these counters, turned so that their largest keys are positive."""
        signs = self._signs[chosen]
        return self._both(lambda side: Measured(signs * side.counters.values[chosen], _noise(side)))

    def _both(self, read: Callable[[KeyVector], Measured]) -> Both:
        return read(self.bounded), read(self._second) if self._second else None

    @cached_property
    def _scores(self) -> Floats:
        """Each counter in deviations of its noise, in the measurement where it stands higher."""
        first = self.bounded.counters.values / _noise(self.bounded)
        if self._second is None:
            return first
        second = self._second.counters.values / _noise(self._second)
        is_own = np.abs(second) > np.maximum(np.abs(first), self._reach(_CLEAR / 100))
        return np.where(is_own, second, first)

    @cached_property
    def _signs(self) -> Floats:
        return np.where(self._scores < 0, -1.0, 1.0)

    @cached_property
    def _largest(self) -> NDArray[np.bool_]:
        """Marks the counters of each row that are corrected one by one."""
        marks = np.zeros(self._scores.shape, bool)
        count = ranks_read(self._scores)
        places = np.argpartition(np.abs(self._scores), -count, axis=1)[:, -count:]
        np.put_along_axis(marks, places, True, axis=1)
        return marks

    @cached_property
    def _clear(self) -> NDArray[np.bool_]:
        return self._largest & (np.abs(self._scores) > self._reach(_CLEAR))

    def _reach(self, miss: float) -> float:
        return deviations(miss, self.bounded.counters)


def plus(first: Floats, second: Floats, ordered: bool = False) -> Floats:
    """The sum of two answers with independent errors: a value and its bounds."""
    second = second if ordered else np.array([second[0], *np.sort(second[1:])])
    value = first[0] + second[0]
    _, under, over = np.hypot(first - first[0], second - second[0])
    return np.array([value, value - under, value + over])


def _measured(noisy: Noisy) -> Measured:
    return Measured(noisy.values.astype(np.float64), math.sqrt(noisy.variance))


def _of_keys(vector: KeyVector, hashes: Sequence[Hash]) -> Measured:
    return Measured(vector.best_table.of(hashes), vector.best_table.deviation(vector.counters))


def _noise(vector: KeyVector) -> float:
    return max(math.sqrt(vector.counters.variance), 0.5)


def _relative(doubts: Floats, sizes: Floats) -> float:
    """The doubt of the smaller half of some counters, as a share of their size."""
    smaller = sizes <= np.median(sizes)
    return float(doubts[smaller].sum() / max(sizes[smaller].sum(), 1))
