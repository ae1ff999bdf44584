"""Kernel sums, densities and classes."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate
from hushsketch.core.question import Question
from hushsketch.core.reader import Answer, Reader
from hushsketch.core.released import Released
from hushsketch.sketches.density.difference import DensityDifference
from hushsketch.sketches.density.feature_sums import FeatureSums
from hushsketch.sketches.density.grid.lattice import is_grid
from hushsketch.sketches.density.grid.mmd import grid_mmd
from hushsketch.sketches.density.grid.sums import GridSums
from hushsketch.sketches.density.mmd import feature_mmd
from hushsketch.sketches.density.sketch import density_shapes
from hushsketch.sketches.points.margins import bounded_estimate
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.questions import PointQuestions
from hushsketch.sketches.points.reader import SHARED_PARAMS, PointReader
from hushsketch.support.errors import QueryError

_WIDEST = 1e18  # bandwidth


class DensityReader(PointReader):
    """Kernel sums over a window's points, and classes. All of it adds across windows."""

    GRAMMAR = PointQuestions(
        "density:X,Y,...  kernel-sum:X,Y,...  classify:X,Y,...  count  (@CLASS picks one; on a "
        "grid, ~H after the point sets the bandwidth)",
        {"density": "density", "kernel-sum": "kernel_sum"},
        takes_bandwidth=True,
    )
    QUESTIONS = GRAMMAR.forms
    SEPARATION = "mmd"
    COMPARISONS = "mmd  density:X,Y,...  kernel-sum:X,Y,...  count  (@CLASS picks one)"
    PARAMS = (
        *SHARED_PARAMS,
        "kernel",
        "count_unit",
        "features",
        "unit",
        "second_moments",
        "bandwidth",
        "blocks",
        "offset",
        "rounding_variance",
        "clip",
        "distortion",
        "method",
        "cells",
        "geographic",
    )
    VERSION = 2

    def __init__(self, released: Released) -> None:
        super().__init__(released, density_shapes)
        self._is_linear = self._params["kernel"] == "inner-product"
        self._least = -1.0 if self._is_linear else 0.0  # of a kernel's values
        counts, unit = self.released.statistics["count"], self._params["count_unit"]
        self._class_counts = counts.values / unit, counts.variance / unit**2
        self._structure = (
            GridSums(self.released)
            if is_grid(self._params)
            else FeatureSums(self.released, *self._class_counts)
        )

    def kernel_sum(
        self,
        points: ArrayLike,
        label: Any = None,
        confidence: float = DEFAULT_CONFIDENCE,
        *,
        bandwidth: float | None = None,
    ) -> Estimate:
        """For each point y, the sum of kernel(x, y) over the summarised points x.

        Args:
            points: An array of shape (queries, dimension), or one bare point for a scalar answer.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that the interval holds the exact answer.
            bandwidth: With `method: grid`, any from the job's upward. The default is the job's.
        """
        (queries, single), width = self._queries(points), self._bandwidth(bandwidth)
        least = -math.inf if self._is_linear else 0

        def sums(held: PointSet) -> Estimate:
            found = held.structure.sums(queries, held, width)
            margin = found.margin(held.reach)
            return bounded_estimate(found.value, margin, held.confidence, single, least)

        ones, held = np.ones(len(queries)), self._points(label, confidence)
        return self._recorded_sums(sums, held, lambda: (self._least * ones, ones))

    def density(
        self,
        points: ArrayLike,
        label: Any = None,
        confidence: float = DEFAULT_CONFIDENCE,
        *,
        bandwidth: float | None = None,
    ) -> Estimate:
        """For each point y, the mean of kernel(x, y) over the summarised points x.

        Args:
            points: An array of shape (queries, dimension), or one bare point for a scalar answer.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that the interval holds the exact answer.
            bandwidth: With `method: grid`, any from the job's upward. The default is the job's.
        """
        (queries, single), width = self._queries(points), self._bandwidth(bandwidth)

        def means(held: PointSet) -> Estimate:
            sums = held.structure.sums(queries, held, width)
            count, doubt = held.count, held.count_margin
            value = np.clip(sums.value / max(count, doubt, 1), self._least, 1)
            margin: Any = math.inf
            if count > doubt:
                margin = (sums.margin(held.reach) + np.abs(value) * doubt) / (count - doubt)
            return bounded_estimate(value, margin, held.confidence, single, self._least, 1)

        return self._recorded_means(means, self._points(label, confidence), self._least, 1.0)

    def __sub__(self, other: "DensityReader") -> DensityDifference:
        """Each density, kernel sum and count here, less that there.

        It describes these data, and is no test.

        >>> change = (today["places"] - yesterday["places"]).density([2.35, 48.85])
        """
        return DensityDifference(self, self._comparable(other))

    def compare(
        self, other: Reader, question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        if Question.split(question, labelled=True).verb not in ("count", *self.GRAMMAR.verbs):
            return super().compare(other, question, confidence)
        asked = self.GRAMMAR.parse(question, self.dimension)
        return asked.answers(DensityDifference(self, self._comparable(other)), confidence)

    def mmd(
        self, other: "DensityReader", label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """The maximum mean discrepancy: 0 if both sets of points are spread alike.

        It is the root of the mean kernel within each set, less twice the mean between them.
        It describes these data, and is no test.

        Args:
            other: The same sketch over another span, or a `segment`.
            label: The class to take of each side that has classes.
            confidence: The chance that the interval holds the exact answer.
        """
        measure = grid_mmd if isinstance(self._structure, GridSums) else feature_mmd
        most = 2 if self._is_linear else math.sqrt(2)
        return self._separation(other, label, confidence, measure, most)

    def _bandwidth(self, asked: float | None) -> float:
        own = self._params.get("bandwidth", 1.0)
        if asked is None:
            return own
        if not isinstance(asked, Real) or not 0 < asked <= _WIDEST:
            raise QueryError(f"a bandwidth is a number above 0, up to {_WIDEST:g}; got {asked!r}")
        if asked != own and not isinstance(self._structure, GridSums):
            raise QueryError(
                "only `method: grid` answers at another bandwidth than the job's; ask without one"
            )
        if asked < own:
            raise QueryError(
                f"this grid is too coarse for a bandwidth of {asked:g}; ask for {own:g} or more"
            )
        return float(asked)
