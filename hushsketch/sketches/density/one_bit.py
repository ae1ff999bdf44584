"""A density sketch whose features are single random bits, for the shuffle model."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Blueprint
from hushsketch.sketches.density.features import LinearFeatures, feature_map
from hushsketch.sketches.points.vectors import Floats


def one_bit_blueprint(
    kernel: str,
    dimension: int,
    *,
    bandwidth: float = 1.0,
    features: int = 512,
    labels: Sequence[Any] | None = None,
    clip: float | None = None,
    seed: int = 0,
) -> Blueprint:
    """`inner-product` has dimension + 1 features, cut at `clip`. Other kernels have `features`."""
    params = {
        "version": 1,
        "dimension": dimension,
        "fields": None,
        "bounds": None,
        "labels": list(labels) if labels else None,
        "seed": seed,
        "kernel": kernel,
        "count_unit": 1,
        "offset": 0.5,
        "rounding_variance": 0.25,
    }
    if kernel != "inner-product":
        if features < 32 or features % 32:
            raise ValueError("`features` must be a positive multiple of 32")
        own = {"bandwidth": bandwidth, "features": features, "blocks": 1, "unit": 0.5}
        return Blueprint("density", params | own)
    clip = (dimension + 1) ** -0.5 if clip is None else clip
    if not 0 < clip <= 1:
        raise ValueError("`clip` must lie above 0 and at most at 1")
    gain, residual = _clipping_effect(dimension + 1, clip)
    # Rounded, so that every machine agrees on the fingerprint.
    unit, distortion = (float(f"{x:.6g}") for x in (gain / (2 * clip), residual / gain))
    own = {"features": dimension + 1, "clip": clip, "unit": unit, "distortion": distortion}
    return Blueprint("density", params | own)


def bit_probabilities(blueprint: Blueprint, points: NDArray[Any]) -> Floats:
    """The chance that each of a point's bits is 1, of shape (points, features)."""
    features = feature_map(blueprint)
    if isinstance(features, LinearFeatures):
        values = features.on_sphere(points) / blueprint.params["clip"]
    else:
        values = features(points).astype(np.float64)
    return (np.clip(values, -1, 1) + 1) / 2


@cache
def cluster_distortions(dimension: int, clip: float) -> tuple[float, float]:
    """The deviation of one point's residuals along itself, and along another unit vector.

    A cluster's points share their residuals, so nothing averages out. The second is therefore for
    residuals whose squared length lies three deviations above its mean.
    """
    z, weights = _coordinate(dimension)
    gain, _ = _clipping_effect(dimension, clip)
    residuals = np.clip(z, -clip, clip) / gain - z

    def deviation_of_sum(terms: Floats) -> float:
        """Over the coordinates. Their length is fixed, so the part that follows z^2 cancels."""
        (own, shared), (_, of_squares) = np.cov([terms, z * z], aweights=weights, bias=True)
        return math.sqrt(dimension * max(own - shared**2 / of_squares, 0))

    squared = dimension * np.average(residuals**2, weights=weights)
    squared += 3 * deviation_of_sum(np.square(residuals))
    return deviation_of_sum(z * residuals), math.sqrt(squared / (dimension - 1))


def _coordinate(dimension: int) -> tuple[Floats, Floats]:
    """Values of one coordinate of a random unit vector, and their weights."""
    angles = (np.arange(2**14) + 0.5) * np.pi / 2**14
    return np.cos(angles), np.sin(angles) ** (dimension - 2)


def _clipping_effect(dimension: int, clip: float) -> tuple[float, float]:
    """For a coordinate z of a random unit vector, clip(z) = gain z + a residual of this size."""
    z, weights = _coordinate(dimension)
    clipped = np.clip(z, -clip, clip)
    gain = np.average(clipped * z, weights=weights) * dimension
    variance = np.average((clipped - gain * z) ** 2, weights=weights) * dimension / (dimension - 1)
    return float(gain), round(float(np.sqrt(variance)), 12)
