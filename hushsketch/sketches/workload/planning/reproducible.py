"""Numerical tools that give the same bits on every machine.

Summaries add up only if their strategies are equal, and a search magnifies any difference in
rounding. So it may use only +, -, *, / and square roots, which IEEE 754 fixes, in a fixed order:
no LAPACK, no inexact BLAS, no exp, log or pow, and no clock.
"""

import hashlib
import math
from collections import deque
from collections.abc import Callable

import numpy as np

from hushsketch.sketches.workload.spans import Floats

Objective = Callable[[Floats], tuple[float, Floats]]  # a positive value, and its gradient

_MEMORY = 8
_PATIENCE = 25
_LEAST_GAIN = 1e-4


def matmul(left: Floats, right: Floats) -> Floats:
    """Good to about 40 bits. BLAS sees only whole numbers, whose sums it can't round."""
    bits = (53 - len(right).bit_length()) // 2
    left_high, left_low, left_unit = _digits(left, bits)
    right_high, right_low, right_unit = _digits(right, bits)
    cross = left_high @ right_low + left_low @ right_high
    return (left_high @ right_high + cross / (1 << bits)) * (left_unit * right_unit)


def inverse(positive_definite: Floats) -> Floats:
    """By Gauss-Jordan elimination, which needs no pivoting here."""
    work = positive_definite.copy()
    for pivot in range(len(work)):
        column = work[:, pivot].copy()
        work[:, pivot] = 0
        work[pivot, pivot] = 1
        row = work[pivot] / column[pivot]
        work -= column[:, None] * row
        work[pivot] = row
    return work


def uniforms(shape: tuple[int, ...], seed: int = 0) -> Floats:
    """Fixed numbers that look uniform on (0, 1)."""
    stream = hashlib.shake_128(bytes([seed])).digest(2 * math.prod(shape))
    return (np.frombuffer(stream, "<u2").reshape(shape) + 0.5) / 2**16


def minimise(objective: Objective, start: Floats, evaluations: int) -> tuple[float, Floats]:
    """L-BFGS with backtracking, which stops when progress stalls or the evaluations run out."""
    point, (value, slope) = start, objective(start)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    values = [value]
    while evaluations > 0 and slope.any():
        step = _descent(slope, history) if history else slope * (-0.1 * value / _dot(slope, slope))
        for _ in range(30):
            evaluations -= 1
            next_value, next_slope = objective(point + step)
            if next_value <= value + 1e-4 * _dot(slope, step):
                break
            step = step / 3
        else:
            break
        change = next_slope - slope
        if (curvature := _dot(step, change)) > 1e-14 * value:
            history.append((step, change, curvature))
        point, value, slope = point + step, next_value, next_slope
        values.append(value)
        if len(values) > _PATIENCE and values[-_PATIENCE] - value < _LEAST_GAIN * value:
            break
    return value, point


def _descent(slope: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = -slope, []
    for step, change, curvature in reversed(history):
        shares.append(_dot(step, direction) / curvature)
        direction = direction - shares[-1] * change
    _, change, curvature = history[-1]
    direction = direction * (curvature / _dot(change, change))
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - _dot(change, direction) / curvature) * step
    return direction


def _dot(left: Floats, right: Floats) -> float:
    return float((left * right).sum())


def _digits(matrix: Floats, bits: int) -> tuple[Floats, Floats, float]:
    unit = math.ldexp(1, max(math.frexp(np.abs(matrix).max())[1], -400) - bits)
    scaled = matrix / unit
    high = np.rint(scaled)
    return high, np.rint((scaled - high) * (1 << bits)), unit
