"""How much a part's estimate of a residual would add to the queries' total variance."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from hushsketch.sketches.workload.tables.queries import Axes, Line, TableQueries, subsets
from hushsketch.sketches.workload.tables.union import REST, TablePart


class Losses:
    """Per unit of noise, for a part of weight 1."""

    def __init__(self, blocks: Sequence[TableQueries], shape: Sequence[int]) -> None:
        # What a factor's residual adds to the variance of a line's queries.
        self.along = cache(lambda factor, line: math.fsum(factor.covariances(line)[REST]))
        squared_shares = cache(lambda line, size: math.fsum((line.lengths() / size) ** 2))
        # For each residual that is read: how heavily, by the lines that read it.
        self.demands: dict[Axes, dict[tuple[Line, ...], float]] = defaultdict(
            lambda: defaultdict(float)
        )
        for block in blocks:
            lines = dict(zip(block.axes, block.lines, strict=True))
            # An attribute of one cell never differs from its mean.
            for axes in subsets(tuple(axis for axis in block.axes if shape[axis] > 1)):
                others = (squared_shares(lines[a], shape[a]) for a in block.axes if a not in axes)
                self.demands[axes][tuple(lines[axis] for axis in axes)] += math.prod(others)

    def of(self, part: TablePart, centred: bool) -> Iterator[tuple[Axes, float]]:
        """For each residual that the part estimates."""
        factors = dict(zip(part.axes, part.factors, strict=True))
        for axes in [part.axes] if centred else subsets(part.axes):
            if axes in self.demands:
                summed = math.prod(factors[a].total_variance for a in part.axes if a not in axes)
                own = [factors[axis] for axis in axes]
                terms = (
                    demand * math.prod(map(self.along, own, lines))
                    for lines, demand in self.demands[axes].items()
                )
                yield axes, summed * math.fsum(terms)
