"""A hierarchy of interval sums."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.strategies.base import Strategy


class Tree(Strategy):
    """Level l sums runs of branching^l cells, times weights[l]. Its last run may be short."""

    def __init__(self, cells: int, branching: int, weights: Sequence[int]) -> None:
        self.cells, self.branching, self.weights = cells, branching, list(weights)
        self._widths = [min(branching**level, cells) for level in range(len(weights))]
        self._nodes = [-(-cells // width) for width in self._widths]
        self.rows = sum(self._nodes)

    @property
    def sensitivity(self) -> Sensitivity:
        # A cell lies under one node of each level.
        return Sensitivity(sum(map(abs, self.weights)), sum(w * w for w in self.weights))

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        levels = zip(self.weights, self._widths, strict=True)
        return np.vstack([weight * runs_of(columns, width).sum(axis=1) for weight, width in levels])

    def transpose(self, columns: Floats) -> Floats:
        levels = np.split(columns, np.cumsum(self._nodes)[:-1])
        cells = np.zeros((self.cells, columns.shape[1]))
        for weight, width, nodes in zip(self.weights, self._widths, levels, strict=True):
            cells += self._spread(weight * nodes, width)
        return cells

    def solve(self, columns: Floats) -> Floats:
        solved = columns / self.weights[0] ** 2
        for width, gain in self.gains:
            solved -= gain * self._spread(runs_of(gain * columns, width).sum(axis=1), width)
        return solved

    @cached_property
    def gains(self) -> list[tuple[int, Floats]]:
        """For each level above the cells, its width and a column g.

        By Sherman and Morrison's formula, a node takes gg' off the covariance of its own cells.
        """
        gains = []
        solved_ones = np.full((self.cells, 1), 1 / self.weights[0] ** 2)
        for weight, width in zip(self.weights[1:], self._widths[1:], strict=True):
            shrink = 1 + weight**2 * self._spread(runs_of(solved_ones, width).sum(axis=1), width)
            gains.append((width, solved_ones * weight / np.sqrt(shrink)))
            solved_ones = solved_ones / shrink
        return gains

    def _spread(self, nodes: Floats, width: int) -> Floats:
        return np.repeat(nodes, width, axis=0)[: self.cells]


def runs_of(columns: NDArray[Any], width: int) -> NDArray[Any]:
    """Reshaped to (runs, width, columns), with zeros after the last cell."""
    missing = -len(columns) % width
    if missing:
        columns = np.vstack([columns, np.zeros((missing, columns.shape[1]), columns.dtype)])
    return columns.reshape(-1, width, columns.shape[1])
