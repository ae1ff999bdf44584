"""Margins of error for sums over points."""

import math
from typing import Any, NamedTuple

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations
from hushsketch.sketches.points.directions import GROUPS
from hushsketch.sketches.points.vectors import Floats

# All queries share one seed, and so tend to miss together. Widening by this makes that rare.
CAUTION = 1.25


class PointSums(NamedTuple):
    """A sum over points for each query, and how it may err."""

    value: Floats
    variance: Any  # of its noise
    approximation: Any  # a margin, for an error that is independent of the noise
    bias: Any  # a bound

    def margin(self, reach: float) -> Floats:
        return np.hypot(reach * np.sqrt(self.variance), self.approximation) + self.bias


def approximation_margin(groups: Floats, noise: Any, unseen: Any, confidence: float) -> Floats:
    """For each row's mean, less its `noise` variance, plus a deviation that no group shows."""
    spread = np.maximum(groups.var(axis=1, ddof=1) / GROUPS - noise, 0)
    # Student's quantile, by its expansion round the normal one.
    z, freedom = deviations(1 - confidence), GROUPS - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t * np.sqrt(spread + unseen**2)


def bounded_estimate(
    value: Floats,
    margin: Any,
    confidence: float,
    single: bool,
    least: float = 0,
    most: float = math.inf,
) -> Estimate:
    """value +- margin, inside the range that the truth can have."""
    parts = [np.clip(part, least, most) for part in (value, value - margin, value + margin)]
    middle, low, high = (float(part[0]) if single else part for part in parts)
    return Estimate(middle, low, high, confidence)
