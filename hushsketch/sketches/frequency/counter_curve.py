"""The excess curve from the counters alone, for a sketch whose level sets can't be used.

Above the noise the counters give it directly. Below, it is held between two sums that are known:
the L1 norm, which is E(0), and the sum of squares F, for which E(t) <= F / 4t. A row's squares,
less the noise's, estimate F without bias. Where the number of keys is bounded, so is the slope.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from hushsketch.core.comparing import exact_variance
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.estimators.curve import STRETCHES, Band, ExcessCurve, tightened
from hushsketch.sketches.frequency.estimators.head import Head
from hushsketch.sketches.frequency.estimators.products import squared_length
from hushsketch.sketches.frequency.estimators.profile import Floats, Profile

Bounded = tuple[float, float, float]  # a value, and its lower and upper bound

_SEAM = 5  # deviations of a counter, above which one is a key and not noise
_EXPONENTS = np.linspace(-6, 6, 1201)
_BULK = 3  # seams, within which even Laplace noise lies


class CounterCurve(ExcessCurve):
    """Magnitudes are in steps.

    Args:
        total: Gives the L1 norm, for a chance of missing it. Its value is NaN if there is no guess.
        keys: Likewise gives the least keys that aren't zero, and the most.
        least: A guess at the smallest total that a key has.
    """

    def __init__(
        self,
        counters: Noisy,
        total: Callable[[float], Bounded],
        keys: Callable[[float], tuple[float, float]],
        least: float,
    ) -> None:
        self._counters, self._total, self._keys, self._least = counters, total, keys, least
        self._head = head = Head(counters.values)
        self.seam = _SEAM * head.blur
        spread = np.geomspace(1, max(head.ceiling, 2), 400)
        self._thresholds = np.union1d([0, *spread], head.thresholds())

    @cached_property
    def centre(self) -> Profile:
        return self.band(0.95).holding(self.head.followed_by(self._tail(self.head, self.seam)))

    @cached_property
    def head(self) -> Profile:
        """The keys above the `seam`."""
        thresholds = np.append(self.seam, self._thresholds[self._thresholds > self.seam])
        return Profile.under(thresholds, self._head.centre(thresholds, self._reached()))

    def _reached(self) -> float:
        """A magnitude that some key surely has."""
        return self.band(0.95).smallest.largest

    def _tail(self, high: Profile, seam: float) -> Profile:
        """A power law under the seam, with the squares that are left, and the sum or the keys."""
        squares, total = self.squares_left(high), self._total(0.05)[0]
        magnitudes = np.geomspace(seam, min(self._least, seam / 2), 48)
        masses: Floats = (magnitudes / seam) ** _EXPONENTS[:, None]
        if math.isnan(total):
            masses *= squares / (masses @ magnitudes)[:, None]
            keys = self._keys(0.5)[1] / 2  # of two sides' keys, most are usually on both
            misfits = masses @ (1 / magnitudes) - keys if keys < math.inf else _EXPONENTS
        else:
            masses *= max(total - high.total, 0) / masses.sum(axis=1, keepdims=True)
            misfits = masses @ magnitudes - squares
        return Profile(magnitudes, masses[np.abs(misfits).argmin()] / magnitudes)

    def squares_left(self, high: Profile) -> float:
        """Beside these keys. It skips large counters, whose squares' errors would drown it."""
        values, reach = self._counters.values.astype(np.float64), _BULK * _SEAM * self._head.blur
        bulk, width = values[np.abs(values) <= reach] ** 2, values.shape[1]
        squares = width * (bulk.mean() - exact_variance(self._counters))
        squares -= high.magnitudes**2 @ (high.counts * (high.magnitudes <= reach))
        doubt = width * math.sqrt(2 / len(bulk)) * self._counters.variance
        # What is left can't be negative, so an estimate within its noise of 0 is too low.
        return float(squares + math.hypot(squares, doubt)) / 2

    def _band(self, confidence: float) -> Band:
        miss = (1 - confidence) / STRETCHES
        thresholds, reach = self._thresholds, deviations(miss, self._counters)
        most = self._total(miss)[2]
        low = np.zeros_like(thresholds)
        high = np.minimum(
            squared_length(self._counters, miss)[2] / (4 * np.maximum(thresholds, 0.25)), most
        )
        visible = thresholds >= self._head.floor
        low[visible], head_high = self._head.bounds(thresholds[visible], reach)
        high[visible] = np.minimum(high[visible], head_high)
        return self.bounded_by_sums(thresholds, tightened(low, thresholds), high, miss)

    def bounded_by_sums(self, thresholds: Floats, low: Floats, high: Floats, miss: float) -> Band:
        """The band of these edges, narrowed by the L1 norm and the number of keys."""
        _, least, most = self._total(miss)
        high = np.minimum(high, most)
        low[0], high[-1] = max(low[0], least), 0
        fewest, keys = self._keys(miss)
        keys = min(keys, most)  # each takes a step or more
        low[:-1] = np.maximum(low[:-1], least - keys * thresholds[1:])
        high[1:] = np.minimum(high, most - min(fewest, most) * np.minimum(thresholds, 1))[1:]
        steepest = np.minimum.accumulate((high + keys * thresholds)[::-1])[::-1]
        high = np.minimum(high, steepest - keys * thresholds)
        low, high = (Profile.under(thresholds, edge).excess(thresholds) for edge in (low, high))
        return Band(thresholds, np.minimum(low, high), np.maximum(low, high), keys)
