"""Compiled loops that update `distance` and `density`. Only the update path imports this."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import compiled
from hushsketch.sketches.points.vectors import MOMENT_UNIT, POSITIONS, VECTOR_UNIT, Floats, Integers

Words = NDArray[np.uint32]

TALLY_BITS = 40

_TILE = 256  # frequencies at a time, so that they stay in cache over all the events


@compiled()
def add_table_entries(
    positions: Words,
    frequencies: Words,
    table: Integers,
    labels: Integers,
    sums: Integers,
) -> None:
    """For each event and frequency, add the entry of `table` that a phase's top 10 bits pick."""
    blocks, width, each = frequencies.shape
    for block in range(blocks):
        for start in range(0, each, _TILE):
            tile = frequencies[block, :, start : start + _TILE].copy()
            size = tile.shape[1]
            first, second = np.empty(size, np.uint32), np.empty(size, np.uint32)
            own = slice(block * width, (block + 1) * width)
            for event in range(0, len(positions), 2):
                other = min(event + 1, len(positions) - 1)
                _set_phases(positions[event, own], positions[other, own], tile, first, second)
                _add_entries(table, first, sums[labels[event], block * each + start :])
                if other > event:
                    _add_entries(table, second, sums[labels[other], block * each + start :])


@compiled(inline="always")
def _set_phases(x: Words, y: Words, w: Words, of_x: Words, of_y: Words) -> None:
    """x . w and y . w modulo 2^32, which is exact in any order. Two at once halve the loads."""
    of_x[:] = 0
    of_y[:] = 0
    whole = len(x) - len(x) % 4
    for j in range(0, whole, 4):
        x0, x1, x2, x3 = x[j], x[j + 1], x[j + 2], x[j + 3]
        y0, y1, y2, y3 = y[j], y[j + 1], y[j + 2], y[j + 3]
        w0, w1, w2, w3 = w[j], w[j + 1], w[j + 2], w[j + 3]
        for k in range(len(of_x)):
            a, b, c, d = w0[k], w1[k], w2[k], w3[k]
            of_x[k] += x0 * a + x1 * b + x2 * c + x3 * d
            of_y[k] += y0 * a + y1 * b + y2 * c + y3 * d
    for j in range(whole, len(x)):
        x0, y0, w0 = x[j], y[j], w[j]
        for k in range(len(of_x)):
            of_x[k] += x0 * w0[k]
            of_y[k] += y0 * w0[k]


@compiled(inline="always")
def _add_entries(table: Integers, phases: Words, row: Integers) -> None:
    for k in range(len(phases)):
        row[k] += table[phases[k] >> np.uint32(22)]


@compiled()
def add_unit_vectors(
    points: NDArray[Any],
    low: Floats,
    high: Floats,
    labels: Integers,
    sums: Integers,
    coarse: NDArray[np.float32],
) -> None:
    """Clamp, cut to unit length, round and add. `coarse`, unless empty, gets a coarser rounding."""
    point = np.zeros(-(-points.shape[1] // 4) * 4)
    for event in range(len(points)):
        source, row = points[event], sums[labels[event]]
        for j in range(len(source)):
            point[j] = min(max(source[j], low[j]), high[j])
        squares = _sum_of_squares(point)
        if squares == math.inf:
            point *= 2.0**-530
            length = math.sqrt(_sum_of_squares(point))
        else:
            length = max(math.sqrt(squares), 1.0)
        scale = VECTOR_UNIT / length
        for j in range(len(row)):
            row[j] += np.int32(np.rint(point[j] * scale))
        if len(coarse):
            scale, rounded = MOMENT_UNIT / length, coarse[event]
            for j in range(len(rounded)):
                rounded[j] = np.rint(point[j] * scale)


@compiled(inline="always")
def _sum_of_squares(point: Floats) -> float:
    """Four sums in a fixed order: quick, and the same on every processor."""
    a = b = c = d = 0.0
    for quad in range(len(point) // 4):
        a += point[4 * quad] ** 2
        b += point[4 * quad + 1] ** 2
        c += point[4 * quad + 2] ** 2
        d += point[4 * quad + 3] ** 2
    return (a + b) + (c + d)


@compiled()
def add_to_cells(
    values: NDArray[Any], low: Floats, high: Floats, labels: Integers, tallies: Integers
) -> None:
    """Clamp each value. Its cell's tally counts it, and sums its offset in the low TALLY_BITS.

    The top of the range falls in an extra cell, at offset 0.
    """
    _, trees, size = tallies.shape
    shift = round(math.log2(POSITIONS // (size - 1)))
    scale = POSITIONS / (high - low)
    slots, parts = np.empty(trees, np.uint32), np.empty(trees, np.int64)
    for event in range(len(values)):
        source, row = values[event], tallies[labels[event]].reshape(-1)
        for j in range(trees):
            position = np.int32(min(max((source[j] - low[j]) * scale[j] + 0.5, 0.0), POSITIONS))
            slots[j] = j * size + (position >> shift)
            parts[j] = (1 << TALLY_BITS) + (position & ((1 << shift) - 1))
        for j in range(trees):
            row[slots[j]] += parts[j]


@compiled()
def add_moments(
    points: NDArray[Any],
    centre: Floats,
    half: Floats,
    anchor: Floats,
    radii: Floats,
    labels: Integers,
    counts: Integers,
    sums: Integers,
    squares: Integers,
) -> None:
    """Clamp each offset from the centre, and add it in units of the smallest ball that holds it.

    Ball 0 lies round the centre and holds the whole box. The others lie round centre + anchor.
    """
    dimension = len(centre)
    offset, shifted = np.zeros(-(-dimension // 4) * 4), np.zeros(-(-dimension // 4) * 4)
    for event in range(len(points)):
        source, label = points[event], labels[event]
        for j in range(dimension):
            offset[j] = min(max(source[j] - centre[j], -half[j]), half[j])
        part = min(_sum_of_squares(offset) / radii[0] ** 2, 1.0)
        squares[label] += np.int64(np.rint((part - 0.5) * VECTOR_UNIT))
        ball = 0
        if len(radii) > 1:
            for j in range(dimension):
                shifted[j] = offset[j] - anchor[j]
            length = math.sqrt(_sum_of_squares(shifted))
            while ball + 1 < len(radii) and length <= radii[ball + 1]:
                ball += 1
        counts[label, min(ball, 1)] += 1
        vector = shifted if ball else offset
        row, scale = sums[label, ball], VECTOR_UNIT / radii[ball]
        for j in range(dimension):
            row[j] += np.int32(np.rint(vector[j] * scale))
