"""What the sketch, the planner and the reader need from a strategy matrix A."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.workload.queries import Block
from hushsketch.sketches.workload.spans import Floats, Span

Integers = NDArray[np.int64]

# Lets through a query whose weights were rounded to 24 bits to make an integer strategy.
_SPAN_TOLERANCE = 1e-6


class Strategy(ABC):
    """Vectors are the columns of two-dimensional arrays. Variances are per unit of noise."""

    cells: int
    rows: int
    disjoint = False  # true only if no cell is in two rows

    @property
    @abstractmethod
    def sensitivity(self) -> Sensitivity:
        """The largest L1 norm and squared L2 norm of a column, in exact arithmetic."""

    @abstractmethod
    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        """A x, exact for integers."""

    @abstractmethod
    def transpose(self, columns: Floats) -> Floats:
        """A' y."""

    @abstractmethod
    def solve(self, columns: Floats) -> Floats:
        """C v, where C is a symmetric generalised inverse of A'A."""

    def project(self, columns: Floats) -> Floats:
        """The part of each query that the rows span: all of it, unless a subclass says less."""
        return columns

    def misses(self, queries: Floats) -> Floats:
        """For each row, the largest weight in the part of it that isn't spanned."""
        return np.abs(self.project(queries.T).T - queries).max(axis=1)

    def spans(self, queries: Floats) -> NDArray[np.bool_]:
        return self.misses(queries) <= _SPAN_TOLERANCE * np.abs(queries).max(axis=1)

    def least_squares(self, measurements: Floats) -> Floats:
        measured = measurements[:, None]
        cells = self.solve(self.transpose(measured))
        # A second pass wins back the digits that the normal equations lose.
        return (cells + self.solve(self.transpose(measured - self.measure(cells))))[:, 0]

    def variances(self, block: Block) -> Floats:
        queries = block.matrix()
        return np.einsum("ij,ji->i", queries, self.solve(queries.T))

    def span_variances(self, span: Span) -> Floats:
        return span.quadratic_forms(self.solve)


def largest_column(matrix: Integers) -> Sensitivity:
    sizes = np.abs(matrix)
    if int(sizes.max()) ** 2 * len(matrix) >= 2**63:
        sizes = sizes.astype(object)
    return Sensitivity(int(sizes.sum(axis=0).max()), int((sizes * sizes).sum(axis=0).max()))


def product_sensitivity(factors: Sequence[Sensitivity]) -> Sensitivity:
    """A column of a Kronecker product is one column of each factor, and their norms multiply."""
    return Sensitivity(math.prod(f.l1 for f in factors), math.prod(f.l2_squared for f in factors))
