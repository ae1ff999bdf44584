"""The excess curve of the change between neighbouring windows, from its own level sets.

It is read as a window's is, except that no sum gives the L1 norm. Under a limit the sample misses
some of the units' keys, and their magnitudes bound how far its curve is from the true one. The
counters alone give a second band, which is the narrower where noise drowns the level sets.
"""

from functools import cached_property

import numpy as np

from hushsketch.core.released import Released
from hushsketch.sketches.frequency.counter_curve import CounterCurve
from hushsketch.sketches.frequency.estimators.body import Reading
from hushsketch.sketches.frequency.estimators.curve import Band, Curve, ExcessCurve
from hushsketch.sketches.frequency.estimators.profile import Profile
from hushsketch.sketches.frequency.layout import FrequencyLayout

_UNKNOWN = 100  # times the most that the L1 norm can be, as the deviation of a reading of it
_AT_SEAM = (0, *np.geomspace(0.01, 30, 15))  # keys that are tried there


class _SampledCurve(Curve):
    def __init__(
        self, released: Released, layout: FrequencyLayout, counters: CounterCurve, unsampled: float
    ) -> None:
        most = counters.band(0.95).high[0] + 1
        super().__init__(released, layout, Reading(most / 2, _UNKNOWN * most, 0), unsampled)
        self._squares_left = counters.squares_left

    def _low_level_sets(self, high: Profile) -> Profile:
        """No sum tells of the medium keys that noise hides in the sample, but the squares do."""
        squares, fits = self._squares_left(high), (self._body.centre(high, n) for n in _AT_SEAM)
        return min(fits, key=lambda keys: abs(keys.counts @ keys.magnitudes**2 - squares))


class ChangeCurve(ExcessCurve):
    """Magnitudes are in steps. `unsampled` is the most that the sample missed."""

    def __init__(
        self, released: Released, layout: FrequencyLayout, counters: CounterCurve, unsampled: float
    ) -> None:
        self._sampled = _SampledCurve(released, layout, counters, unsampled)
        self._counters = counters

    def _band(self, confidence: float) -> Band:
        first, second = self._both(confidence)
        thresholds = np.union1d(first.thresholds, second.thresholds)
        low = np.maximum(first.smallest.excess(thresholds), second.smallest.excess(thresholds))
        high = np.minimum(first.largest.excess(thresholds), second.largest.excess(thresholds))
        high[-1] = 0
        high = Profile.under(thresholds, high).excess(thresholds)
        # Where the edges cross, one of the bands has missed, and either may be the one.
        edges = np.minimum(low, high), np.maximum(low, high)
        keys = second.most_keys if self._sampled.unsampled else first.most_keys
        return Band(thresholds, *edges, keys)

    @cached_property
    def centre(self) -> Profile:
        sampled, counted = (band.high[0] - band.low[0] for band in self._both(0.95))
        return self.band(0.95).holding(
            (self._sampled if sampled < counted else self._counters).centre
        )

    def _both(self, confidence: float) -> tuple[Band, Band]:
        each = (1 + confidence) / 2
        return self._sampled.band(each), self._counters.band(each)
