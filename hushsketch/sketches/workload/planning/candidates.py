"""The strategies that each name stands for. A method yields none where a workload is too large."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from hushsketch.sketches.workload.domain import Bins
from hushsketch.sketches.workload.planning.gram import Gram
from hushsketch.sketches.workload.planning.marginals import asked_tables, best_tables
from hushsketch.sketches.workload.planning.mixing import best_mixture
from hushsketch.sketches.workload.planning.orthogonal import Decomposition, decompose
from hushsketch.sketches.workload.planning.ranking import least, noise_factor
from hushsketch.sketches.workload.planning.rounding import LARGEST_WEIGHT, to_integers
from hushsketch.sketches.workload.planning.stacking import MAX_STACKED_CELLS, best_stacked
from hushsketch.sketches.workload.planning.trees import MAX_TREE_CELLS, best_tree
from hushsketch.sketches.workload.queries import MAX_WEIGHTS, Boxes, Workload
from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.strategies import Grouped, Identity, Product, Rows, Strategy

_MAX_PER_QUERY_RANK = 2048
# Boxes alone are written out unasked only up to here: their structure serves them better.
_SMALL = 2**18


class Candidates:
    def __init__(self, workload: Workload, pure: bool, named: bool) -> None:
        self._workload, self._pure = workload, pure
        self._shape = workload.domain.shape
        self._only_boxes = all(isinstance(block, Boxes) for block in workload.blocks)
        weights = workload.count * workload.domain.cells
        self._written_out = weights <= (_SMALL if self._only_boxes else MAX_WEIGHTS)
        self._can_write_out = self._written_out or (named and weights <= MAX_WEIGHTS)

    def per_cell(self) -> Iterator[Strategy]:
        yield Product([Identity(size) for size in self._shape])

    def orthogonal(self) -> Iterator[Strategy]:
        if self._only_boxes:  # they tell all cells apart, except along attributes they ignore
            yield Product([_plain(gram) for gram in self._grams])
        elif self._written_out:
            parts = decompose(self._matrix)
            yield _grouped(parts, Identity(parts.mixing.shape[1]))

    def per_query(self) -> Iterator[Strategy]:
        if tables := asked_tables(self._workload):
            yield tables
        elif self._can_write_out and min(self._merged.mixing.shape) <= _MAX_PER_QUERY_RANK:
            yield _grouped(self._merged, Rows(to_integers(self._merged.mixing)))

    def tree(self) -> Iterator[Strategy]:
        attributes = self._workload.domain.attributes
        if axes := [axis for axis in self._varied_axes if isinstance(attributes[axis], Bins)]:
            yield self._product(axes, lambda gram, unit: best_tree(gram, self._pure, unit))

    def optimised(self) -> Iterator[Strategy]:
        several = len(self._shape) > 1
        flat = self._written_out and (several or not self._only_boxes)
        if several or not flat or self._merged.mixing.shape[1] > MAX_STACKED_CELLS:
            yield self._product(self._varied_axes, self._best_factor)
        if several and (tables := best_tables(self._workload, self._pure)):
            yield tables
        if flat:
            queries = self._merged.mixing
            if queries.shape[1] <= MAX_STACKED_CELLS:
                gram = Gram(queries.shape[1], {}, queries)
                yield _grouped(self._merged, best_stacked(gram, self._pure, self._resolution(1)))
            if mixture := best_mixture(queries, self._pure):
                yield _grouped(self._merged, mixture)

    def _product(self, axes: list[int], build: Callable[[Gram, int], Strategy]) -> Strategy:
        resolution = self._resolution(len(axes))
        return Product(
            [
                build(gram, resolution) if axis in axes else _plain(gram)
                for axis, gram in enumerate(self._grams)
            ]
        )

    def _best_factor(self, gram: Gram, resolution: int) -> Strategy:
        options = [Identity(gram.size), best_tree(gram, self._pure, resolution)]
        if gram.size <= MAX_STACKED_CELLS:
            options.append(best_stacked(gram, self._pure, resolution))
        return least(options, lambda s: gram.variance(s) * noise_factor(s.sensitivity, self._pure))

    @property
    def _varied_axes(self) -> list[int]:
        return [
            axis
            for axis, gram in enumerate(self._grams)
            if 1 < gram.size <= MAX_TREE_CELLS and not (gram.only_totals or gram.only_cells)
        ]

    def _resolution(self, factors: int) -> int:
        """The factors' weights multiply. Gaussian strategies are dense, so theirs are shorter."""
        bits = (LARGEST_WEIGHT.bit_length() - 1) // max(factors, 1)
        return 1 << min(bits, 10 if self._pure else 8)

    @cached_property
    def _grams(self) -> list[Gram]:
        return [Gram.along(self._workload, axis) for axis in range(len(self._shape))]

    @cached_property
    def _matrix(self) -> Floats:
        return self._workload.matrix()

    @cached_property
    def _merged(self) -> Decomposition:
        return decompose(self._matrix, proportional=False)


def _plain(gram: Gram) -> Strategy:
    if gram.only_totals:
        return Grouped(np.zeros(gram.size, np.int64), np.ones(gram.size, np.int64), Identity(1))
    return Identity(gram.size)


def _grouped(parts: Decomposition, inner: Strategy) -> Strategy:
    return Grouped(parts.groups, to_integers(parts.ratios), inner)
