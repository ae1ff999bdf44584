"""Strategies whose weights are written out."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.workload.spans import Floats, Span
from hushsketch.sketches.workload.strategies.base import Integers, Strategy, largest_column


class Identity(Strategy):
    sensitivity = Sensitivity(1, 1)
    disjoint = True

    def __init__(self, cells: int) -> None:
        self.cells = self.rows = cells

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        return columns

    transpose = solve = measure

    def span_variances(self, span: Span) -> Floats:
        return span.lengths()


class Rows(Strategy):
    """Any matrix, of any rank."""

    def __init__(self, matrix: Integers) -> None:
        self.matrix = matrix
        self.rows, self.cells = matrix.shape

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return largest_column(self.matrix)

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        return self.matrix @ columns

    def transpose(self, columns: Floats) -> Floats:
        return self.matrix.T @ columns

    def solve(self, columns: Floats) -> Floats:
        strengths, basis = self._spectrum
        return basis @ (basis.T @ columns / strengths[:, None])

    def project(self, columns: Floats) -> Floats:
        basis = self._spectrum[1]
        return basis @ (basis.T @ columns)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """The positive eigenvalues of A'A and their vectors, by the smaller of A'A and AA'."""
        matrix = self.matrix.astype(float)
        wide = self.rows < self.cells
        strengths, basis = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
        kept = strengths > 1e-11 * strengths[-1]
        strengths, basis = strengths[kept], basis[:, kept]
        return strengths, (matrix.T @ basis / np.sqrt(strengths) if wide else basis)


class Stacked(Strategy):
    """A positive weight on each cell, followed by a few more rows."""

    def __init__(self, diagonal: Integers, extra: Integers) -> None:
        self.diagonal, self.extra = diagonal, extra
        self.cells, self.rows = len(diagonal), len(diagonal) + len(extra)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return largest_column(np.vstack([self.diagonal, self.extra]))

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        return np.vstack([self.diagonal[:, None] * columns, self.extra @ columns])

    def transpose(self, columns: Floats) -> Floats:
        own, extra = np.split(columns, [self.cells])
        return self.diagonal[:, None] * own + self.extra.T @ extra

    def solve(self, columns: Floats) -> Floats:
        gain = self._gain
        return columns / self.diagonal[:, None] ** 2 - gain.T @ (gain @ columns)

    @cached_property
    def _gain(self) -> Floats:
        """By Woodbury's identity, the extra rows take gain'gain off the diagonal's covariance."""
        scaled = self.extra / self.diagonal
        root = np.linalg.cholesky(np.eye(len(scaled)) + scaled @ scaled.T)
        return np.linalg.solve(root, scaled / self.diagonal)
