"""Optimises the weight of every marginal table, as HDMM does for workloads of marginals."""

import math
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from hushsketch.sketches.workload.planning.reproducible import Objective, minimise, uniforms
from hushsketch.sketches.workload.planning.rounding import lowest_terms
from hushsketch.sketches.workload.queries import Block, Boxes, Workload
from hushsketch.sketches.workload.spans import Floats
from hushsketch.sketches.workload.strategies import Marginals
from hushsketch.sketches.workload.strategies.base import Integers
from hushsketch.sketches.workload.strategies.marginals import (
    eigenvalues,
    row_energies,
    span_energies,
)

_MAX_ROWS = 2**22
_MAX_WORK = 2**23  # listed queries times the entries of all tables
_RESOLUTION = 1024
_RESTARTS = 12


def asked_tables(workload: Workload) -> Marginals | None:
    """The queries themselves, if they are all whole tables."""
    for block in workload.blocks:
        if not isinstance(block, Boxes) or {s.kind for s in block.spans} - {"total", "cells"}:
            return None
    return Marginals(workload.domain.shape, _asked(workload))


def best_tables(workload: Workload, pure: bool) -> Marginals | None:
    shape = workload.domain.shape
    listed = sum(block.count for block in workload.blocks if not isinstance(block, Boxes))
    if listed * math.prod(size + 1 for size in shape) > _MAX_WORK:
        return None
    energies = reduce(np.add, (_energies(block, shape) for block in workload.blocks))
    energies[energies < 1e-20 * energies.max()] = 0
    found = _search(partial(_variance, energies, shape, pure), energies > 0, _asked(workload), pure)
    weights = found * found if pure else np.abs(found)
    whole = lowest_terms(weights * (_RESOLUTION / weights.max()))
    # Rounding a small weight to zero must not leave a query unmeasured.
    whole[(energies > 0) & (eigenvalues(whole.astype(float), shape) == 0)] = 1
    tables = Marginals(shape, whole)
    return tables if tables.rows <= _MAX_ROWS else None


def _search(
    objective: Objective, touched: NDArray[np.bool_], asked: Integers, pure: bool
) -> Floats:
    """Under L1 there are many minima, so the best one found is shaken and settled again."""
    leanings = [np.ones(asked.shape), 0.02 + touched, 0.05 + asked]
    starts = [(0.5 + uniforms(asked.shape, seed)) * lean for seed, lean in enumerate(leanings)]
    best = min((minimise(objective, start, 200) for start in starts), key=lambda found: found[0])
    for seed in range(_RESTARTS if pure else 0):
        keep, add = uniforms((2, *asked.shape), seed)
        shaken = np.abs(best[1]) * keep + np.abs(best[1]).max() * add * add / (1 + seed % 4)
        best = min(best, minimise(objective, shaken, 200), key=lambda found: found[0])
    return best[1]


def _asked(workload: Workload) -> Integers:
    asked = np.zeros((2,) * len(workload.domain.shape), np.int64)
    for block in workload.blocks:
        if isinstance(block, Boxes):
            asked[tuple(int(span.kind != "total") for span in block.spans)] = 1
    return asked


def _energies(block: Block, shape: tuple[int, ...]) -> Floats:
    if isinstance(block, Boxes):
        return reduce(np.multiply.outer, [span_energies(s).sum(axis=0) for s in block.spans])
    return row_energies(block.weights.T.reshape(*shape, -1))


def _variance(
    energies: Floats, shape: tuple[int, ...], pure: bool, point: Floats
) -> tuple[float, Floats]:
    """The point's squares are the weights under L1, and the squared weights under L2."""
    shares = point * point
    mass = shares.sum()
    strengths = eigenvalues(shares * shares if pure else shares, shape) + 1e-100
    trace = (energies / strengths).sum()
    by_square = -energies / strengths / strengths
    for axis, size in enumerate(shape):  # the transpose of `eigenvalues`
        summed, kept = np.split(by_square, 2, axis)
        by_square = np.concatenate([size * summed, summed + kept], axis)
    if pure:
        return float(trace * mass * mass), 4 * point * mass * (by_square * shares * mass + trace)
    return float(trace * mass), 2 * point * (by_square * mass + trace)
