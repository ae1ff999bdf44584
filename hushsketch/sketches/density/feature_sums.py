"""Kernel sums and classes from noisy sums of features."""

import math
from typing import Any

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.sketches.density.features import (
    POSITION_STEP,
    FourierFeatures,
    LinearFeatures,
    feature_map,
)
from hushsketch.sketches.density.one_bit import cluster_distortions
from hushsketch.sketches.density.spectrum import EUCLIDEAN_KERNELS
from hushsketch.sketches.points import discriminant
from hushsketch.sketches.points.directions import GROUPS
from hushsketch.sketches.points.margins import CAUTION, PointSums, approximation_margin
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.reader import in_steps
from hushsketch.sketches.points.vectors import MOMENT_UNIT, Floats, Integers

_CURVATURE = 0.55  # the most that t^2 k''(t) reaches in a Euclidean kernel k of squared distance t


class FeatureSums:
    def __init__(self, released: Released, counts: Floats, count_variance: float) -> None:
        self._params, self._statistics = released.blueprint.params, released.statistics
        self._features = feature_map(released.blueprint)
        self._counts, self._count_variance = counts, count_variance

    def _feature_sums(self, classes: Integers) -> Floats:
        """A row for each class."""
        offsets = self._params.get("offset", 0) * self._counts[classes, None]
        values = self._statistics["features"].values
        return (values[classes] - offsets) / self._params["unit"]

    def total(self, classes: Integers) -> Floats:
        return self._feature_sums(classes).sum(axis=0)

    def _feature_variance(self, classes: int, points: Any) -> Any:
        noise = classes * self._statistics["features"].variance
        rounding = points * self._params.get("rounding_variance", 0)
        return (noise + rounding) / self._params["unit"] ** 2

    def sums(self, queries: Floats, points: PointSet, bandwidth: float) -> PointSums:
        """The bandwidth can only be the job's."""
        classes, most, confidence = points.classes, points.most_points, points.confidence
        features, unit = self._features, self._params["unit"]
        sums = self.total(classes)
        variance = self._feature_variance(len(classes), most)
        if isinstance(features, LinearFeatures):
            value, totals, lengths, l1_lengths = self._products(features, queries, sums).T
            noise = variance * lengths**2
            approximation = self._clipping_margin(value, most * lengths, confidence)
            bias = 0 if "rounding_variance" in self._params else most * l1_lengths / (2 * unit)
        else:
            groups, totals = self._group_estimates(features, queries, sums)
            value, noise = groups.mean(axis=1), variance * features.weight
            unseen, bias = unseen_errors(features, self._params["kernel"])
            approximation = self._approximation(groups, noise, most * unseen, confidence)
            bias *= most
        offset_weights = totals * features.weight * self._params.get("offset", 0) / unit
        noise = noise + offset_weights**2 * len(classes) * self._count_variance
        return PointSums(value, noise, approximation, bias)

    def approximation_of(
        self, gap: Floats, queries: Floats, noise: Any, most: float, confidence: float
    ) -> Floats:
        """The margin for a difference of totals, which hold at most `most` points together."""
        features = self._features
        assert isinstance(features, FourierFeatures)
        groups, _ = self._group_estimates(features, queries, gap)
        # Projections distort like sets alike. A missed part of the spectrum needn't cancel.
        distortion = unseen_errors(features, self._params["kernel"])[0]
        length = math.sqrt(features.weight * gap @ gap)
        unseen = math.hypot(distortion * length, features.weight * most / math.sqrt(2))
        return self._approximation(groups, noise, unseen, confidence)

    def _approximation(
        self, groups: Floats, noise: Any, unseen: float, confidence: float
    ) -> Floats:
        # For Euclidean kernels, splitting frames into groups adds the caution.
        caution = 1 if self._params["kernel"] in EUCLIDEAN_KERNELS else CAUTION
        return caution * approximation_margin(groups, noise, unseen, confidence)

    def _clipping_margin(self, value: Floats, largest: Floats, confidence: float) -> Any:
        """In the shuffle model, a cluster's points err together, and most along themselves."""
        if "clip" not in self._params:
            return 0.0
        along, across = cluster_distortions(self._features.count, self._params["clip"])
        deviation = np.hypot(along * np.minimum(np.abs(value), largest), across * largest)
        return CAUTION * deviations(1 - confidence) * deviation

    @staticmethod
    def _products(features: LinearFeatures, queries: Floats, sums: Floats) -> Floats:
        """For each query's features: their product with the sums, total, L2 and L1 length."""

        def columns(rows: Floats) -> Floats:
            vectors = features(rows)
            lengths = [np.linalg.norm(vectors, order, axis=1) for order in (2, 1)]
            return np.column_stack([vectors @ sums, vectors.sum(axis=1), *lengths])

        return in_steps(columns, queries, features.count)

    @staticmethod
    def _group_estimates(
        features: FourierFeatures, queries: Floats, sums: Floats
    ) -> tuple[Floats, Floats]:
        """Each group's estimate of each kernel sum, and the total of each query's features."""
        index = np.arange(features.count)
        weights = np.zeros((features.count, GROUPS + 1), np.float32)
        weights[index, index % GROUPS] = sums * features.weight * GROUPS
        weights[:, -1] = 1
        products = in_steps(lambda rows: features(rows) @ weights, queries, features.count)
        return products[:, :-1], products[:, -1]

    def scores(self, queries: Floats, classes: Integers, counts: Floats) -> Floats:
        features = self._features
        counts = discriminant.shrunk(counts, self._count_variance)
        means = self._feature_sums(classes) / counts[:, None]
        noise = self._feature_variance(1, counts) / counts**2
        offsets: Any
        if "moments" in self._statistics:
            weights, offsets = discriminant.fisher(means, noise, *self._covariance(means, counts))
        elif isinstance(features, LinearFeatures):
            weights, offsets = discriminant.nearest_mean(means, noise)
        else:
            weights, offsets = discriminant.nearest_direction(means, noise)
        return in_steps(lambda rows: features(rows) @ weights, queries, features.count) + offsets

    def _covariance(self, means: Floats, counts: Floats) -> tuple[Floats, float]:
        """The covariance within classes, and the deviation of the noise off its diagonal."""
        moments, scale = self._statistics["moments"], MOMENT_UNIT**2 * counts.sum()
        lower = np.zeros((means.shape[1],) * 2)
        lower[np.tri(len(lower), dtype=bool)] = moments.values / (7 * scale)
        products = lower + lower.T + (7 / 5 - 2) * np.diag(np.diag(lower))
        between = means.T * counts @ means / counts.sum()
        return products - between, math.sqrt(moments.variance) / (7 * scale)


def unseen_errors(features: FourierFeatures, kernel: str) -> tuple[float, Any]:
    """What the groups' spread can't show, for one point: a deviation and a worst-case bias."""
    # A part of the spectrum as small as one frequency's share may have been missed.
    deviation = features.weight
    if features.blocks > 1:
        # The blocks' squared lengths add up exactly, which leaves an error of second order.
        projection = _CURVATURE / features.width * math.sqrt(2 / features.blocks)
        deviation = math.hypot(deviation, projection)
    # No kernel is steeper than 1, and two rounded positions differ by at most a step more.
    coordinates = features.blocks * features.width
    euclidean = kernel in EUCLIDEAN_KERNELS
    return deviation, POSITION_STEP * (math.sqrt(coordinates) if euclidean else coordinates)
