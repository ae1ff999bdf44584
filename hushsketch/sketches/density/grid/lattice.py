"""The public geometry of a grid."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushsketch.sketches.density.kernels import EARTH_RADIUS, KERNELS
from hushsketch.sketches.points.vectors import Floats

MAX_DIMENSION = 3
MAX_NODES = 2**22  # over all classes
STEPS = 64  # a point's place along each side of its cell is rounded to one of this many
KM_PER_DEGREE = math.radians(EARTH_RADIUS)

# The longest side of a cell, in bandwidths. Shorter ones follow the kernel better, and add noise.
_SMOOTH_CELL, _PEAKED_CELL = 0.65, 0.5

Ranges = Sequence[Sequence[float]]


def extents(ranges: Ranges, geographic: bool) -> Floats:
    """The box's sides, in the bandwidth's unit. A map is widest nearest the equator."""
    low, high = np.array(ranges, np.float64).T
    if not geographic:
        return high - low
    # Rounded, so that every machine agrees on the number of cells.
    widest = round(math.cos(math.radians(np.clip(0, low[1], high[1]))), 9)
    return KM_PER_DEGREE * (high - low) * [widest, 1]


def cell_counts(sides: Floats, kernel: str, bandwidth: float) -> list[int]:
    cell = bandwidth * (_SMOOTH_CELL if KERNELS[kernel].smooth else _PEAKED_CELL)
    return [max(math.ceil(side / cell), 1) for side in sides.tolist()]


def node_count(sides: Floats, kernel: str, bandwidth: float, classes: int = 1) -> int:
    return classes * math.prod(cells + 1 for cells in cell_counts(sides, kernel, bandwidth))


def least_bandwidth(sides: Floats, kernel: str, classes: int) -> float:
    """The smallest of two significant digits at which the grid fits."""
    decade = math.floor(math.log10(sides.max() / MAX_NODES)) - 1
    tried = (float(f"{digits}e{decade + up}") for up in range(10) for digits in range(10, 100))
    return next(h for h in tried if node_count(sides, kernel, h, classes) <= MAX_NODES)


def is_grid(params: Mapping[str, Any]) -> bool:
    return params.get("method") == "grid"
