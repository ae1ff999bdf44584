"""The difference of two vectors as recorded, of which bounding cut one or both."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hushsketch.core.comparing import weighted_difference
from hushsketch.core.estimate import Estimate
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.counter_curve import Bounded
from hushsketch.sketches.frequency.difference import DifferenceVector
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile
from hushsketch.sketches.frequency.recorded import Recorded, plus
from hushsketch.sketches.frequency.recorded_curve import (
    Doubts,
)
from hushsketch.sketches.frequency.vector import Vector


class RecordedDifference(Recorded):
    """Each side is corrected by itself, since their limits and their losses may differ."""

    def __init__(self, bounded: DifferenceVector, first: Vector, second: Vector) -> None:
        super().__init__(bounded)
        self._sides = first, second
        self._corrected = [side for side in self._sides if isinstance(side, Recorded)]
        self.is_seen = all(side.is_seen for side in self._corrected)
        self.ratio = float(np.mean([first.ratio, second.ratio]))

    @cached_property
    def counters(self) -> Noisy:  # type: ignore[override]
        first, second = self._sides
        return weighted_difference(first.counters, second.counters, first.shared_counters(second))

    def counts(self, keys: Sequence[str], confidence: float) -> Estimate:
        ours, theirs = (side.counts(keys, confidence) for side in self._sides)
        ends = plus(_ends(ours), -_ends(theirs)[[0, 2, 1]], ordered=True)
        return replace(ours, value=ends[0], low=ends[1], high=ends[2])

    def total(self, miss: float) -> Floats:
        ours, theirs = (side.total(miss) for side in self._sides)
        return plus(ours, -theirs)

    def l1(self, miss: float) -> Bounded:
        """The triangle inequality."""
        (_, low, high), (_, least, most) = (side.l1(miss / 2) for side in self._sides)
        return math.nan, max(low - most, least - high, 0), high + most

    def keys(self, confidence: float, nonzero: bool) -> Bounded:
        value, low, high = self.bounded.sampled_keys(confidence, nonzero)
        added = [
            np.subtract(each.keys(confidence, False), each.bounded.sampled_keys(confidence, False))
            for each in self._corrected
        ]
        unseen, _, most = np.sum(added, axis=0)
        if nonzero:  # any key that lost something may have changed, or not
            missed = self.bounded.unsampled_keys(1 - confidence)
            moved = self.lost(1 - confidence) / self.layout.least_steps + missed
            every = self.bounded.sampled_keys(confidence, False)[2]
            low, high = max(low - moved, 0), min(high + moved, max(every, high))
        return value + unseen / len(added), low, high + most

    def lost(self, miss: float) -> float:
        return sum(side.lost(miss) for side in self._corrected)

    def slack(self, miss: float) -> float:
        return sum(side.slack(miss) for side in self._sides)

    def _new_doubts(self, miss: float) -> Doubts:
        each = [side.doubts(miss) for side in self._corrected]
        both = np.sqrt(sum(np.maximum(side.under, side.over) ** 2 for side in each))
        return Doubts(self.counters.values.astype(np.float64), both, both, self.lost(miss))

    def _likeliest(self) -> Profile:
        """With `changes`, the small keys are those that the level sets found, scaled up."""
        if not self.bounded.has_sample:
            return super()._likeliest()
        small = self.bounded.curve.centre.scaled(self.ratio)
        head, seam = self._counted.head, self._counted.seam
        return small if self.ratio == 1 else head.followed_by(small.up_to(seam))


def _ends(answer: Estimate) -> Floats:
    return np.array([answer.value, answer.low, answer.high])
