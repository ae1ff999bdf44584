"""Optimises mixtures of a few queries, for batches with far fewer queries than cells.

The strategy is T Q, where Q is a largest independent set of the queries. It spans just what
they span, so no budget goes on anything else.
"""

from functools import partial

import numpy as np

from hushsketch.sketches.workload.planning.reproducible import inverse, matmul, minimise, uniforms
from hushsketch.sketches.workload.planning.rounding import LARGEST_WEIGHT, lowest_terms, to_integers
from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.strategies import Rows

_MAX_RANK = 64
_MAX_WEIGHTS = 2**15  # every summary carries them
_RESOLUTION = 256
# The largest column norm is smoothed to a p-norm, with p = 2^sharpness.
_SHARPNESS = (3, 5, 7)


def best_mixture(queries: Floats, pure: bool) -> Rows | None:
    """None where the queries' rank is too high."""
    chosen = _independent_rows(queries, min(_MAX_RANK, _MAX_WEIGHTS // queries.shape[1]))
    if chosen is None:
        return None
    basis = queries[chosen] / np.abs(queries[chosen]).max(axis=1, keepdims=True)
    recipes = matmul(matmul(queries, basis.T), inverse(matmul(basis, basis.T)))
    gram = matmul(recipes.T, recipes)
    rank = len(chosen)
    mixture = np.eye(rank) + 0.1 * (uniforms((rank, rank)) - 0.5) / rank
    for sharpness in _SHARPNESS:
        _, mixture = minimise(partial(_variance, gram, basis, pure, sharpness), mixture, 120)
    # Whole mixtures of whole queries span them exactly.
    whole_basis = to_integers(basis)
    whole = np.rint(mixture * (_RESOLUTION / np.abs(mixture).max())).astype(np.int64) @ whole_basis
    return Rows(lowest_terms(whole * min(LARGEST_WEIGHT / np.abs(whole).max(), 1.0)))


def _independent_rows(queries: Floats, most: int) -> list[int] | None:
    """Gram-Schmidt, always taking the row that is least explained."""
    rest, chosen = queries.copy(), list[int]()
    floor = 1e-8 * (queries * queries).sum(axis=1)
    while True:
        lengths = (rest * rest).sum(axis=1)
        lengths[lengths <= floor] = 0
        if not lengths.any():
            return chosen
        if len(chosen) == most:
            return None
        chosen.append(int(lengths.argmax()))
        pivot = rest[chosen[-1]].copy()
        rest -= (rest * pivot).sum(axis=1, keepdims=True) * (pivot / lengths[chosen[-1]])


def _variance(
    gram: Floats, basis: Floats, pure: bool, sharpness: int, mixture: Floats
) -> tuple[float, Floats]:
    """The trace of G (T'T)^-1 times the squared sensitivity, and its gradient."""
    covariance = inverse(matmul(mixture.T, mixture))
    weighted = matmul(covariance, gram)
    trace = np.trace(weighted)
    strategy = matmul(mixture, basis)
    squares = strategy * strategy
    if pure:
        sizes = np.sqrt(squares + squares.max() / (16 << 2 * sharpness))  # a smooth |x|
        norms, by_entry = sizes.sum(axis=0), strategy / sizes
    else:
        norms = np.sqrt(squares.sum(axis=0) + 1e-18)
        by_entry = strategy / norms
    largest, by_norm = _smooth_max(norms, sharpness)
    by_trace = -2 * matmul(mixture, matmul(weighted, covariance))
    by_largest = matmul(by_entry * by_norm, basis.T)
    slope = largest * (largest * by_trace + 2 * trace * by_largest)
    # Only rounding in a nearly singular mixture makes the trace negative.
    return (float(trace * largest * largest) if trace > 0 else np.inf), slope


def _smooth_max(norms: Floats, sharpness: int) -> tuple[float, Floats]:
    powers = norms / norms.max()
    for _ in range(sharpness):
        powers = np.where(powers > 1e-20, powers * powers, 0)
    root = total = powers.sum()
    for _ in range(sharpness):
        root = np.sqrt(root)
    largest = float(norms.max() * root)
    return largest, largest * powers / (total * norms)
