"""Tables that turn a tree's nodes into the sum of |x - y|^p, for y anywhere on the line.

The tree's range is [0, 1]. A table has three equal parts: left of the range, inside it and right
of it. At distance e outside, it holds the sum over (1 + e)^p, on an even grid of e / (1 + e).
"""

from functools import cached_property, lru_cache

import numpy as np

from hushsketch.sketches.parts.l1_tree import coefficients
from hushsketch.sketches.points.vectors import Floats, Integers


class PowerTable:
    def __init__(self, power: float, cells: int) -> None:
        self.power, self.cells = power, cells
        self.steps = cells if power == 1 else max(cells, 256)  # L1 is linear between nodes
        self._nodes = nodes = np.linspace(0, 1, cells + 1)
        grid = np.linspace(0, 1, self.steps + 1)[:, None]
        left, right = 1 - grid[:-1] * (1 - nodes), 1 - (1 - grid[1:]) * nodes
        self.weights = coefficients(np.vstack([left, np.abs(grid - nodes), right]) ** power)

    def locate(self, y: Floats) -> tuple[Integers, Floats, Floats]:
        """For each y: the entry before it, how far it is to the next, and (1 + e)^p."""
        inside = np.clip(y, 0, 1)
        outside = y - inside
        stretch = 1 + np.abs(outside)
        position = (1 + inside + outside / stretch) * self.steps
        entry = np.clip(position.astype(np.int64), 0, 3 * self.steps - 1)
        return entry, position - entry, stretch if self.power == 1 else stretch**self.power

    @cached_property
    def masses(self) -> Floats:
        """Weights that give the mass at each point of the finest grid."""
        return coefficients(np.eye(self.cells + 1))

    @cached_property
    def squared_masses(self) -> Floats:
        """The quadratic form in the nodes that sums the squares of those masses."""
        return coefficients(np.ascontiguousarray(self.masses.T))

    @cached_property
    def pairs(self) -> Floats:
        """The quadratic form in the nodes that sums |x - x'|^p over all pairs of points."""
        distances = np.abs(self._nodes[:, None] - self._nodes) ** self.power
        return coefficients(coefficients(distances).T)

    @property
    def chord_gap(self) -> float:
        """For p above 1: the most that interpolating in x and then in y adds for one point."""
        p = self.power
        return sum(max((2 * n) ** -p, p * (p - 1) / (8 * n**2)) for n in (self.cells, self.steps))


power_table = lru_cache(maxsize=4)(PowerTable)
