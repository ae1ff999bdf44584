"""The orthogonal mechanism (Huang Dong, 2015): W = B W', where no cell is in two rows of W'.

It takes the remaining cell that most queries use, together with every cell whose column is
proportional to that one's, and repeats. Columns are proportional over r independent queries just
when they are over all, so hashing the scaled columns finds the same rows with no factorisation.

The paper is cited second-hand, from the slides of a talk on it.
"""

from dataclasses import dataclass

import numpy as np

from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.strategies.base import Integers


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Row groups[j] of W' holds ratios[j] in column j. An unused cell has the ratio 0."""

    groups: Integers
    ratios: Floats
    mixing: Floats  # B


def decompose(queries: Floats, proportional: bool = True) -> Decomposition:
    """Without `proportional`, only equal columns share a row."""
    row_sizes = np.abs(queries).max(axis=1)
    columns = queries.T / np.where(row_sizes, row_sizes, 1)
    uses = np.count_nonzero(columns, axis=1)
    cells = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    columns = columns[cells]
    sizes = np.ones(len(cells))
    if proportional:
        leading = columns[np.arange(len(cells)), (columns != 0).argmax(axis=1)]
        sizes = np.abs(columns).max(axis=1) * np.sign(leading)
    # Rounding lets 0.1 : 0.3 match 1 : 3.
    found = number_rows(np.rint(columns / sizes[:, None] * 2.0**36).astype(np.int64))

    largest_first = np.argsort(-np.abs(sizes), kind="stable")
    pivots = largest_first[np.unique(found[largest_first], return_index=True)[1]]
    groups, ratios = np.zeros(len(uses), np.int64), np.zeros(len(uses))
    groups[cells], ratios[cells] = found, sizes / sizes[pivots][found]
    return Decomposition(groups, ratios, queries[:, cells[pivots]])


def number_rows(rows: Floats | Integers) -> Integers:
    """Equal rows get equal numbers, in order of first appearance."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows], np.int64)
