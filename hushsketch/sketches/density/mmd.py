"""The maximum mean discrepancy from sums of features (Gretton and others 2012).

Its square is the mean kernel within each set, less twice that between them. That is the squared
distance between the two mean feature vectors.

The paper is cited second-hand.
"""

import math

import numpy as np

from hushsketch.sketches.density.feature_sums import unseen_errors
from hushsketch.sketches.density.features import FourierFeatures, LinearFeatures, feature_map
from hushsketch.sketches.density.one_bit import cluster_distortions
from hushsketch.sketches.points.directions import GROUPS
from hushsketch.sketches.points.margins import CAUTION, approximation_margin
from hushsketch.sketches.points.separation import Separation, Sides
from hushsketch.sketches.points.vectors import Floats

_ANGLE_STEP = 2 * math.pi / 1024  # of the table of cosines


def feature_mmd(sides: Sides) -> Separation:
    params, features = sides.params, feature_map(sides.first.released.blueprint)
    gaps, variance = sides.difference("features")
    gaps, variance = gaps / params["unit"], (variance + _bit_variance(sides)) / params["unit"] ** 2
    slack = sum(
        side.scale_error(1) + _offset_error(sides, features) * side.count_margin / side.count
        for side in sides
    )
    if isinstance(features, LinearFeatures):
        return _linear(sides, features.unrotated(gaps), variance, slack)
    return _fourier(sides, features, gaps, variance, slack)


def _linear(sides: Sides, gaps: Floats, variance: float, slack: float) -> Separation:
    params = sides.params
    rounding = math.sqrt(len(gaps)) / (2 * params["unit"])
    if "clip" in params:  # the shuffle model rounds at random, but it clips
        along, across = cluster_distortions(params["features"], params["clip"])
        rounding = math.hypot(sides.reach * along, math.sqrt(params["features"]) * across)
    slack += sum(side.most_ratio * rounding for side in sides)
    return sides.squared_length(gaps, variance, slack)


def _fourier(
    sides: Sides, features: FourierFeatures, gaps: Floats, variance: float, slack: float
) -> Separation:
    params, weight = sides.params, features.weight
    groups = GROUPS * weight * (gaps**2 - variance).reshape(-1, GROUPS).sum(axis=0)
    value, noise = float(groups.mean()), weight * variance
    under, over = sides.margins(noise * weight * float(gaps @ gaps), len(gaps) * noise**2, noise)
    deviation, rounding = unseen_errors(features, params["kernel"])
    # Projections distort each distance by a share of itself. A missed part of the spectrum adds.
    low, high = (
        CAUTION * float(approximation_margin(groups[None], 0, unseen, sides.first.confidence)[0])
        for unseen in (2 * deviation * value, math.hypot(2 * deviation * value, weight))
    )
    slack += _ANGLE_STEP / 2
    return Separation(
        value, value - max(under, low) - 2 * rounding, value + max(over, high) + 2 * rounding, slack
    )


def _bit_variance(sides: Sides) -> float:
    """In the shuffle model each point adds noise of its own, which a summary shares with itself."""
    first, second = sides
    each = sides.params.get("rounding_variance", 0)
    both = np.intersect1d(first.classes, second.classes)
    if not (each and sides.covariance("features")):
        return each * (1 / first.count + 1 / second.count)
    counts = first.released.statistics["count"].values[both].sum()
    shared = min(counts / sides.params["count_unit"], first.count, second.count)
    return each * (first.count + second.count - 2 * shared) / (first.count * second.count)


def _offset_error(sides: Sides, features: FourierFeatures | LinearFeatures) -> float:
    """The length of the offset that each point adds. It cancels only as far as counts are right."""
    params = sides.params
    return params.get("offset", 0) / params["unit"] * math.sqrt(features.count * features.weight)
