"""Published methods to compare with. Their noise is seeded and continuous: for measuring only."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hushsketch.privacy.accounting.budget import largest_rho

Array = NDArray[Any]


def ring_sums(points: Array, queries: Array, ratio: float, rng: Generator) -> Array:
    """L1 on [0, 1] at epsilon 1 (Backurs, Lin, Mahabadi, Silwal and Tarnawski, 2024).

    A binary tree of noisy counts gives the count in each geometric ring round the query.
    """
    depth = 10
    leaves = np.histogram(points, 2**depth, (0, 1))[0]
    levels = [leaves.reshape(-1, 2**height).sum(axis=1) for height in range(depth + 1)]
    noisy = [level + rng.laplace(0, depth + 1, len(level)) for level in levels]

    def count_below(limits: Array) -> Array:
        cells = np.rint(limits.clip(0, 1) * 2**depth).astype(int)
        return sum(level[(cells >> h) - 1] * (cells >> h & 1) for h, level in enumerate(noisy))

    radii = np.append(ratio ** -np.arange(depth * np.log(2) / np.log(ratio)), 0)
    within = count_below(queries[:, None] + radii) - count_below(queries[:, None] - radii)
    return (within[:, :-1] - within[:, 1:]) @ (radii[:-1] + radii[1:]) / 2


def laplace_feature_density(points: Array, queries: Array, features: int, rng: Generator) -> Array:
    """Gaussian density of bandwidth 1 at epsilon 1 (Wagner, Naamad and Mishra, 2023)."""
    frequencies = rng.normal(0, 2**0.5, (points.shape[1], features))
    shifts = rng.uniform(0, 2 * np.pi, features)
    of_points, of_queries = (
        2**0.5 * np.cos((rows @ frequencies + shifts).astype(np.float32))
        for rows in (points, queries)
    )
    sums = of_points.sum(axis=0) + rng.laplace(0, 2**0.5 * features, features)
    return of_queries @ sums / (features * len(points))


def nearest_noisy_mean(points: Array, labels: Array, queries: Array, rng: Generator) -> Array:
    """For unit vectors at (1, 1e-5), with the class sizes given free."""
    sums = _noisy(np.eye(labels.max() + 1)[labels].T @ points, 1.0, rng)
    means = sums / np.bincount(labels)[:, None]
    return (queries @ means.T - np.square(means).sum(axis=1) / 2).argmax(axis=1)


def noisy_ridge(points: Array, labels: Array, queries: Array, rng: Generator) -> Array:
    """Ridge regression from noisy second moments, for unit vectors at (1, 1e-5)."""
    sums = _noisy(np.eye(labels.max() + 1)[labels].T @ points, 0.5, rng)
    moments = _noisy(points.T @ points, 0.5, rng)
    eigenvalues, directions = np.linalg.eigh((moments + moments.T) / 2)
    ridged = eigenvalues.clip(min=0) - eigenvalues.min() / 2
    return (queries @ directions / ridged @ directions.T @ sums.T).argmax(axis=1)


def _noisy(values: Array, share: float, rng: Generator) -> Array:
    return rng.normal(values, (2 * share * largest_rho(1, 1e-5)) ** -0.5)
