"""Each coordinate's distribution function, from its tree.

A point shares its mass between the two nodes round it. So the mass on the nodes up to j counts
every point at or under node j, and none from node j + 1 on: it lies between the distribution
function's values there. A share q is reached where (1 - q) (mass below) - q (mass above) crosses
zero, and its interval is all the nodes at which that is within its noise of zero, and one more.
"""

from functools import lru_cache

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import ratio_bounds
from hushsketch.sketches.parts.l1_tree import coefficients
from hushsketch.sketches.points.vectors import Floats

Ends = tuple[Floats, Floats, Floats]


class Distribution:
    def __init__(self, nodes: Floats, variances: Floats, cells: int, reach: float) -> None:
        """`nodes` and `variances` are of one tree. `reach` is in standard deviations."""
        self._cells, self._reach = cells, reach
        weights, squares = _weights(cells)
        self._below, self._total = weights @ nodes, float(weights[-1] @ nodes)
        self._squares, self._cross = squares @ variances, weights @ (weights[-1] * variances)

    def quantile(self, q: float) -> tuple[float, float, float]:
        """As places in the bounds, from 0 to 1."""
        gaps, margins = self._below - q * self._total, self._margins(q)
        # Half of a node's own mass is from points above it.
        value = np.interp(
            0, np.append(-q * self._total, np.sort(gaps)), np.arange(-0.5, self._cells + 1)
        )
        if self._total <= self._margins(0)[-1]:
            return float(np.clip(value / self._cells, 0, 1)), 0.0, 1.0
        low = np.argmax(gaps >= -margins) - 1
        high = self._cells + 2 - np.argmax(np.append(True, gaps <= margins)[::-1])
        value, low, high = np.clip(np.array([value, low, high]) / self._cells, 0, 1)
        return value, min(low, value), max(high, value)

    def shares_up_to(self, places: Floats) -> Ends:
        """The share of the points at or under each place in the bounds."""
        # The shares q that are within noise solve a q^2 - 2 b q + c <= 0, at each node.
        spread = self._reach**2
        a = self._total**2 - spread * self._squares[-1]
        b = self._below * self._total - spread * self._cross
        c, is_bounded = self._below**2 - spread * self._squares, a > 0 and self._total > 0
        least, most = ratio_bounds(a, b, c, is_bounded, [[0], [1]]) + np.array([[-1e-9], [1e-9]])
        # Node j is whole in the mass up to j, and node j + 1 is not in it at all.
        position = places * self._cells
        low = np.append(0, least)[np.floor(position).clip(0, self._cells).astype(int)]
        high = most[(np.floor(position) + 1).clip(0, self._cells).astype(int)]
        rising = np.sort(self._below) / max(self._total, 1e-9)
        value = np.interp(position, np.arange(self._cells + 1) + 0.5, rising).clip(low, high)
        outside = np.where(places < 0, 0.0, 1.0)
        inside = (places >= 0) & (places < 1)
        value, low, high = (np.where(inside, end.clip(0, 1), outside) for end in (value, low, high))
        return value, low, high

    def _margins(self, q: float) -> Floats:
        variance = self._squares - 2 * q * self._cross + q**2 * self._squares[-1]
        return self._reach * np.sqrt(np.maximum(variance, 0)) + 1e-9


def place_of(q: float, shares: Estimate) -> Floats:
    """A quantile's value and ends, from 0 to 1, given shares at the cells' middles, in columns."""
    cells = len(shares.value)
    middles = np.concatenate([[-0.5], np.arange(cells) + 0.5, [cells + 0.5]])
    value = [np.interp(q, [0, *np.sort(column), 1], middles) for column in shares.value.T]
    ends = np.ones((1, len(value)), bool)
    low = np.argmax(np.vstack([shares.high >= q, ends]), axis=0)
    high = cells - np.argmax(np.vstack([(shares.low <= q)[::-1], ends]), axis=0)
    return np.array([value, low, high]) / cells


@lru_cache(maxsize=4)
def _weights(cells: int) -> tuple[Floats, Floats]:
    """Row j sums the mass on the nodes up to j. Then their squares."""
    weights = coefficients(np.tri(cells + 1))
    return weights, weights**2
