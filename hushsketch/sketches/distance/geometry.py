"""The public geometry of a distance sketch: its box, and the axes that its trees lie along."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.sketches.points.directions import orthogonal_directions
from hushsketch.sketches.points.vectors import VECTOR_UNIT, Floats, bounds_of

_DIRECTION_UNIT = 2**16
# A point's projection on a random direction rarely passes this many times radius / sqrt(dimension).
_REACH = 3.5


class Box:
    def __init__(self, params: Mapping[str, Any]) -> None:
        self.low, self.high = bounds_of(params)
        self.centre, self.half = (self.low + self.high) / 2, (self.high - self.low) / 2
        self.radius = math.sqrt(math.fsum(self.half**2))
        # From the centre to the box's nearest point to zero, near which embeddings lie.
        self.anchor = np.clip(-self.centre, -self.half, self.half)

    def radii(self, inner_balls: int) -> Floats:
        """The ball round the centre, then ever smaller ones round the anchor."""
        return self.radius * np.array([1, *(math.sqrt(0.5 ** (k + 2)) for k in range(inner_balls))])


class CoordinateAxes:
    """A tree for each coordinate. Wider coordinates get more of the budget."""

    scale = 1.0
    deviation = 0.0

    def __init__(self, params: Mapping[str, Any]) -> None:
        self.low, self.high = bounds_of(params)
        self.weights = np.broadcast_to(np.array(params["weights"], np.int64), self.low.shape)

    def of_events(self, points: NDArray[Any]) -> NDArray[Any]:
        return points

    def of_queries(self, queries: Floats) -> Floats:
        return queries


class ProjectedAxes:
    """A tree for each random direction u. The sum of `scale` |u . z| is about the length of z."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        dimension, count = params["dimension"], params["projections"]
        self._box = box = Box(params)
        self._directions = _whole_directions(params["seed"], count, dimension)
        self._step = box.radius / VECTOR_UNIT
        extents = np.rint(box.half / self._step) @ np.abs(self._directions)
        reach = _REACH * VECTOR_UNIT * _DIRECTION_UNIT / math.sqrt(dimension)
        self.high = np.clip(extents, VECTOR_UNIT, reach)
        self.low = -self.high
        self.weights = np.ones(count, np.int64)
        halves = math.lgamma(dimension / 2) - math.lgamma((dimension + 1) / 2)
        mean_projection = math.exp(halves) / math.sqrt(math.pi)
        self.scale = self._step / _DIRECTION_UNIT / (mean_projection * count)
        # The estimate's relative deviation for one z. Orthogonal u, v have E|u.z v.z| = 2 / (pi d).
        frames = [dimension] * (count // dimension) + [count % dimension]
        variance = sum(
            (size + size * (size - 1) * 2 / math.pi) / dimension - (size * mean_projection) ** 2
            for size in frames
        )
        self.deviation = math.sqrt(variance) / (mean_projection * count)

    def of_events(self, points: NDArray[Any]) -> Floats:
        """Whole numbers with products far below 2^53: exact however BLAS orders the sums."""
        offsets = np.clip(points - self._box.centre, -self._box.half, self._box.half)
        return np.rint(offsets / self._step) @ self._directions

    def of_queries(self, queries: Floats) -> Floats:
        return (queries - self._box.centre) / self._step @ self._directions


def axes_of(params: Mapping[str, Any]) -> CoordinateAxes | ProjectedAxes:
    return ProjectedAxes(params) if "projections" in params else CoordinateAxes(params)


def distances(params: Mapping[str, Any], gaps: Floats) -> Floats:
    """Between points whose coordinates, along the last axis, are so far apart."""
    if "projections" in params:
        return np.linalg.norm(gaps, axis=-1)
    return (gaps ** params["power"]).sum(axis=-1)


@lru_cache(maxsize=64)
def _whole_directions(seed: int, count: int, dimension: int) -> Floats:
    directions = orthogonal_directions(seed, count, dimension, min(count, dimension))
    return np.ascontiguousarray(np.rint(directions.T * _DIRECTION_UNIT))
