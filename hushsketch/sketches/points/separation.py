"""How far apart two sets of points lie: a quadratic form Q = d' K d in the difference d of their
mean statistics, where K is positive semidefinite.

With noise e of covariance S on d, the noisy form less tr(K S) has the mean Q. Its error is
2 d' K e + (e' K e - tr(K S)), of variance 4 d' K S K d + 2 tr((K S)^2). The counts that the means
are divided by are noisy too, and the triangle inequality bounds what that does to the root of Q.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.comparing import exact_variance, shared_variance
from hushsketch.core.intervals import is_laplace
from hushsketch.core.released import Released
from hushsketch.sketches.points.vectors import Floats


@dataclass(frozen=True)
class Side:
    released: Released
    classes: NDArray[Any]
    count: float  # noisy, and above its margin
    count_margin: float

    def mean(self, statistic: str) -> Floats:
        values = self.released.statistics[statistic].values
        return values[self.classes].sum(axis=0, dtype=np.float64) / self.count

    def variance(self, statistic: str) -> float:
        """Of an entry of `mean`."""
        noisy = self.released.statistics[statistic]
        return len(self.classes) * exact_variance(noisy) / self.count**2

    @property
    def most(self) -> float:
        """The most that the true count is, over the noisy one. So it scales a mean's error."""
        return 1 + self.count_margin / self.count

    def scale_error(self, length: float) -> float:
        """How far the count's noise moves a mean that is seen to have this length."""
        return length * self.count_margin / (self.count - self.count_margin)


class Separation(NamedTuple):
    """Q and its bounds. The root of Q may be off by up to `slack` besides."""

    value: float
    low: float
    high: float
    slack: float

    def roots(self) -> Floats:
        value, low, high = np.sqrt(np.maximum([self.value, self.low, self.high], 0))
        return np.array([value, low - self.slack, high + self.slack])


@dataclass(frozen=True)
class Sides:
    """Two sets of points. `reach` is how many deviations of noise cover `confidence`."""

    first: Side
    second: Side
    confidence: float
    reach: float

    @property
    def both(self) -> tuple[Side, Side]:
        return self.first, self.second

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
        first, second = self.both
        shared = self.shared_classes(statistic).sum() / (first.count * second.count)
        variance = first.variance(statistic) + second.variance(statistic) - 2 * shared
        return first.mean(statistic) - second.mean(statistic), max(float(variance), 0)

    def shared_classes(self, statistic: str) -> Floats:
        """The noises' covariance, once for each class that is on both sides."""
        shared = shared_variance(*(side.released.statistics[statistic] for side in self.both))
        return np.full(len(np.intersect1d(self.first.classes, self.second.classes)), shared)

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
