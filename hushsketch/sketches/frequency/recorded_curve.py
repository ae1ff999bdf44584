"""The excess curve of the data as recorded, from counters that were corrected for bounding.

The corrected counters get a band as any counters do. It is then widened, as a band round the sums
of the k largest keys, by what the correction leaves in doubt, and narrowed by what is known
outright: the L1 norm, the number of keys, the bounded curve, and the level sets of the sample.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.sketches.frequency.counter_curve import CounterCurve
from hushsketch.sketches.frequency.estimators.curve import STRETCHES, Band, ExcessCurve
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile

_RANKS = 1024
_SIZES, _EXPONENTS = 48, np.linspace(-6, 6, 121)[:, None, None]  # of the tails that are tried


@dataclass(frozen=True)
class Doubts:
    """How far the recorded counters may lie from the corrected ones, apart from noise.

    Attributes:
        counters: The corrected ones.
        under: By counter, how much smaller its magnitude may be.
        over: How much larger.
        most: The L1 distance that all of these together can't pass.
        of_sums: Under and over for the sums of the 0 to `ranks_read` largest, where those were
            corrected as wholes.
    """

    counters: Floats
    under: Floats
    over: Floats
    most: float
    of_sums: Floats | None = None

    def widened(self, band: Band) -> tuple[Profile, Profile]:
        if self.of_sums is None:
            under, over = self._shifts(-self.under), self._shifts(self.over)
        else:
            under, over = self.of_sums[0], self.of_sums[1] + self._overtaking()
        return self._moved(band.smallest, under, -1), self._moved(band.largest, over, 1)

    def _overtaking(self) -> Floats:
        """What the top k gain because other keys turn out to be among them."""
        sizes, count = np.abs(self.counters), ranks_read(self.counters)
        # Both signs of the same draws, so that all but the gain cancels.
        errors = self.over / 2 * np.random.default_rng(0).normal(size=sizes.shape)
        both = (_top_sums(sizes + errors, count) + _top_sums(sizes - errors, count)) / 2
        return np.maximum.accumulate((both - _top_sums(sizes, count)).mean(axis=0))

    def _shifts(self, by: Floats) -> Floats:
        """Of the sums of the top k, if all errors go one way."""
        sizes, count = np.abs(self.counters), ranks_read(by)
        moved = _top_sums(np.maximum(sizes + by, 0), count)
        return np.abs(moved - _top_sums(sizes, count)).mean(axis=0)

    def _moved(self, keys: Profile, shifts: Floats, sign: int) -> Profile:
        """Past the counters that were read, each key is as doubtful as the last of those."""
        count = len(shifts) - 1
        slope = max(shifts[-1] - shifts[count // 2], 0) / (count - count // 2)
        ends = np.cumsum(np.append(0, keys.counts))
        last = count + self.most / slope if slope else count
        ranks = np.union1d(ends, np.append(np.arange(count), np.ceil(min(last, 1e15))))
        shifts = np.interp(ranks, range(count + 1), shifts) + slope * np.maximum(ranks - count, 0)
        return Profile.of_sums(ranks, keys.top_sums(ranks) + sign * np.minimum(shifts, self.most))


class CorrectedCurve(CounterCurve):
    """Of corrected counters. They are noisy, so its centre makes more of what little shows."""

    def with_keys(self, keys: float, deviation: float) -> Profile:
        """The likeliest keys, given about how many there are.

        Under the seam they are a stretch of a power law, which starts at the seam if any key
        passes that. It has the L1 norm that is left, and as nearly as it can the squares and keys.
        """
        head, (rows, width) = self.head, self._counters.values.shape
        total, places = self._total(0.05)[0], np.arange(_SIZES)
        magnitudes = np.geomspace(self.seam, min(self._least, self.seam / 2), _SIZES)
        stretches = (
            places <= places[1:, None] if head.total > total / 100 else places >= places[:, None]
        )
        masses = ((magnitudes / self.seam) ** _EXPONENTS * stretches).reshape(-1, _SIZES)
        masses *= max(total - head.total, 0) / masses.sum(axis=1, keepdims=True)
        squares = self.squares_left(head)
        doubt = math.sqrt(2 * width / rows) * self._counters.variance + squares / 30 + 1
        misfits = ((masses @ magnitudes - squares) / doubt) ** 2
        misfits += ((masses @ (1 / magnitudes) + head.counts.sum() - keys) / deviation) ** 2
        best = masses[np.argmin(misfits + (masses == 0).any(axis=1))]
        return head.followed_by(Profile(magnitudes[best > 0], (best / magnitudes)[best > 0]))

    def _reached(self) -> float:
        """Failing a sure one, what every row shows beyond all its noise."""
        sure, sizes = super()._reached(), np.abs(self._counters.values)
        shown = float(sizes.max(axis=1).min())
        noise = deviations(0.1 / sizes.shape[1], self._counters) * self._head.blur
        return shown if sure < self.seam and shown > 1.25 * noise else sure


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


def ranks_read(counters: Floats) -> int:
    """How many of a row's largest counters are corrected one by one."""
    return min(_RANKS, counters.shape[1] // 16)


def _top_sums(values: Floats, count: int) -> Floats:
    """For each row, of its 0 to `count` largest."""
    largest = np.sort(np.partition(values, -count, axis=1)[:, -count:], axis=1)[:, ::-1]
    return np.cumsum(np.pad(largest, ((0, 0), (1, 0))), axis=1)
