"""A four-way tree whose nodes carry position as well as count.

Level k has a grid of 4^k cells, and shares each point's mass between the two ends of its cell.
Level 1 keeps its five nodes. A finer level keeps only the nodes that the level above lacks, since
the others follow from those. So no count is held twice, and there is nothing to reconcile.

Source. Backurs, Lin, Mahabadi, Silwal and Tarnawski (2024) answer sums of L1 distances from a noisy
tree of counts for each coordinate.

The paper is cited second-hand, from the slides of a talk on it.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.core.sketch import Sensitivity, add_counters
from hushsketch.sketches.points.vectors import POSITIONS, STEP, Floats
from hushsketch.support.errors import QueryError
from hushsketch.support.packing import Arrays

_QUARTERS = np.array([0.25, 0.5, 0.75])
_NARROWEST = 1e-300  # so that a position's scale is finite
_HEAVIEST = 256  # so that a node holds billions of points without overflow


class L1Tree:
    """A tree for each coordinate of some points. It tells the sum of any function of a coordinate.

    >>> tree = L1Tree(low=[0], high=[16], cells=16)
    >>> tree.update([[4], [4], [99]])  # the last is clamped to 16
    >>> tree.statistics()["level1"] // 2**20  # points at 0, 4, 8, 12 and 16
    array([[[0, 2, 0, 0, 1]]])

    Args:
        low: Each coordinate's public lower bound. Points are clamped to the bounds.
        high: Each coordinate's upper bound.
        cells: How finely a coordinate is divided: 4, 16, 64, 256 or 1024.
        weights: From 1 to 256, for each coordinate. One of weight 2 has half the noise of one of 1.
        classes: How many sets of trees it keeps. A point is in one, so they cost no more budget.

    Attributes:
        counters: The exact nodes of each level, by class and coordinate. They are not private.
    """

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        cells: int = 256,
        weights: ArrayLike = 1,
        classes: int = 1,
    ) -> None:
        self.low, self.high = (np.array(end, np.float64, ndmin=1) for end in (low, high))
        is_box = self.low.ndim == 1 and self.low.shape == self.high.shape
        if not (is_box and np.isfinite(widths := self.high - self.low).all() and all(widths > 0)):
            raise ValueError("give a finite `low` and a higher `high` for each coordinate")
        if widths.min() < _NARROWEST:
            raise ValueError(
                f"`high` must be at least {_NARROWEST:g} above `low`; rescale the points"
            )
        if cells not in (4, 16, 64, 256, 1024):
            raise ValueError(f"`cells` is 4, 16, 64, 256 or 1024; got {cells!r}")
        self.weights = np.broadcast_to(np.array(weights, np.int64), self.low.shape)
        if not 1 <= self.weights.min() <= self.weights.max() <= _HEAVIEST or classes < 1:
            raise ValueError(
                f"`weights` are whole numbers from 1 to {_HEAVIEST}, and `classes` from 1"
            )
        self.cells, self.classes = cells, classes
        self.counters = {
            level_name(level): np.zeros((classes, len(self.low), level_size(level)), np.int64)
            for level in level_numbers(cells)
        }

    @property
    def grid(self) -> Floats:
        """For each coordinate, a row of the ends of its cells."""
        return np.linspace(self.low, self.high, self.cells + 1, axis=1)

    def update(self, points: ArrayLike, labels: ArrayLike | None = None) -> None:
        """Clamps and adds a batch, with a row for each point. `labels` are classes from 0."""
        rows = np.ascontiguousarray(points, np.float64)
        own = np.zeros(len(rows), np.int64) if labels is None else np.array(labels, np.int64)
        if own.ndim != 1 or rows.shape != (len(own), len(self.low)) or np.isnan(rows).any():
            raise ValueError(
                f"give a row of {len(self.low)} numbers, and any label, for each point"
            )
        if len(own) and not 0 <= own.min() <= own.max() < self.classes:
            raise ValueError(f"a label is a whole number under {self.classes}")
        for start in range(0, len(rows), STEP):
            self.add([(rows[start : start + STEP], own[start : start + STEP])])

    def add(self, blocks: Iterable[tuple[NDArray[Any], NDArray[np.int64]]]) -> None:
        """Adds blocks of points and labels, 2^15 points at most, which the caller has checked."""
        from hushsketch.sketches.points.vector_loops import TALLY_BITS, add_to_cells

        tallies = np.zeros((self.classes, len(self.low), self.cells + 1), np.int64)
        for points, labels in blocks:
            add_to_cells(points, self.low, self.high, labels, tallies)
        # A point gives its cell's upper end a mass equal to its offset, and the lower end the rest.
        offsets = tallies & (2**TALLY_BITS - 1)
        masses = (tallies >> TALLY_BITS) * (POSITIONS // self.cells) - offsets
        masses[..., 1:] += offsets[..., :-1]
        masses *= self.weights[:, None]
        self.absorb(dict(zip(self.counters, level_masses(masses), strict=True)))

    def sensitivity(self, pure: bool = False) -> dict[str, Sensitivity]:
        """On each level of each tree, a point adds non-negative parts of one weighted mass.

        Args:
            pure: Whether the noise is Laplace. It changes only how the levels share the budget.
        """
        return {
            level_name(level): Sensitivity(
                level_unit(level) * int(self.weights.sum()),
                level_unit(level) ** 2 * int((self.weights**2).sum()),
                level_share(level, pure),
            )
            for level in level_numbers(self.cells)
        }

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        """A copy of the exact nodes, as `level1`, `level2` and so on."""
        return {name: nodes.copy() for name, nodes in self.counters.items()}

    def state(self) -> Arrays:
        """The same arrays as `statistics`."""
        return self.statistics()

    def absorb(self, state: Arrays) -> None:
        """Adds the `state` of a tree that was made with the same arguments."""
        for name, nodes in self.counters.items():
            add_counters(nodes, state[name])

    def sum(
        self, released: Released, values: ArrayLike, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """Reads from a release the sum of a function over all points, classes and coordinates.

        The function is taken to be straight within each cell, and the interval covers the noise.

        Args:
            released: A reader's `released`.
            values: The function on the `grid`. For L1 distances, `abs(tree.grid - y[:, None])`.
            confidence: The chance that the interval holds the exact sum.
        """
        if np.shape(values) != self.grid.shape:
            raise QueryError(f"give the function on the tree's `grid`, in shape {self.grid.shape}")
        factors = coefficients(np.asarray(values, np.float64)) / self.weights[:, None]
        levels = [released.statistics[name] for name in self.counters]
        value = variance = 0.0
        for level, noisy in enumerate(levels, 1):
            own, factors = np.hsplit(factors, [level_size(level)])
            value += float((noisy.values * own).sum()) / level_unit(level)
            variance += (
                self.classes * noisy.variance * float((own**2).sum()) / level_unit(level) ** 2
            )
        margin = deviations(1 - check_confidence(confidence), *levels) * math.sqrt(variance)
        return Estimate(value, value - margin, value + margin, confidence)


def level_numbers(cells: int) -> range:
    return range(1, cells.bit_length() // 2 + 1)


def level_name(level: int) -> str:
    return f"level{level}"


def level_size(level: int) -> int:
    return 5 if level == 1 else 3 * 4 ** (level - 1)


def level_unit(level: int) -> int:
    """One point's mass."""
    return POSITIONS // 4**level


