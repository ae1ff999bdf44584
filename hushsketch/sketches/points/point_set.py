"""The points that a question is about: those that one release holds in some classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hushsketch.core.comparing import exact_variance
from hushsketch.core.released import Released
from hushsketch.sketches.points.vectors import Floats, Integers


@dataclass(frozen=True)
class PointSet:
    released: Released
    structure: Any  # what reads sums from the release, such as its `Trees`
    classes: Integers
    count: float  # noisy
    count_deviation: float
    most_points: float  # that the release's own noise leaves possible
    confidence: float  # of the question
    reach: float  # how many deviations of noise cover that

    @property
    def count_margin(self) -> float:
        return self.reach * self.count_deviation

    @property
    def may_be_empty(self) -> bool:
        """If so it has no mean, and the methods below don't apply."""
        return self.count <= self.count_margin + 0.5

    def mean(self, statistic: str) -> tuple[Floats, float]:
        """Over its points, and the variance of an entry."""
        noisy = self.released.statistics[statistic]
        mean = noisy.values[self.classes].sum(axis=0, dtype=np.float64) / self.count
        return mean, len(self.classes) * exact_variance(noisy) / self.count**2

    @property
    def most_ratio(self) -> float:
        """The most that the true count is, over the noisy one. So it scales a mean's error."""
        return 1 + self.count_margin / self.count

    def scale_error(self, length: float) -> float:
        """How far the count's noise moves a mean that is seen to have this length."""
        return length * self.count_margin / (self.count - self.count_margin)
