"""Weighted k-means. SciPy's has no weights, and a reader shouldn't need scikit-learn.

The paper below is cited second-hand.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.sketches.nearest.candidates import at_length_one
from hushsketch.sketches.points.vectors import Floats, Integers

_ROUNDS, _TRIES = 40, 4
_NEAR_BEST = 0.03


class KMeans:
    """Seeded, so that a summary always gives the same topics. Directions keep length 1."""

    def __init__(self, points: NDArray[Any], weights: NDArray[Any], are_directions: bool) -> None:
        self.points, self._weights, self._are_directions = points, weights, are_directions
        self._squares, self._rng = np.einsum("ij,ij->i", points, points), np.random.default_rng(0)

    def best(self, count: int, starts: int) -> Floats:
        tries = (self._settled(self._seeds(count)) for _ in range(starts))
        return min(tries, key=lambda centres: self._distances(centres).min(axis=1) @ self._weights)

    def clearest(self, most: int) -> int:
        """The largest number of clusters that are about as distinct as any, by silhouette."""

        def silhouette(count: int) -> float:
            if len(centres := self.best(count, 2)) < count:
                return -np.inf
            distances = self._distances(centres)
            near, (own, other) = distances.argmin(axis=1), np.sqrt(np.sort(distances)[:, :2].T)
            # Its centre would lie further off without the point, and a lone point counts nothing.
            rest = 1 - self._weights / np.bincount(near, self._weights)[near].clip(1e-30)
            return (1 - (own + 1e-3 * other) / (rest * other).clip(1e-30)).clip(0) @ self._weights

        scores = {count: silhouette(count) / self._weights.sum() for count in range(2, most + 1)}
        return max((n for n in scores if scores[n] >= max(scores.values()) - _NEAR_BEST), default=1)

    def nearest(self, points: NDArray[Any], centres: Floats) -> Integers:
        return (points @ centres.T - np.einsum("ij,ij->i", centres, centres) / 2).argmax(axis=1)

    def centres(self, near: Integers, count: int, weights: NDArray[Any]) -> Floats:
        shares = (near == np.arange(count)[:, None]) * weights
        means = shares @ self.points / shares.sum(axis=1, keepdims=True).clip(1e-30)
        return at_length_one(means) if self._are_directions else means

    def _distances(self, centres: Floats) -> Floats:
        """Squared, with a row for each point."""
        squares = self._squares[:, None] + np.einsum("ij,ij->i", centres, centres)
        return np.maximum(squares - 2 * self.points @ centres.T, 0)

    def _seeds(self, count: int) -> Floats:
        """Greedy k-means++ (Arthur and Vassilvitskii 2007). Too few points give fewer."""
        left, seeds = np.full(len(self.points), 4 * self._squares.max() + 1e-30), list[int]()
        while len(seeds) < count and (chances := left * self._weights.astype(float)).any():
            tried = self._rng.choice(len(left), _TRIES, p=chances / chances.sum())
            after = np.minimum(left[:, None], self._distances(self.points[tried]))
            best = (self._weights @ after).argmin()
            left = after[:, best]
            left[tried[best]] = 0
            seeds.append(tried[best])
        return self.points[seeds]

    def _settled(self, centres: Floats) -> Floats:
        near = np.full(len(self.points), -1)
        for _ in range(_ROUNDS):
            if np.array_equal(near, near := self.nearest(self.points, centres)):
                break
            centres = self.centres(near, len(centres), self._weights)
        return centres
