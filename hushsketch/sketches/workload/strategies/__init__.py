"""Integer strategy matrices, each kept in the form that makes it small and quick.

In a summary, `params.strategy` has a `form` and that form's fields. A field marked * holds the
name of a constant. The rows of the matrix A are:

identity (cells)                    One for each cell.
rows (rows*)                        That matrix.
stacked (diagonal*, rows*)          The diagonal matrix, then `rows`.
tree (cells, branching, weights)    For level l = 0, 1, ...: weights[l] times the sum of each run
                                    of branching^l cells. The last run may be short.
marginals (shape, weights*)         `weights` has a side of 2 for each attribute, where index 1
                                    keeps it and 0 sums over it. For each weight that isn't 0, in
                                    order: that table, times the weight.
grouped (groups*, ratios*, inner)   The strategy `inner`, applied to sums in which cell j adds to
                                    entry groups[j] with weight ratios[j].
product (factors)                   The Kronecker product of one strategy for each attribute.

With `version` 2, a block of queries is `filters`, or a `table` whose `spans` are for its `axes`
alone. The strategy is a `union` of `parts`, each [axes, indices into `factors`, weight]: the weight
times the Kronecker product of those strategies, applied to the axes' table. If `centred`, each line
of n cells x first becomes n x - sum(x).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.sketches.workload.strategies.base import Strategy
from hushsketch.sketches.workload.strategies.composed import Grouped, Product
from hushsketch.sketches.workload.strategies.marginals import Marginals
from hushsketch.sketches.workload.strategies.plain import Identity, Rows, Stacked
from hushsketch.sketches.workload.strategies.tree import Tree
from hushsketch.support.packing import Arrays

Constants = dict[str, NDArray[Any]]


def describe_strategy(strategy: Strategy, constants: Constants) -> dict[str, Any]:
    """Plain JSON, which names the arrays that it adds to `constants`."""

    def stored(array: NDArray[np.int64]) -> str:
        name = f"strategy{len(constants)}"
        constants[name] = array
        return name

    match strategy:
        case Identity(cells=cells):
            return {"form": "identity", "cells": cells}
        case Rows(matrix=matrix):
            return {"form": "rows", "rows": stored(matrix)}
        case Stacked(diagonal=diagonal, extra=extra):
            return {"form": "stacked", "diagonal": stored(diagonal), "rows": stored(extra)}
        case Tree(cells=cells, branching=branching, weights=weights):
            return {"form": "tree", "cells": cells, "branching": branching, "weights": weights}
        case Marginals(shape=shape, weights=tables):
            return {"form": "marginals", "shape": list(shape), "weights": stored(tables)}
        case Grouped(groups=groups, ratios=ratios, inner=inner):
            own = {"form": "grouped", "groups": stored(groups), "ratios": stored(ratios[:, 0])}
            return own | {"inner": describe_strategy(inner, constants)}
        case Product(factors=factors):
            parts = [describe_strategy(factor, constants) for factor in factors]
            return {"form": "product", "factors": parts}
    raise TypeError(f"{type(strategy).__name__} has no stored form")


def load_strategy(description: Mapping[str, Any], constants: Arrays) -> Strategy:
    """The inverse of `describe_strategy`."""

    def array(key: str) -> Any:
        return constants[description[key]]

    match description["form"]:
        case "identity":
            return Identity(description["cells"])
        case "rows":
            return Rows(array("rows"))
        case "stacked":
            return Stacked(array("diagonal"), array("rows"))
        case "tree":
            return Tree(description["cells"], description["branching"], description["weights"])
        case "marginals":
            return Marginals(tuple(description["shape"]), array("weights"))
        case "grouped":
            inner = load_strategy(description["inner"], constants)
            return Grouped(array("groups"), array("ratios"), inner)
        case "product":
            return Product([load_strategy(part, constants) for part in description["factors"]])
    raise ValueError(f"unknown form of strategy {description['form']!r}")
