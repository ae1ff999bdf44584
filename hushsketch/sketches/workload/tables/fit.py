"""Answers from one estimate of each residual, so that they agree with each other."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any, NoReturn

import numpy as np

from hushsketch.core.released import Released
from hushsketch.sketches.workload.domain import Domain
from hushsketch.sketches.workload.measurements import MEASUREMENTS, half_widths, measurements_of
from hushsketch.sketches.workload.queries import Boxes
from hushsketch.sketches.workload.questions import parse_query
from hushsketch.sketches.workload.spans import Floats, along_axes
from hushsketch.sketches.workload.tables.losses import Losses
from hushsketch.sketches.workload.tables.queries import (
    Axes,
    TableQueries,
    load_queries,
    subsets,
    summed_to,
)
from hushsketch.sketches.workload.tables.union import (
    CROSS,
    MEAN,
    REST,
    Factor,
    TablePart,
    TableUnion,
)
from hushsketch.support.errors import QueryError


class TableErrors:
    """How the parts' estimates are averaged, and the variance that is left, per unit of noise."""

    def __init__(
        self, union: TableUnion, blocks: Sequence[TableQueries], shape: Sequence[int]
    ) -> None:
        self._shape, self._covariances = shape, cache(Factor.covariances)
        losses, totals = Losses(blocks, shape), defaultdict[Axes, float](float)
        self.trust: dict[TablePart, dict[Axes, float]] = {}  # a part's weight in each average
        for part in union.parts:
            self.trust[part] = {s: part.weight**2 / v for s, v in losses.of(part, union.centred)}
            for axes, precision in self.trust[part].items():
                totals[axes] += precision
        self.residuals = totals.keys()
        # Noise that is alike in each cell gives residuals that are uncorrelated, and alike too.
        self._cell_variances = defaultdict[Axes, float](float)
        self._uneven = defaultdict[Axes, list[TablePart]](list)
        for part, trust in self.trust.items():
            for axes in trust:
                trust[axes] /= totals[axes]
                if all(factor.plain for factor in part.factors):
                    pairs = zip(part.axes, part.factors, strict=True)
                    spread = (f.total_variance / (f.size if a in axes else 1) for a, f in pairs)
                    weight = trust[axes] / part.weight
                    self._cell_variances[axes] += weight**2 * math.prod(spread)
                else:
                    self._uneven[axes].append(part)

    def variances(self, block: TableQueries) -> Floats:
        sides = []
        for axis, line in zip(block.axes, block.lines, strict=True):
            shares = line.lengths() / self._shape[axis]
            sides.append(np.array([shares**2, line.lengths() * (1 - shares)]))
        terms = [self._cell_variances.get(axes, 0.0) for axes in _by_membership(block.axes)]
        total = _expanded(terms, sides)
        uneven = (part for axes in subsets(block.axes) for part in self._uneven.get(axes, ()))
        for part in dict.fromkeys(uneven):
            total += self._uneven_variances(block, part, [side[:1] for side in sides])
        return total

    def _uneven_variances(
        self, block: TableQueries, part: TablePart, sides: list[Floats]
    ) -> Floats:
        """A strategy for ranges gives correlated residuals, so every pair of them has a term."""
        factors, trust = dict(zip(part.axes, part.factors, strict=True)), self.trust[part]
        shared = [place for place, axis in enumerate(block.axes) if axis in factors]
        for place in shared:
            sides[place] = self._covariances(factors.pop(block.axes[place]), block.lines[place])
        terms = np.zeros([len(side) for side in sides])
        read = [axes for axes in subsets(block.axes) if axes in trust]
        for first, second in product(read, repeat=2):
            rows = ((MEAN, CROSS, REST)[(a in first) + (a in second)] for a in block.axes)
            terms[tuple(rows)] += trust[first] * trust[second]
        summed = math.prod(factor.total_variance for factor in factors.values())
        return _expanded(terms, sides) * summed / part.weight**2


