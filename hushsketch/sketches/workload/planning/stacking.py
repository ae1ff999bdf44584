"""Optimises a few rows to stack under a diagonal.

These are the p-identity strategies of HDMM (McKenna, Miklau, Hay and Machanavajjhala, 2018):
A = [I; T] with each column scaled to norm 1, in L1 for Laplace noise and in L2 for Gaussian.

The paper is cited second-hand.
"""

import math
from collections.abc import Hashable
from functools import partial

import numpy as np

from hushsketch.sketches.workload.planning.gram import Gram
from hushsketch.sketches.workload.planning.reproducible import inverse, matmul, minimise, uniforms
from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.strategies import Identity, Stacked, Strategy

MAX_STACKED_CELLS = 1024

_MAX_EXTRA_ROWS = 64  # every summary carries them
_LARGEST_NORM = 256  # past this the diagonal would round to nothing
_WORK = 2**23  # evaluations times weights
_REMEMBERED = 64

_found: dict[Hashable, Strategy] = {}  # `plan`, `evaluate` and edits design one job many times


def best_stacked(gram: Gram, pure: bool, resolution: int) -> Strategy:
    """Every column of the result has a norm of about `resolution`."""
    # A centred Gram shares its key with the plain one, so the first one searched serves both.
    # Stored totals to date were measured by that strategy, so parting them needs a migration.
    key = gram.fingerprint, pure, resolution
    if (found := _found.get(key)) is None:
        if len(_found) >= _REMEMBERED:
            _found.clear()
        found = _found[key] = _searched(gram, pure, resolution)
    return found


def _searched(gram: Gram, pure: bool, resolution: int) -> Strategy:
    cells = gram.size
    if pure:
        counts = [min(max(cells // 16, 2), _MAX_EXTRA_ROWS // 2)]
        if cells <= 128:  # the L1 objective has many local minima, and small searches are cheap
            counts += [counts[0] + 1, 2 * counts[0], 2 * counts[0] + 2]
    else:
        counts = [min(max(cells // 4, 16), cells, _MAX_EXTRA_ROWS)]
    results = []
    for seed, count in enumerate(counts):
        start = uniforms((count, cells), seed)
        start = start * 2 / math.sqrt(count) if pure else start - 0.5
        work = count * cells + cells * min(gram.listed_rows, cells) // 16
        results.append(minimise(partial(_variance, gram, pure), start, min(_WORK // work, 400)))
    _, found = min(results, key=lambda result: result[0])
    return _rounded(*_rows_and_norms(found, pure), pure, resolution)


def _rounded(extra: Floats, norms: Floats, pure: bool, resolution: int) -> Strategy:
    whole = np.rint(extra / norms * resolution)
    whole = whole[whole.any(axis=1)]
    if not len(whole):
        return Identity(len(norms))
    # The diagonal takes whatever rounding left of each column's norm.
    if pure:
        diagonal = np.maximum(resolution - whole.sum(axis=0), 1)
    else:
        diagonal = np.sqrt(np.maximum(resolution**2 - (whole * whole).sum(axis=0), 1))
    return Stacked(diagonal.astype(np.int64), whole.astype(np.int64))


def _rows_and_norms(point: Floats, pure: bool) -> tuple[Floats, Floats]:
    """Under L1 the rows are the point's squares, which keeps them positive without bounds."""
    squares = point * point
    masses = 1 + squares.sum(axis=0)
    return (squares, masses) if pure else (point, np.sqrt(masses))


def _variance(gram: Gram, pure: bool, point: Floats) -> tuple[float, Floats]:
    """The trace of N G N (I + T'T)^-1, where N holds the column norms, and its gradient."""
    extra, norms = _rows_and_norms(point, pure)
    if norms.max() > _LARGEST_NORM:
        return math.inf, point
    solved = matmul(inverse(np.eye(len(extra)) + matmul(extra, extra.T)), extra)
    weighted = gram.times(solved * norms) * norms
    by_cell = gram.diagonal * norms * norms - (weighted * extra).sum(axis=0)
    by_rows = 2 * (matmul(matmul(weighted, extra.T), solved) - weighted)
    by_norms = 2 * by_cell / norms
    slope = 2 * point * (by_rows + by_norms) if pure else by_rows + by_norms * point / norms
    return float(by_cell.sum()), slope
