"""A workload's tables, each by the names of its attributes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.sketches.workload.labels import Labels
from hushsketch.sketches.workload.nonnegative import nonnegative_tables
from hushsketch.sketches.workload.queries import Boxes
from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.tables.queries import Axes, homes, summed_to
from hushsketch.support.errors import QueryError

Tables = dict[Axes, Floats]


class MarginalTables:
    """`estimate` answers blocks of the `fit`'s queries at a confidence."""

    def __init__(self, fit: Any, estimate: Callable[[Sequence[Any], float], Estimate]) -> None:
        self._fit, self._domain, self._estimate = fit, fit.domain, estimate

    def table(self, names: Sequence[str], nonnegative: bool, confidence: float) -> Estimate:
        asked = self._domain.axes(names)
        axes, named = self._varied(asked), " and ".join(names) or "the total"
        if (block := self._fit.table(axes)) is None:
            raise QueryError(
                f"the published strategy doesn't span a table of {named}; "
                "add it to `marginals` in the job's `queries`"
            )
        if nonnegative and axes not in self._homes:
            raise QueryError(
                f"only the job's own tables are made non-negative, and none holds {named}; "
                "ask for the unbiased table, or add it to `marginals` in the job's `queries`"
            )
        found = self._estimate([block], confidence)
        cells = np.arange(block.count).reshape(self._shape(axes))
        order = cells.transpose([axes.index(axis) for axis in asked if axis in axes]).ravel()
        labels = Labels([Boxes.table(self._domain.only(asked))])

        def arranged(answer: Estimate, side: int) -> Estimate:
            value, low, high = answer.value, answer.low, answer.high
            if nonnegative:
                home = self._homes[axes]
                value = summed_to(self._nonnegative[side][home], home, axes).ravel()
                # The new value is biased, so the interval stays where the unbiased one was.
                low, high = low.clip(0, value), np.maximum(high, value)
            return replace(
                answer, value=value[order], low=low[order], high=high[order], labels=labels
            )

        return replace(arranged(found, 0), _bounded=found._bounded and arranged(found.bounded, 1))

    @cached_property
    def _homes(self) -> dict[Axes, Axes]:
        return homes(map(self._varied, self._fit.tables))

    @cached_property
    def _nonnegative(self) -> list[Tables]:
        """Of the recorded events and, with a unit, of those that bounding kept."""
        # Single attributes take part too, or clipped cells would add up to biased margins.
        singles = (axes for axes in self._homes if len(axes) == 1)
        tables = sorted({*map(self._varied, self._fit.tables), *singles})
        blocks = list(map(self._fit.table, tables))
        found, ends = self._estimate(blocks, 0.5), np.cumsum([block.count for block in blocks])

        def as_tables(side: Estimate) -> Tables:
            pairs = zip(tables, np.split(side.value, ends), strict=False)
            return {axes: cells.reshape(self._shape(axes)) for axes, cells in pairs}

        return [nonnegative_tables(as_tables(side)) for side in (found, found._bounded) if side]

    def _varied(self, axes: Sequence[int]) -> Axes:
        return tuple(sorted(axis for axis in axes if self._domain.shape[axis] > 1))

    def _shape(self, axes: Axes) -> tuple[int, ...]:
        return self._domain.only(axes).shape
