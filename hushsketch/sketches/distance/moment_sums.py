"""Squared L2 distances from a noisy count, sum and sum of squares."""

import math

import numpy as np

from hushsketch.core.released import Released
from hushsketch.sketches.distance.geometry import Box
from hushsketch.sketches.points import discriminant
from hushsketch.sketches.points.margins import PointSums
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.vectors import COUNT_UNIT, VECTOR_UNIT, Floats, Integers


class Moments:
    """Works in units of the box's radius, from its centre."""

    def __init__(self, released: Released) -> None:
        params = released.blueprint.params
        self._box = box = Box(params)
        self._radii = box.radii(params["inner_balls"]) / box.radius
        # Where the points of each count are measured from.
        origins = np.array([np.zeros_like(box.anchor), box.anchor / box.radius])
        self._origins = origins[: len(self._radii)]
        units = {"count": COUNT_UNIT, "sums": VECTOR_UNIT, "squares": VECTOR_UNIT}
        parts = released.statistics
        self._values = {name: parts[name].values / unit for name, unit in units.items()}
        self._noise = {name: parts[name].variance / unit**2 for name, unit in units.items()}

    def counts(self) -> tuple[Floats, float]:
        return self._values["count"].sum(axis=1), self._noise["count"] * len(self._origins)

    def sums(self, queries: Floats, points: PointSet) -> PointSums:
        classes, most = points.classes, points.most_points
        total = {name: values[classes].sum(axis=0) for name, values in self._values.items()}
        y = (queries - self._box.centre) / self._box.radius
        squares = np.square(y).sum(axis=1)
        per_point = squares[:, None] + 0.5 - 2 * y @ self._origins.T
        value = (
            total["squares"] + per_point @ total["count"] - 2 * y @ (self._radii @ total["sums"])
        )
        variance = (
            self._noise["squares"]
            + self._noise["count"] * np.square(per_point).sum(axis=1)
            + self._noise["sums"] * 4 * squares * np.square(self._radii).sum()
        )
        rounding = most * (0.5 + np.abs(y).sum(axis=1)) / VECTOR_UNIT
        area = self._box.radius**2
        return PointSums(area * value, area**2 * len(classes) * variance, 0.0, area * rounding)

    def scores(self, queries: Floats, classes: Integers, counts: Floats) -> Floats:
        weights, offsets = discriminant.nearest_mean(*self._means(classes, counts))
        return (queries - self._box.centre) / self._box.radius @ weights + offsets

    def _means(self, classes: Integers, counts: Floats) -> tuple[Floats, Floats]:
        """Each class's mean, and the noise variance of one of its coordinates."""
        sums, noise = self._values["sums"][classes], self._noise["sums"]
        if len(self._radii) == 1:
            return sums[:, 0] / counts[:, None], noise / counts**2
        totals, factors = _total_of_balls(sums / math.sqrt(noise), self._radii)
        parts = self._values["count"][classes]
        clear = parts > 5 * math.sqrt(self._noise["count"])
        parts = parts * (clear | (parts == parts.max(axis=1, keepdims=True)))
        counts = discriminant.shrunk(parts.sum(axis=1), self._noise["count"])
        means = totals * math.sqrt(noise) / counts[:, None]
        means += parts @ self._origins / parts.sum(axis=1, keepdims=True)
        return means, noise * np.square(factors).sum(axis=1) / counts**2


def _total_of_balls(sums: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Each class's total of sums that have unit noise, and the weight that each sum got.

    Most balls are empty, so keep of each sum only the share that is not noise.
    """
    ratios = np.square(sums).mean(axis=2)
    # A large empty ball would drown the rest. Gaussian noise passes this once in e^12 at most.
    excess = 12 / sums.shape[2]
    occupied = ratios > 1 + 2 * math.sqrt(excess) + 2 * excess
    kept = occupied * (1 - 1 / ratios.clip(min=1))
    totals = np.einsum("cb,cbd->cd", kept * radii, sums)
    # What that dropped along the total's own direction has the noise of one coordinate only.
    directions = totals / np.linalg.norm(totals, axis=1, keepdims=True).clip(min=1e-9)
    along = np.einsum("cbd,cd->cb", sums, directions)
    dropped = (along * (1 - kept) * (np.abs(along) > 5)) @ radii
    return totals + dropped[:, None] * directions, kept * radii
