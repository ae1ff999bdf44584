"""A weighted set of marginal tables.

Arrays over sets of attributes have shape (2, 2, ...), with index 1 where an attribute is in the
set. A'A has one eigenspace for each set: the tables that vary with those attributes alone and sum
to zero along each of them. Each walk below decides one attribute at a time, so tables share sums.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.workload.queries import Block, Boxes
from hushsketch.sketches.workload.spans import Floats, Span, along_axes
from hushsketch.sketches.workload.strategies.base import Integers, Strategy, largest_column


class Marginals(Strategy):
    """Each table whose weight isn't zero, times that weight, in the order of `weights`."""

    def __init__(self, shape: tuple[int, ...], weights: Integers) -> None:
        self.shape, self.weights = shape, weights
        self._sizes = [math.prod(compress(shape, kept)) for kept in np.argwhere(weights)]
        self.cells, self.rows = math.prod(shape), sum(self._sizes)
        self.disjoint = len(self._sizes) == 1

    @property
    def sensitivity(self) -> Sensitivity:
        # A cell lies in one entry of each table.
        return largest_column(self.weights.reshape(-1, 1))

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        tables = _tables(columns.reshape(*self.shape, -1), self.weights)
        return np.vstack([table.reshape(-1, columns.shape[1]) for table in tables])

    def transpose(self, columns: Floats) -> Floats:
        tables = iter(np.split(columns, np.cumsum(self._sizes)[:-1]))
        return self._flat(_spread(tables, (*self.shape, -1), self.weights), columns)

    def solve(self, columns: Floats) -> Floats:
        return self._flat(_rescaled(columns.reshape(*self.shape, -1), self._inverses), columns)

    def project(self, columns: Floats) -> Floats:
        return self._flat(_rescaled(columns.reshape(*self.shape, -1), self._inverses > 0), columns)

    def variances(self, block: Block) -> Floats:
        if not isinstance(block, Boxes):
            return super().variances(block)
        maps = [span_energies(span).__matmul__ for span in block.spans]
        return along_axes(self._inverses.reshape(-1, 1), self.weights.shape, maps)[:, 0]

    @cached_property
    def _inverses(self) -> Floats:
        strengths = eigenvalues(self.weights.astype(float) ** 2, self.shape)
        return np.divide(1, strengths, out=np.zeros_like(strengths), where=strengths > 0)

    def _flat(self, table: Floats, like: Floats) -> Floats:
        return np.broadcast_to(table, (*self.shape, like.shape[1])).reshape(self.cells, -1)


def eigenvalues(squared_weights: Floats, shape: tuple[int, ...]) -> Floats:
    strengths = squared_weights
    for axis, size in enumerate(shape):
        summed, kept = np.split(strengths, 2, axis)
        strengths = np.concatenate([size * summed + kept, kept], axis)
    return strengths


def span_energies(span: Span) -> Floats:
    """Each interval's squared length, split into its constant part and the rest."""
    lengths = span.lengths()
    constant = lengths * lengths / span.size
    return np.column_stack([constant, lengths - constant])


def row_energies(table: Floats, axis: int = 0) -> Floats:
    """The squared length, in each eigenspace, of queries that lie along the table's last axis."""
    if axis == table.ndim - 1:
        return (table * table).sum()
    mean = table.mean(axis, keepdims=True)
    constant = table.shape[axis] * row_energies(mean, axis + 1)
    return np.stack([constant, row_energies(table - mean, axis + 1)])


def _tables(table: NDArray[Any], weights: Any, axis: int = 0) -> Iterator[NDArray[Any]]:
    if not weights.ndim:
        yield table * int(weights)
        return
    if weights[0].any():
        yield from _tables(table.sum(axis, keepdims=True), weights[0], axis + 1)
    if weights[1].any():
        yield from _tables(table, weights[1], axis + 1)


def _spread(tables: Iterator[Floats], shape: tuple[int, ...], weights: Any, axis: int = 0) -> Any:
    if not weights.any():
        return 0.0
    if not weights.ndim:
        return weights * next(tables).reshape(shape)
    summed = _spread(tables, (*shape[:axis], 1, *shape[axis + 1 :]), weights[0], axis + 1)
    return summed + _spread(tables, shape, weights[1], axis + 1)


def _rescaled(table: Floats, gains: Any, axis: int = 0) -> Any:
    """The table, with its part in each eigenspace multiplied by that one's gain."""
    if not gains.ndim:
        return gains * table
    mean = table.mean(axis, keepdims=True)
    constant = _rescaled(mean, gains[0], axis + 1)
    return constant + _rescaled(table - mean, gains[1], axis + 1) if gains[1].any() else constant
