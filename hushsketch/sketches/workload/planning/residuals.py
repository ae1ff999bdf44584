"""Chooses the parts of `strategy: residual`, and their weights."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from hushsketch.sketches.workload.planning.gram import Gram
from hushsketch.sketches.workload.planning.ranking import least, noise_factor
from hushsketch.sketches.workload.planning.stacking import MAX_STACKED_CELLS, best_stacked
from hushsketch.sketches.workload.planning.trees import best_tree
from hushsketch.sketches.workload.spans import Floats, Span, SpanKind
from hushsketch.sketches.workload.strategies import Identity
from hushsketch.sketches.workload.tables.losses import Losses
from hushsketch.sketches.workload.tables.queries import Axes, TableQueries, homes
from hushsketch.sketches.workload.tables.union import Factor, TablePart, TableUnion

_LIGHTEST = 16  # of the weights, so that rounding adds under 0.1% to the variance
_ROUNDS = 100
_NEGLIGIBLE = 1e-3  # of the largest share of the budget

Mix = tuple[tuple[SpanKind, float], ...]


def best_union(blocks: Sequence[TableQueries], shape: Sequence[int], pure: bool) -> TableUnion:
    return _Planner(blocks, shape, pure).union()


class _Planner:
    def __init__(self, blocks: Sequence[TableQueries], shape: Sequence[int], pure: bool) -> None:
        self._blocks, self._shape, self._pure = blocks, shape, pure
        self._losses = Losses(blocks, shape)
        self._plain = cache(lambda size: Factor(Identity(size), centred=not pure))
        self._factor = cache(self._best_factor)

    def union(self) -> TableUnion:
        if self._pure:
            asked = {tuple(a for a in block.axes if self._shape[a] > 1) for block in self._blocks}
            parts, weights = self._laplace_weights([self._part(axes) for axes in sorted(asked)])
        else:
            parts = [self._part(axes) for axes in sorted(self._losses.demands)]
            losses = [loss for part in parts for _, loss in self._losses.of(part, centred=True)]
            costs = [float(part.sensitivity.l2_squared) for part in parts]
            weights = np.sqrt(np.sqrt(np.divide(losses, costs)))
        whole = [round(weight) for weight in (_LIGHTEST * weights / weights.min()).tolist()]
        common = math.gcd(*whole)
        weighted = [replace(p, weight=w // common) for p, w in zip(parts, whole, strict=True)]
        return TableUnion(weighted, centred=not self._pure)

    def _laplace_weights(self, parts: list[TablePart]) -> tuple[list[TablePart], Floats]:
        """Shifts the budget until each part's last bit of it lowers the variance as much."""
        places = {axes: place for place, axes in enumerate(self._losses.demands)}
        costs = np.array([float(part.sensitivity.l1) for part in parts])
        estimates = [
            (index, places[axes], loss)
            for index, part in enumerate(parts)
            for axes, loss in self._losses.of(part, centred=False)
        ]
        part, residual, loss = map(np.array, zip(*estimates, strict=True))
        shares, loss = np.ones(len(parts)), loss * costs[part] ** 2
        for _ in range(_ROUNDS):
            precisions = np.bincount(residual, shares[part] ** 2 / loss)[residual]
            gains = np.bincount(part, shares[part] / loss / precisions**2)
            shares *= np.sqrt(np.sqrt(gains))
            shares = np.maximum(shares / shares.max(), _NEGLIGIBLE)
        # A table that a larger one holds needn't be measured.
        needed = set(homes(part.axes for part in parts).values())
        kept = [i for i, part in enumerate(parts) if shares[i] > _NEGLIGIBLE or part.axes in needed]
        return [parts[index] for index in kept], (shares / costs)[kept]

    def _part(self, axes: Axes) -> TablePart:
        mixes = [self._mix(axes, place) for place in range(len(axes))]
        ranged = sum(map(bool, mixes))
        # The factors' weights multiply, and must leave room for counting.
        resolution = 1 << min(16 // max(ranged, 1), 8)
        factors = (
            self._factor(self._shape[axis], mix, resolution)
            if mix
            else self._plain(self._shape[axis])
            for axis, mix in zip(axes, mixes, strict=True)
        )
        return TablePart(axes, tuple(factors))

    def _mix(self, axes: Axes, place: int) -> Mix:
        """The families that read this attribute of a residual, or none if only cells do.

        Their weights are rounded to powers of 4, so that many residuals share one search.
        """
        demands = self._losses.demands[axes]
        if all(lines[place].kind == "cells" for lines in demands):
            return ()
        weights: dict[SpanKind, float] = defaultdict(float)
        for lines, demand in demands.items():
            others = (
                self._losses.along(self._plain(size := self._shape[axis]), line)
                * (1 if self._pure else size**2)
                for other, (axis, line) in enumerate(zip(axes, lines, strict=True))
                if other != place
            )
            line = lines[place]
            share = 1 if isinstance(line, Span) else 1 / self._shape[axes[place]]
            weights[line.kind] += demand * share * math.prod(others)
        heaviest = max(weights.values())
        return tuple(
            (kind, math.ldexp(1, (math.frexp(weight / heaviest)[1] - 1) // 2 * 2))
            for kind, weight in sorted(weights.items())
        )

    def _best_factor(self, size: int, mix: Mix, resolution: int) -> Factor:
        spans, pure = dict(mix), self._pure
        options = [Identity(size), best_tree(Gram(size, spans), pure, resolution)]
        if size <= MAX_STACKED_CELLS:
            gram = Gram(size, spans) if pure else _CentredGram(size, spans)
            options.append(best_stacked(gram, pure, resolution))

        def variance(factor: Factor) -> float:
            losses = (w * self._losses.along(factor, Span(kind, size)) for kind, w in mix)
            loss = Gram(size, spans).variance(factor.strategy) if pure else math.fsum(losses)
            return loss * noise_factor(factor.sensitivity, pure)

        return least((Factor(strategy, centred=not pure) for strategy in options), variance)


class _CentredGram(Gram):
    """Of the same intervals, each less its mean."""

    @cached_property
    def diagonal(self) -> Floats:
        means = super().times(np.full((1, self.size), 1 / self.size))[0]
        return super().diagonal - 2 * means + means.sum() / self.size

    def times(self, rows: Floats) -> Floats:
        product = super().times(rows - rows.mean(axis=1, keepdims=True))
        return product - product.mean(axis=1, keepdims=True)
