"""Prices every candidate with the noise that it would really get, and takes the least."""

import math
from collections.abc import Callable

from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.workload.planning.candidates import Candidates
from hushsketch.sketches.workload.planning.gram import Gram
from hushsketch.sketches.workload.planning.ranking import least
from hushsketch.sketches.workload.queries import Block, Boxes, Listed, Workload
from hushsketch.sketches.workload.strategies import Product, Strategy, Tree
from hushsketch.support.errors import JobError

# In order of preference, where errors tie.
_METHODS = {
    "per-cell": Candidates.per_cell,
    "orthogonal": Candidates.orthogonal,
    "per-query": Candidates.per_query,
    "tree": Candidates.tree,
    "optimised": Candidates.optimised,
}
_NEEDS = {
    "orthogonal": "at most 2^24 weights (queries times cells)",
    "per-query": "at most 2^24 weights (queries times cells), a rank of at most 2,048, "
    "and rows that stay distinct when rounded to 24 bits",
    "tree": "queries that range over a numeric attribute of 2 to 4,096 bins",
    "optimised": "rows that stay distinct when rounded to 24 bits",
}


def choose(
    workload: Workload, name: str, pure: bool, noise_variance: Callable[[Sensitivity], float]
) -> tuple[str, Strategy]:
    """`name` is a strategy's, or `auto` for any. Gives the best, after its name."""
    candidates = Candidates(workload, pure, named=name != "auto")
    listed = [block.weights for block in workload.blocks if isinstance(block, Listed)]
    choices = [
        (method, strategy)
        for method in (_METHODS if name == "auto" else [name])
        for strategy in _METHODS[method](candidates)
        if all(strategy.spans(weights).all() for weights in listed)
    ]
    if not choices:
        raise JobError(f"strategy: {name} needs {_NEEDS[name]}; choose another, or `auto`")

    def total_variance(choice: tuple[str, Strategy]) -> float:
        _, strategy = choice
        try:
            variance = noise_variance(strategy.sensitivity)
        except JobError:  # such large weights leave no room for this budget's noise
            return math.inf
        return variance * sum(_variance(strategy, block) for block in workload.blocks)

    best = choices[0] if len(choices) == 1 else least(choices, total_variance)
    noise_variance(best[1].sensitivity)  # refuses now what a release would refuse later
    return best


def _variance(strategy: Strategy, block: Block) -> float:
    """The block's total, per unit of noise, without listing its queries where that is avoidable."""
    if not (isinstance(strategy, Product) and isinstance(block, Boxes)):
        return strategy.variances(block).sum()
    return math.prod(
        Gram(span.size, {span.kind: 1}).variance(factor)
        if isinstance(factor, Tree)
        else factor.span_variances(span).sum()
        for factor, span in zip(strategy.factors, block.spans, strict=True)
    )
