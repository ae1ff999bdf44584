"""One density less another.

Noise adds as errors of a known correlation do. Both sides have the same random features, so their
error of approximation is taken from the difference itself, where most of it cancels. With noise
e on a sum S and f on a count n, a density errs by (e - f S / n) / (n + f).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushsketch.core.comparing import least_kept, with_labels
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate
from hushsketch.core.event_correction import Ends, recorded
from hushsketch.sketches.density.feature_sums import FeatureSums
from hushsketch.sketches.density.grid.lattice import is_grid
from hushsketch.sketches.points.margins import PointSums, bounded_estimate
from hushsketch.sketches.points.reader import PointReader
from hushsketch.sketches.points.separation import Sides
from hushsketch.sketches.points.vectors import Floats


class DensityDifference:
    """Each answer of one reader less that of another. It describes these data, and is no test.

    Its methods take the same arguments as a `DensityReader`'s. A `label` is the class to take of
    each side that has classes.
    """

    def __init__(self, first: PointReader, second: PointReader) -> None:
        self._readers = first, second

    def count(self, label: Any = None, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """How many more points the first side has."""
        sides = self._sides(label, confidence)
        value = np.array([sides.first.count - sides.second.count])
        deviations = np.array([side.count_deviation for side in sides])
        margin = sides.reach * np.sqrt(_variance(sides, deviations))
        bounded = bounded_estimate(value, margin, confidence, True, -math.inf)
        return self._recorded(bounded, label, lambda side, own: side.count(own, confidence))

    def kernel_sum(
        self,
        points: ArrayLike,
        label: Any = None,
        confidence: float = DEFAULT_CONFIDENCE,
        *,
        bandwidth: float | None = None,
    ) -> Estimate:
        """For each point, how much the sum of the kernel rose. It grows with traffic."""
        queries, single = self._readers[0]._queries(points)
        value, margin = self._sums(self._sides(label, confidence), queries, bandwidth)
        return self._recorded(
            bounded_estimate(value, margin, confidence, single, -math.inf),
            label,
            lambda side, own: side.kernel_sum(points, own, confidence, bandwidth=bandwidth),
        )

    def density(
        self,
        points: ArrayLike,
        label: Any = None,
        confidence: float = DEFAULT_CONFIDENCE,
        *,
        bandwidth: float | None = None,
    ) -> Estimate:
        """For each point, how much the mean of the kernel rose. Each side has its own count."""

        def of_side(side: PointReader, own: Any) -> Estimate:
            return side.density(points, own, confidence, bandwidth=bandwidth)

        queries, single = self._readers[0]._queries(points)
        sides, most = self._sides(label, confidence), 1 - self._readers[0]._least
        if not any(side.may_be_empty for side in sides):
            value, margin = self._sums(sides, queries, bandwidth, as_means=True)
            bounded = bounded_estimate(value, margin, confidence, single, -most, most)
        else:  # a side that may be empty has no density to speak of
            first, second = (of_side(*each).bounded for each in with_labels(self._readers, label))
            bounded = Estimate(*_at_worst(first, second), confidence)
        return self._recorded(bounded, label, of_side)

    def _recorded(
        self, bounded: Estimate, label: Any, of_side: Callable[[PointReader, Any], Estimate]
    ) -> Estimate:
        """What bounding took may lie anywhere on each side, so none of it is taken to cancel."""
        bounded = replace(bounded, kept=least_kept(self._readers))
        if not any(side._correction for side in self._readers):
            return bounded
        first, second = (of_side(*each) for each in with_labels(self._readers, label))
        return recorded(bounded, _at_worst(first, second))

    def _sides(self, label: Any, confidence: float) -> Sides:
        labelled = with_labels(self._readers, label)
        return Sides.of(*(side._points(own, confidence) for side, own in labelled))

    def _sums(
        self, sides: Sides, queries: Floats, bandwidth: float | None, as_means: bool = False
    ) -> tuple[Floats, Floats]:
        """The differences and their margins of error. Each array has a row for each side."""
        reader, (first, second) = self._readers[0], sides
        weights = np.array([1 / side.count if as_means else 1.0 for side in sides])
        sums = [side.structure.sums(queries, side, reader._bandwidth(bandwidth)) for side in sides]
        values, variances, approximations, biases = (
            weights[:, None] * np.array([np.broadcast_to(each, len(queries)) for each in both])
            for both in zip(*sums, strict=True)
        )
        deviations = np.sqrt(weights[:, None] * variances)
        noise, approximation = _variance(sides, deviations), approximations.sum(axis=0)
        if isinstance(features := first.structure, FeatureSums) and not reader._is_linear:
            most = float(weights @ [side.most_points for side in sides])
            ours, theirs = (side.structure.total(side.classes) for side in sides)
            gap = weights[0] * ours - weights[1] * theirs
            approximation = features.approximation_of(gap, queries, noise, most, first.confidence)
        if as_means:
            largest = (values + np.copysign(sides.reach * deviations, values)).clip(-1, 1)
            of_counts = weights * [first.count_deviation, second.count_deviation]
            noise = noise + _variance(sides, largest * of_counts[:, None])
        difference = PointSums(values[0] - values[1], noise, approximation, biases.sum(axis=0))
        return difference.value, difference.margin(sides.reach)


def _variance(sides: Sides, deviations: Floats) -> Any:
    """Of the difference of two noises. Overlapping spans and running totals share some."""
    name = "nodes" if is_grid(sides.params) else "features"
    shared = sides.covariance(name)
    if "rounding_variance" in sides.params:  # the shuffle model's points add their own noise
        shared = min(shared, 0)
    product = math.prod(len(s.classes) * s.released.statistics[name].variance for s in sides)
    covariance = shared and shared / math.sqrt(product) * deviations.prod(axis=0)
    return np.maximum(np.square(deviations).sum(axis=0) - 2 * covariance, 0)


def _at_worst(first: Estimate, second: Estimate) -> Ends:
    return Ends(first.value - second.value, first.low - second.high, first.high - second.low)