class TablesFit:
    def __init__(self, released: Released) -> None:
        params, self._noisy = released.blueprint.params, released.statistics[MEASUREMENTS]
        self.domain = domain = Domain.load(params["attributes"])
        self._union = TableUnion.load(released.blueprint, domain.shape)
        self.blocks = load_queries(domain, params["queries"])
        self.tables = [block.axes for block in self.blocks]
        self.rows = sum(part.rows for part in self._union.parts)
        names = [name for entry in params["queries"] for name in entry.get("names", ())]
        self.named = dict(zip(names, self.blocks[len(self.blocks) - len(names) :], strict=True))

    def query(self, where: str | Mapping[str, Any]) -> TableQueries:
        asked = parse_query(where, self.named, self.domain)
        if asked.verb == "named":
            return asked.argument
        block = TableQueries.of_filter(self.domain, asked.argument, asked.text)
        varied = [self.domain.attributes[axis] for axis in block.axes]
        if tuple(a for a in block.axes if self.domain.shape[a] > 1) not in self._errors.residuals:
            raise QueryError(
                f"no published table holds {' and '.join(each.name for each in varied)}, so this "
                f"summary can't answer {asked.text!r}; add it to the job's `queries`"
            )
        return block

    def table(self, axes: Axes) -> TableQueries | None:
        """Its cells, if a published table holds them."""
        if axes not in self._errors.residuals:
            return None
        boxes = Boxes.table(self.domain.only(axes))
        return TableQueries(axes, boxes.spans, boxes.label)

    def listed(self, matrix: object) -> NoReturn:
        raise QueryError(
            "the residual strategy keeps tables and not cells, so it takes no matrix; "
            "ask for filters with count()"
        )

    def answer(self, block: TableQueries) -> Floats:
        shape = [self.domain.shape[axis] for axis in block.axes]
        table = np.zeros(shape)
        for axes in subsets(block.axes):
            if (residual := self._residuals.get(axes)) is not None:
                sides = [n if a in axes else 1 for a, n in zip(block.axes, shape, strict=True)]
                table += residual.reshape(sides) * (residual.size / table.size)
        return along_axes(table.reshape(-1, 1), shape, [line.answer for line in block.lines])[:, 0]

    def variances(self, block: TableQueries) -> Floats:
        return self._errors.variances(block)

    def half_widths(self, block: TableQueries, confidence: float) -> Floats:
        lengths = np.sqrt(np.maximum(self.variances(block), 0))
        rounding = 1e-12 * abs(float(self._residuals[()]))  # of floats, for every event
        return half_widths(lengths, lengths, self._noisy.noises, confidence) + rounding

    @cached_property
    def _errors(self) -> TableErrors:
        return TableErrors(self._union, self.blocks, self.domain.shape)

    @cached_property
    def _residuals(self) -> dict[Axes, Floats]:
        parts, residuals = self._union.parts, dict[Axes, Any]()
        ends = np.cumsum([part.rows for part in parts])[:-1]
        for part, measured in zip(parts, np.split(measurements_of(self._noisy), ends), strict=True):
            table = part.estimate(measured)
            for axes, trust in self._errors.trust[part].items():
                residual = summed_to(table, part.axes, axes)
                for place in range(len(axes)):
                    residual = residual - residual.mean(axis=place, keepdims=True)
                residuals[axes] = residuals.get(axes, 0) + trust * residual
        return residuals


def _by_membership(axes: Axes) -> list[Axes]:
    """The subsets, as the cells of an array with index 1 where an attribute is in the subset."""
    return [sum(chosen, ()) for chosen in product(*([(), (axis,)] for axis in axes))]


def _expanded(terms: Any, sides: Sequence[Floats]) -> Floats:
    """The sum of each term times the outer product of the sides' rows that index it."""
    maps = [side.T.__matmul__ for side in sides]
    return along_axes(np.reshape(terms, (-1, 1)), [len(side) for side in sides], maps)[:, 0]
