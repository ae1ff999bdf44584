"""Sums of distances, and classes by distance."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_share
from hushsketch.core.event_correction import Ends, recorded
from hushsketch.core.released import Released
from hushsketch.sketches.distance.distribution import Distribution, place_of
from hushsketch.sketches.distance.energy import moment_energy, tree_energy
from hushsketch.sketches.distance.geometry import distances
from hushsketch.sketches.distance.moment_sums import Moments
from hushsketch.sketches.distance.sketch import distance_shapes
from hushsketch.sketches.distance.tree_sums import Trees
from hushsketch.sketches.points.margins import bounded_estimate
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.questions import PointQuestions, coordinate_names
from hushsketch.sketches.points.reader import SHARED_PARAMS, PointReader
from hushsketch.sketches.points.vectors import Floats, bounds_of
from hushsketch.support.errors import QueryError


class DistanceReader(PointReader):
    """Sums of distances to a window's points, and classes. All of it adds across windows."""

    GRAMMAR = PointQuestions(
        "distance:X,Y,...  classify:X,Y,...  quantile:Q  cdf:X,Y,...  count  (@CLASS picks one)",
        {
            "distance": "distance_sum",
            "distance-sum": "distance_sum",
            "quantile": "quantile",
            "cdf": "cdf",
        },
    )
    QUESTIONS = GRAMMAR.forms
    SEPARATION = "energy-distance"
    COMPARISONS = "energy-distance  (@CLASS picks one)"
    PARAMS = (*SHARED_PARAMS, "metric", "power", "cells", "weights", "projections", "inner_balls")

    def __init__(self, released: Released) -> None:
        super().__init__(released, distance_shapes)
        self._structure = Trees(released) if "cells" in self._params else Moments(released)
        self._class_counts = self._structure.counts()

    def distance_sum(
        self, points: ArrayLike, label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """For each point y, in or out of the bounds, the sum of its distances to the points.

        Args:
            points: An array of shape (queries, dimension), or one bare point for a scalar answer.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that the interval holds the exact answer.
        """
        (queries, single), held = self._queries(points), self._points(label, confidence)

        def sums(held: PointSet) -> Estimate:
            with np.errstate(over="ignore", invalid="ignore"):
                found = held.structure.sums(queries, held)
                margin = found.margin(held.reach)
            if not np.isfinite(margin).all():
                raise QueryError(
                    "a query is so far out that its sum overflows; ask nearer the bounds"
                )
            return bounded_estimate(found.value, margin, held.confidence, single)

        return self._recorded_sums(sums, held, partial(self._extremes, queries))

    def quantile(
        self, q: float, label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """A quantile of each coordinate, as an array. The metric must be `l1` or `lp`.

        Args:
            q: Between 0 and 1, such as 0.95.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that each interval holds the exact answer.
        """
        trees = self._distributions(self._points(label, confidence))
        ends = np.array([each.quantile(check_share(q)) for each in trees])
        low, high = bounds_of(self._params)
        value, least, most = low + (high - low) * ends.T
        first = Estimate(value, least, most, confidence, coordinate_names(self._params))
        if not self._correction:
            return first
        middles = (np.arange(self._params["cells"]) + 0.5) / self._params["cells"]
        shares = self.cdf(low + (high - low) * middles[:, None], label, confidence)
        moved = place_of(q, shares) - place_of(q, shares.bounded)
        value, least, most = low + (high - low) * (ends.T + moved).clip(0, 1)
        return recorded(first, Ends(value, least, most))

    def cdf(
        self, points: ArrayLike, label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """For each coordinate of each point, the share of points that are at or under it there.

        Args:
            points: An array of shape (queries, dimension), or one bare point. The answer has the
                same shape.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that each interval holds the exact answer.
        """
        (queries, single), (low, high) = self._queries(points), bounds_of(self._params)
        held, places = self._points(label, confidence), (queries - low) / (high - low)

        def shares(held: PointSet) -> Estimate:
            pairs = zip(self._distributions(held), places.T, strict=True)
            ends = np.stack([tree.shares_up_to(column) for tree, column in pairs], axis=-1)
            value, least, most = ends[:, 0] if single else ends
            names = coordinate_names(self._params) if single else None
            return Estimate(value, least, most, held.confidence, names)

        # Outside the bounds, every point is on one side.
        own = places[0] if single else places
        return self._recorded_means(shares, held, 1.0 * (own >= 1), 1.0 * (own >= 0))

    def energy_distance(
        self, other: "DistanceReader", label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """Twice the mean distance between the two sets of points, less the mean within each.

        It is 0 if they are spread alike. Under `l2-squared` and `lp:2` it sees only their means.
        It describes these data, and is no test.

        Args:
            other: The same sketch over another span, or a `segment`.
            label: The class to take of each side that has classes.
            confidence: The chance that the interval holds the exact answer.
        """
        if not self._has_energy:
            raise QueryError(
                f"{self._params['metric']} has no energy distance; use a metric with P up to 2"
            )
        low, high = bounds_of(self._params)
        widest = distances(self._params, high - low)
        measure = tree_energy if isinstance(self._structure, Trees) else moment_energy
        return _squared(self._separation(other, label, confidence, measure, math.sqrt(2 * widest)))

    def usual_comparisons(self) -> list[str]:
        return super().usual_comparisons() if self._has_energy else []

    @property
    def _has_energy(self) -> bool:
        return bool(self._params["power"] <= 2)

    def _extremes(self, queries: Floats) -> tuple[Floats, Floats]:
        """From each query, the distances to the nearest and the farthest point in the bounds."""
        low, high = bounds_of(self._params)
        near = distances(self._params, np.abs(queries - queries.clip(low, high)))
        return near, distances(self._params, np.maximum(queries - low, high - queries))

    def _distributions(self, held: PointSet) -> Iterator[Distribution]:
        if not isinstance(held.structure, Trees) or "projections" in self._params:
            raise QueryError("quantiles need a tree for each coordinate; use the metric l1 or lp:P")
        return held.structure.distributions(held)


def _squared(root: Estimate) -> Estimate:
    bounded = root._bounded and _squared(root._bounded)
    return replace(root, value=root.value**2, low=root.low**2, high=root.high**2, _bounded=bounded)
