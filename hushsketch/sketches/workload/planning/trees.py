"""Finds a tree's branching and level weights."""

from hushsketch.sketches.workload.planning.gram import Gram
from hushsketch.sketches.workload.planning.ranking import least, noise_factor
from hushsketch.sketches.workload.strategies import Tree

MAX_TREE_CELLS = 4096

_BRANCHINGS = (2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 64)
_SWEEP_WORK = 2**20  # past this many listed weights, a finer search takes too long


def best_tree(gram: Gram, pure: bool, resolution: int) -> Tree:
    """Tries equal weights on each shape, then shifts them. They add up to about `resolution`."""

    def cost(tree: Tree) -> float:
        return gram.variance(tree) * noise_factor(tree.sensitivity, pure)

    best = least(_equal_trees(gram.size, resolution), cost)
    if gram.listed_rows * gram.size > _SWEEP_WORK:
        return best
    for fraction in (2, 2, 4, 4, 8, 16):
        for level in range(len(best.weights)):
            change = max(best.weights[level] // fraction, 1)
            shifted = (_shifted(best, level, by) for by in (change, -change))
            best = least([best, *shifted], cost)
    return best


def _equal_trees(cells: int, resolution: int) -> list[Tree]:
    trees = []
    for branching in sorted({min(branching, max(cells, 2)) for branching in _BRANCHINGS}):
        rooted = next(count for count in range(2, 20) if branching ** (count - 1) >= cells)
        for levels in range(max(rooted - 2, 2), rooted + 1):
            trees.append(Tree(cells, branching, [max(resolution // levels, 1)] * levels))
    return trees


def _shifted(tree: Tree, level: int, change: int) -> Tree:
    weights = list(tree.weights)
    weights[level] = max(weights[level] + change, 1)
    return Tree(tree.cells, tree.branching, weights)
