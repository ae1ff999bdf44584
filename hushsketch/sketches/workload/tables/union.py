"""The strategy: parts that each measure one table. Their sensitivity is declared here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Blueprint, Sensitivity
from hushsketch.sketches.workload.spans import Floats, along_axes
from hushsketch.sketches.workload.strategies import (
    Constants,
    Identity,
    Strategy,
    describe_strategy,
    load_strategy,
)
from hushsketch.sketches.workload.strategies.base import largest_column, product_sensitivity
from hushsketch.sketches.workload.tables.queries import Axes, Line

# The rows of `Factor.covariances`: a query's mean with itself, with the rest, and the rest's own.
MEAN, CROSS, REST = range(3)

_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Factor:
    """Along one attribute of n cells: the strategy A or, if centred, A (n I - J) for J of ones."""

    strategy: Strategy
    centred: bool

    @property
    def size(self) -> int:
        return self.strategy.cells

    @property
    def plain(self) -> bool:
        return isinstance(self.strategy, Identity)

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        if self.centred:
            columns = self.size * columns - columns.sum(axis=0)
        return self.strategy.measure(columns)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """The largest norms of a column, in exact integers."""
        size = self.size
        if not self.centred:
            return self.strategy.sensitivity
        if self.plain:  # one entry is n - 1, and the others are -1
            return Sensitivity(2 * (size - 1), size * (size - 1))
        cells = np.arange(size)
        units = (cells[:, None] == cells[first : first + _CHUNK] for first in cells[::_CHUNK])
        bounds = [largest_column(self.measure(unit.astype(np.int64))) for unit in units]
        return Sensitivity(max(b.l1 for b in bounds), max(b.l2_squared for b in bounds))

    def estimate(self, measured: Floats) -> Floats:
        """The cells by least squares. If centred, they are right up to a constant."""
        return self.strategy.solve(self.strategy.transpose(measured)) / self._gain

    def covariances(self, line: Line) -> Floats:
        """Per unit of noise on the measurements, with a column for each query of the line."""
        shares = line.lengths() / self.size
        with_total = line.answer(self.strategy.solve(np.ones((self.size, 1))))[:, 0]
        whole = line.lengths() if self.plain else line.quadratic_forms(self.strategy.solve)
        mean, cross = shares**2 * self.total_variance, shares * with_total / self._gain**2
        return np.array([mean, cross - mean, whole / self._gain**2 - 2 * cross + mean])

    @cached_property
    def total_variance(self) -> float:
        return float(self.strategy.solve(np.ones((self.size, 1))).sum()) / self._gain**2

    @property
    def _gain(self) -> int:
        return self.size if self.centred else 1


@dataclass(frozen=True, eq=False)
class TablePart:
    """`weight` times the Kronecker product of the factors, applied to the table of `axes`."""

    axes: Axes
    factors: tuple[Factor, ...]
    weight: int = 1

    @property
    def rows(self) -> int:
        return math.prod(factor.strategy.rows for factor in self.factors)

    @property
    def sensitivity(self) -> Sensitivity:
        return product_sensitivity([f.sensitivity for f in self.factors]).times(self.weight)

    def measure(self, table: NDArray[Any]) -> NDArray[Any]:
        maps = [factor.measure for factor in self.factors]
        return self.weight * along_axes(table.reshape(-1, 1), table.shape, maps)[:, 0]

    def estimate(self, measured: Floats) -> Floats:
        rows = [factor.strategy.rows for factor in self.factors]
        table = along_axes(measured[:, None], rows, [factor.estimate for factor in self.factors])
        return table.reshape([factor.size for factor in self.factors]) / self.weight


@dataclass(frozen=True, eq=False)
class TableUnion:
    """The parts' rows, one part after another."""

    parts: Sequence[TablePart]
    centred: bool

    @classmethod
    def load(cls, blueprint: Blueprint, shape: Sequence[int]) -> "TableUnion":
        description, constants = blueprint.params["strategy"], blueprint.constants
        centred = description["centred"]
        factors = [Factor(load_strategy(f, constants), centred) for f in description["factors"]]
        parts = [
            TablePart(tuple(axes), tuple(factors[index] for index in indices), weight)
            for axes, indices, weight in description["parts"]
        ]
        if any([f.size for f in p.factors] != [shape[axis] for axis in p.axes] for p in parts):
            raise ValueError("a factor doesn't have its attribute's size")
        return cls(parts, centred)

    def describe(self, constants: Constants) -> dict[str, Any]:
        used = dict.fromkeys(factor for part in self.parts for factor in part.factors)
        index = {factor: place for place, factor in enumerate(used)}
        return {
            "form": "union",
            "centred": self.centred,
            "factors": [describe_strategy(factor.strategy, constants) for factor in used],
            "parts": [[list(p.axes), [index[f] for f in p.factors], p.weight] for p in self.parts],
        }

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """An event adds 1 to one cell of every table, and so one column of every part."""
        bounds = [part.sensitivity for part in self.parts]
        return Sensitivity(sum(b.l1 for b in bounds), sum(b.l2_squared for b in bounds))
