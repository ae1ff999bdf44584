"""How far apart two sets of points lie: a quadratic form Q = d' K d in the difference d of their
mean statistics, where K is positive semidefinite.

With noise e of covariance S on d, the noisy form less tr(K S) has the mean Q. Its error is
2 d' K e + (e' K e - tr(K S)), of variance 4 d' K S K d + 2 tr((K S)^2). The counts that the means
are divided by are noisy too, and the triangle inequality bounds what that does to the root of Q.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hushsketch.core.comparing import shared_variance
from hushsketch.core.intervals import is_laplace
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.vectors import Floats


class Separation(NamedTuple):
    """Q and its bounds. The root of Q may be off by up to `slack` besides."""

    value: float
    low: float
    high: float
    slack: float

    def roots(self) -> Floats:
        value, low, high = np.sqrt(np.maximum([self.value, self.low, self.high], 0))
        return np.array([value, low - self.slack, high + self.slack])


class Sides(NamedTuple):
    """Two sets of points, at one confidence and with one `reach`."""

    first: PointSet
    second: PointSet

    @classmethod
    def of(cls, *sides: PointSet) -> "Sides":
        """The noise with the heavier tails sets the reach."""
        reach = max(side.reach for side in sides)
        return cls(*(replace(side, reach=reach) for side in sides))

    @property
    def reach(self) -> float:
        return self.first.reach

    @property
    def params(self) -> Mapping[str, Any]:
        """Those that a comparison reads are the same on both sides."""
        return self.first.released.blueprint.params

    def squared_length(self, gaps: Floats, variance: float, slack: float) -> Separation:
        """Where K is the identity, and each entry of d has noise of this variance."""
        squared = float(gaps @ gaps)
        value = squared - len(gaps) * variance
        under, over = self.margins(variance * squared, len(gaps) * variance**2, variance)
        return Separation(value, value - under, value + over, slack)

    def difference(self, statistic: str) -> tuple[Floats, float]:
        """Of the means, and the variance of an entry."""
        (ours, our_variance), (theirs, their_variance) = (side.mean(statistic) for side in self)
        shared = self.covariance(statistic) / (self.first.count * self.second.count)
        return ours - theirs, max(our_variance + their_variance - 2 * shared, 0)

    def covariance(self, statistic: str) -> float:
        """Of the two totals' noise, which they share in each class that is on both sides."""
        shared = shared_variance(*(side.released.statistics[statistic] for side in self))
        return len(np.intersect1d(self.first.classes, self.second.classes)) * shared

    def margins(self, slope: float, squares: float, largest: float) -> tuple[float, float]:
        """Under and over the value, for noise alone.

        Args:
            slope: d' K S K d, at the noisy d.
            squares: tr((K S)^2).
            largest: At least the largest eigenvalue of K S. Noise that shortens d also hides
                some of the slope, and this allows for it.
        """
        fourth = 5 if is_laplace(*self.first.released.statistics.values()) else 2
        # The noisy slope holds one `squares` too many, which is kept only where it is all there is.
        variance = 4 * max(slope - squares, slope / 2) + fourth * squares
        margin = self.reach * math.sqrt(variance)
        return margin, margin + self.reach**2 * min(largest, math.sqrt(squares))
