"""The excess curve of the data as recorded, from counters that were corrected for bounding.

The corrected counters get a band as any counters do. It is then widened, as a band round the sums
of the k largest keys, by what the correction leaves in doubt, and narrowed by what is known
outright: the L1 norm, the number of keys, the bounded curve, and the level sets of the sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushsketch.sketches.frequency.counter_curve import CounterCurve
from hushsketch.sketches.frequency.estimators.curve import STRETCHES, Band, ExcessCurve
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile

RANKS = 1024  # the largest counters of a row, whose doubts are read one by one
# Keys of like size have like users, so their errors are taken to have this correlation.
_ALIKE = 0.25


@dataclass(frozen=True)
class Doubts:
    """How far the recorded counters may lie from the corrected ones, apart from noise.

    Attributes:
        counters: The corrected ones.
        under: By counter, how much smaller its magnitude may be.
        over: How much larger.
        most: The L1 distance that all of these together can't pass.
    """

    counters: Floats
    under: Floats
    over: Floats
    most: float

    def widened(self, band: Band) -> tuple[Profile, Profile]:
        return self._moved(band.smallest, -self.under), self._moved(band.largest, self.over)

    def _moved(self, keys: Profile, by: Floats) -> Profile:
        sizes, count = np.abs(self.counters), min(RANKS, by.shape[1] // 16)
        # Of the sum of the top k: if all errors went one way, and if they were independent.
        together = np.abs(_top_sums(np.maximum(sizes + by, 0), count) - _top_sums(sizes, count))
        apart = np.minimum(np.sqrt(_top_sums(by**2, count)), together)
        shifts = np.sqrt(_ALIKE * together**2 + (1 - _ALIKE) * apart**2).mean(axis=0)
        slope = max(shifts[-1] - shifts[count // 2], 0) / (count - count // 2)
        ends = np.cumsum(np.append(0, keys.counts))
        last = count + self.most / slope if slope else count
        ranks = np.union1d(ends, np.append(np.arange(count), np.ceil(min(last, 1e15))))
        shifts = np.interp(ranks, range(count + 1), shifts) + slope * np.maximum(ranks - count, 0)
        shifts = np.minimum(shifts, self.most) * (-1 if by.min() < 0 else 1)
        return Profile.of_sums(ranks, keys.top_sums(ranks) + shifts)


class RecordedCurve(ExcessCurve):
    """Magnitudes are in steps. `doubts` and `limits` take a chance of missing.

    Args:
        counted: The curve of the corrected counters.
        doubts: What their correction leaves open.
        limits: Gives more bounds on the excess, at thresholds.
        likeliest: Gives the likeliest keys.
    """

    def __init__(
        self,
        counted: CounterCurve,
        doubts: Callable[[float], Doubts],
        limits: Callable[[Floats, float], tuple[Floats, Floats]],
        likeliest: Callable[[], Profile],
    ) -> None:
        self._counted, self._doubts, self._limits = counted, doubts, limits
        self._likeliest = likeliest

    @cached_property
    def centre(self) -> Profile:
        return self.band(0.95).holding(self._likeliest())

    def _band(self, confidence: float) -> Band:
        counted, miss = self._counted.band(confidence), (1 - confidence) / STRETCHES
        edges = self._doubts(1 - confidence).widened(counted)
        thresholds = np.union1d(counted.thresholds, np.concatenate([e.magnitudes for e in edges]))
        low, high = (edge.excess(thresholds) for edge in edges)
        least, most = self._limits(thresholds, miss)
        low, high = np.maximum(low, least), np.minimum(high, most)
        high[-1] = low[-1] = 0
        return self._counted.bounded_by_sums(thresholds, low, high, miss)


def _top_sums(values: Floats, count: int) -> Floats:
    """For each row, of its 0 to `count` largest."""
    largest = np.sort(np.partition(values, -count, axis=1)[:, -count:], axis=1)[:, ::-1]
    return np.cumsum(np.pad(largest, ((0, 0), (1, 0))), axis=1)
