"""Linear discriminants from noisy class means. A point f goes to the largest of f @ W + b.

`noise` is the variance of one entry of each class's mean.
"""

import math
from typing import Any

import numpy as np

from hushsketch.sketches.points.vectors import Floats

_TINY = 1e-100


def nearest_mean(means: Floats, noise: Floats) -> tuple[Floats, Floats]:
    centre = means.mean(axis=0)
    weights, squares, _ = _in_discounted_metric(means - centre, noise)
    return weights, -centre @ weights - squares / 2


def nearest_direction(means: Floats, noise: Floats) -> tuple[Floats, float]:
    """For kernel features. This acts as the nearest mean where the kernel is wider than the
    classes, and as the highest density where it is narrower."""
    weights, squares, variances = _in_discounted_metric(means, noise)
    return weights / np.sqrt(np.maximum(squares, np.sqrt(variances) + _TINY)), 0.0


def fisher(
    means: Floats, noise: Floats, covariance: Floats, deviation: float
) -> tuple[Floats, Floats]:
    """Given the covariance within classes, with noise of this deviation off its diagonal."""
    observed, directions = np.linalg.eigh(covariance)
    # Noise alone gives eigenvalues up to `edge`. One above it overstates the variance along its
    # eigenvector, which is this by the theory of spiked random matrices.
    edge = 2 * deviation * math.sqrt(len(covariance))
    variances = np.sqrt(np.maximum(observed, edge) ** 2 - edge**2)
    variances += 0.15 * edge + 0.02 * variances.mean() + noise.mean() + _TINY
    centre = means.mean(axis=0)
    offsets = means - centre
    weights = directions @ (directions.T @ offsets.T / variances[:, None])
    squares = np.einsum("cf,fc->c", offsets, weights)
    squares -= noise * (1 / variances).sum() * (1 - 2 / len(means))
    return weights, -centre @ weights - squares / 2


def shrunk(values: Floats, variances: Any) -> Floats:
    """Pull noisy values together, as far as noise explains their differences."""
    spread = max(values.var(ddof=1) - np.mean(variances), _TINY)
    return values.mean() + (values - values.mean()) * spread / (spread + variances)


def _in_discounted_metric(means: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
    """Weights for the inner product with each mean, each mean's squared length, and its variance.

    The metric discounts the directions in which the means differ most, since the points of one
    class tend to vary along those too.
    """
    offsets = means - means.mean(axis=0)
    gram = offsets @ offsets.T
    ridge = 2 * np.trace(gram) / (len(means) - 1) + _TINY
    inverse = np.linalg.inv(gram + ridge * np.eye(len(means)))
    mixing = np.eye(len(means)) - (means @ offsets.T) @ (inverse - inverse.mean(axis=1)[:, None])
    weights = (mixing @ means).T
    # Noise lengthens a mean, and more so in a small class.
    kept_noise = np.diag(mixing).clip(0, 1) * noise
    excess = kept_noise * means.shape[1]
    squares = np.einsum("cf,fc->c", means, weights) - excess
    variances = 4 * kept_noise * (squares.clip(min=0) + excess)
    return weights, shrunk(squares, variances), variances
