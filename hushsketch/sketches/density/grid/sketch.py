"""The grid's state and its sensitivity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, compiled, prefetch
from hushsketch.core.sketch import COUNTER_LIMIT, Sensitivity, add_counters
from hushsketch.sketches.density.grid.lattice import STEPS
from hushsketch.sketches.density.kernels import wrapped
from hushsketch.sketches.points.vectors import (
    Floats,
    Integers,
    VectorSketch,
    bounds_of,
    count_sensitivity,
)


class GridSketch(VectorSketch):
    def add(self, points: NDArray[Any], labels: Integers) -> None:
        low, high = bounds_of(self.params)
        points = points.astype(np.float64)
        if self.params["geographic"]:
            points[:, 0] = wrapped(points[:, 0], (low[0] + high[0]) / 2)
        nodes, cells = self.counters["nodes"].reshape(-1), tuple(self.params["cells"])
        _share_among_corners(points, labels, low, high, cells, nodes)
        add_counters(self.counters["count"], self.class_counts(labels))

    def fineness(self) -> float:
        """A kernel reaches about three nodes along each axis, and points fill part of the box."""
        return max(self.counters["nodes"].size / 3 ** self.params["dimension"] / 4, 8)

    def sensitivity(self) -> dict[str, Sensitivity]:
        """An event adds to one count, and to the corners of one cell of its class's grid.

        Along each axis its two parts are whole numbers from 0 that sum to STEPS, wherever it lies.
        Its shares are their products, so they sum to STEPS^d, and their squares to no more than
        the square of that.
        """
        mass = STEPS ** self.params["dimension"]
        count_share = 0.06 if self.params["pure"] else 0.02
        return {
            "count": count_sensitivity(count_share),
            "nodes": Sensitivity(mass, mass**2, 1 - count_share),
        }


@compiled()
def _share_among_corners(
    points: Floats,
    labels: Integers,
    low: Floats,
    high: Floats,
    cells: tuple[int, ...],
    nodes: Integers,
) -> None:
    dimension = len(cells)  # part of the tuple's type, so the loops unroll
    firsts = np.zeros(len(points) + AHEAD, np.int64)  # each cell's lowest corner
    parts = np.empty((len(points), dimension), np.int64)  # of STEPS, for each axis's far end
    scales = np.array(cells) * STEPS / (high - low)
    for event in range(len(points)):
        node = labels[event]
        for axis in range(dimension):
            place = (points[event, axis] - low[axis]) * scales[axis]
            steps = int(min(place, cells[axis] * STEPS) + 0.5) if place > 0 else 0
            cell = min(steps // STEPS, cells[axis] - 1)
            node, parts[event, axis] = node * (cells[axis] + 1) + cell, steps - cell * STEPS
        firsts[event] = node
    offsets = np.zeros(1 << dimension, np.int64)
    for corner in range(1 << dimension):
        for axis in range(dimension):
            offsets[corner] = offsets[corner] * (cells[axis] + 1) + (corner >> axis & 1)
    for event in range(len(points)):
        for corner in range(1 << (dimension - 1)):  # the others lie beside these
            prefetch(nodes, firsts[event + AHEAD] + offsets[corner])
        for corner in range(1 << dimension):
            node, share = firsts[event] + offsets[corner], 1
            for axis in range(dimension):
                share *= parts[event, axis] if corner >> axis & 1 else STEPS - parts[event, axis]
            nodes[node] = min(nodes[node] + share, COUNTER_LIMIT)
