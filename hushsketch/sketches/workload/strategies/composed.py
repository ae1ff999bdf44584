"""Strategies made of other strategies."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.workload.queries import Block, Boxes
from hushsketch.sketches.workload.spans import Floats, along_axes
from hushsketch.sketches.workload.strategies.base import (
    Integers,
    Strategy,
    product_sensitivity,
)


class Product(Strategy):
    """The Kronecker product of one strategy for each attribute."""

    def __init__(self, factors: Sequence[Strategy]) -> None:
        self.factors = factors
        self.cells = math.prod(factor.cells for factor in factors)
        self.rows = math.prod(factor.rows for factor in factors)
        self.disjoint = all(factor.disjoint for factor in factors)

    @property
    def sensitivity(self) -> Sensitivity:
        return product_sensitivity([factor.sensitivity for factor in self.factors])

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        return self._over_cells(columns, [factor.measure for factor in self.factors])

    def transpose(self, columns: Floats) -> Floats:
        sizes = [factor.rows for factor in self.factors]
        return along_axes(columns, sizes, [factor.transpose for factor in self.factors])

    def solve(self, columns: Floats) -> Floats:
        return self._over_cells(columns, [factor.solve for factor in self.factors])

    def project(self, columns: Floats) -> Floats:
        if all(type(factor).project is Strategy.project for factor in self.factors):
            return columns  # every factor spans everything
        return self._over_cells(columns, [factor.project for factor in self.factors])

    def variances(self, block: Block) -> Floats:
        if not isinstance(block, Boxes):
            return super().variances(block)
        pairs = zip(self.factors, block.spans, strict=True)
        return reduce(np.multiply.outer, [f.span_variances(span) for f, span in pairs]).ravel()

    def _over_cells(self, columns: NDArray[Any], maps: list[Callable[..., Any]]) -> NDArray[Any]:
        return along_axes(columns, [factor.cells for factor in self.factors], maps)


class Grouped(Strategy):
    """Adds cell j, times ratios[j], into groups[j], and measures the groups with `inner`."""

    def __init__(self, groups: Integers, ratios: Integers, inner: Strategy) -> None:
        self.groups, self.ratios, self.inner = groups, ratios[:, None], inner
        self.cells, self.rows, self.disjoint = len(groups), inner.rows, inner.disjoint

    @cached_property
    def sensitivity(self) -> Sensitivity:
        # A column is one column of `inner`, times the cell's ratio.
        ratio, inner = int(np.abs(self.ratios).max()), self.inner.sensitivity
        return Sensitivity(ratio * inner.l1, ratio**2 * inner.l2_squared)

    def measure(self, columns: NDArray[Any]) -> NDArray[Any]:
        return self.inner.measure(self._gather(columns))

    def transpose(self, columns: Floats) -> Floats:
        return self._scatter(self.inner.transpose(columns))

    def solve(self, columns: Floats) -> Floats:
        return self._scatter(self.inner.solve(self._gather(columns) / self._masses) / self._masses)

    def project(self, columns: Floats) -> Floats:
        return self._scatter(self.inner.project(self._gather(columns) / self._masses))

    def _gather(self, columns: NDArray[Any]) -> NDArray[Any]:
        sums = np.zeros((self.inner.cells, columns.shape[1]), columns.dtype)
        np.add.at(sums, self.groups, self.ratios * columns)
        return sums

    def _scatter(self, columns: Floats) -> Floats:
        return self.ratios * columns[self.groups]

    @cached_property
    def _masses(self) -> Floats:
        return self._gather(self.ratios.astype(float))