def level_share(level: int, pure: bool) -> float:
    """The split of the budget with the least mean squared error for L1, over the range."""
    # The mean over queries of the sum of the level's squared coefficients.
    weight = 25 / 24 if level == 1 else 17 / 96 / 16 ** (level - 1)
    return round(weight ** (1 / 3 if pure else 1 / 2), 6)


def level_masses(masses: NDArray[Any]) -> list[NDArray[Any]]:
    """Each level's nodes, coarsest first, from the masses on the finest grid (the last axis)."""
    levels = []
    while masses.shape[-1] > 5:
        inner = masses[..., :-1].reshape(*masses.shape[:-1], -1, 4)[..., 1:]
        levels.append(inner.reshape(*masses.shape[:-1], -1))
        first, second, third = np.moveaxis(inner, -1, 0)
        masses = 4 * masses[..., ::4]
        masses[..., :-1] += 3 * first + 2 * second + third
        masses[..., 1:] += first + 2 * second + 3 * third
    return [masses, *reversed(levels)]


def coefficients(values: Floats) -> Floats:
    """Weights for the nodes, level after level, that sum a function over the points.

    The last axis holds the function on the finest grid. A node's weight is the function's value
    there, less what the level above interpolates.
    """
    levels = []
    while values.shape[-1] > 5:
        inner = values[..., :-1].reshape(*values.shape[:-1], -1, 4)[..., 1:]
        values = values[..., ::4]
        line = values[..., :-1, None] * (1 - _QUARTERS) + values[..., 1:, None] * _QUARTERS
        levels.append((inner - line).reshape(*values.shape[:-1], -1))
    return np.concatenate([values, *reversed(levels)], axis=-1)
