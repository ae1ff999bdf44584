"""Kernel sums and classes from a noisy grid, at any bandwidth from the job's upward.

A grid doesn't tell where in a cell its points lie, and the interval allows for two bad cases. Each
node's mass may be one lump at a random place, which errs by a multiple of the kernel's second
differences there. And all points may lie on nodes, where the kernel itself is the right weight.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.sketches.density.grid.lattice import STEPS
from hushsketch.sketches.density.grid.pyramid import VALUE, KernelAt, Pyramid, Singles
from hushsketch.sketches.density.kernels import KERNELS, kilometres, wrapped
from hushsketch.sketches.points.margins import PointSums
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.vectors import Floats, bounds_of
from hushsketch.support.errors import QueryError

# The deviation of a lump's error, over its mass times the second differences. A kernel with a
# peak hides more of it between two nodes, and one with ridges along the axes hides the most.
_SMOOTH_LUMP, _PEAKED_LUMP, _RIDGED_LUMP = 0.07, 0.25, 0.45
_FLOAT_ERROR = 1e-5


def lump_deviation(params: Mapping[str, Any]) -> float:
    kernel = KERNELS[params["kernel"]]
    if kernel.smooth:
        return _SMOOTH_LUMP
    return _RIDGED_LUMP if 1 in (kernel.order, params["dimension"]) else _PEAKED_LUMP


class GridSums:
    def __init__(self, released: Released) -> None:
        params, nodes = released.blueprint.params, released.statistics["nodes"]
        self._kernel, self._geographic = KERNELS[params["kernel"]], params["geographic"]
        self._bandwidth, self._lump = params["bandwidth"], lump_deviation(params)
        self._low, high = bounds_of(params)
        self._cell = (high - self._low) / params["cells"]
        self._unit = STEPS ** params["dimension"]
        self._nodes, self._noise = nodes.values, nodes.variance / self._unit**2
        self._latest: tuple[list[int], list[tuple[Floats, Floats, Pyramid]]] = [], []

    def sums(self, queries: Floats, points: PointSet, bandwidth: float) -> PointSums:
        value, squares, lumps, plain = self._totals(queries, points.classes, bandwidth)
        # Rounding moves a lump too, which is all that shows at a wide bandwidth.
        rounding = value * math.sqrt(len(self._cell)) * self._bandwidth / bandwidth / (4 * STEPS)
        return PointSums(
            value,
            len(points.classes) * self._noise * squares,
            deviations(1 - points.confidence) * np.hypot(self._lump * np.sqrt(lumps), rounding),
            np.abs(value - plain) + _FLOAT_ERROR * np.abs(value),
        )

    def scores(self, queries: Floats, classes: NDArray[Any], counts: Floats) -> Floats:
        """Each class's density."""
        sums = [self._totals(queries, each, self._bandwidth)[VALUE] for each in classes[:, None]]
        return np.column_stack(sums) / counts

    def _totals(self, queries: Floats, classes: NDArray[Any], bandwidth: float) -> Floats:
        if self._geographic and (np.abs(queries[:, 1]) > 90).any():
            raise QueryError("a latitude lies past a pole; give longitude first, then latitude")
        totals = np.zeros((4, len(queries)))
        for corner, centre, pyramid in self._parts(classes):
            near = queries.copy()
            if self._geographic:
                near[:, 0] = wrapped(near[:, 0], centre[0])
            with np.errstate(over="ignore"):
                places = (near - corner) / self._cell
            for rows, sides in self._cell_shapes(queries):
                kernel = self._kernel_at(queries[rows], bandwidth)
                totals[:, rows] += pyramid.sums(places[rows], sides, kernel)
        return totals

    def _parts(self, classes: NDArray[Any]) -> list[tuple[Floats, Floats, Pyramid]]:
        """With each one's corner and centre. A map is cut in two if its ends may be neighbours."""
        wanted, parts = self._latest
        if wanted != classes.tolist():
            masses = self._nodes[classes].sum(axis=0, dtype=np.float64) / self._unit
            round_the_world = self._geographic and (len(masses) - 1) * self._cell[0] > 180
            parts, corner = [], self._low
            for part in np.array_split(masses, 1 + round_the_world):
                centre = corner + (np.array(part.shape) - 1) * self._cell / 2
                parts.append((corner, centre, Pyramid(part)))
                corner = corner + len(part) * self._cell * np.eye(masses.ndim)[0]
            self._latest = classes.tolist(), parts
        return parts

    def _cell_shapes(self, queries: Floats) -> Iterator[tuple[NDArray[np.intp], Floats]]:
        """Groups of queries, with the sides of the cells near them. A map's narrow to the poles."""
        octaves = np.zeros(len(queries))
        if self._geographic:
            octaves = np.rint(np.log2(np.cos(np.radians(queries[:, 1])).clip(min=2.0**-20)))
        for octave in np.unique(octaves):
            narrowing = np.append(2**octave, np.ones(len(self._cell) - 1))
            yield np.flatnonzero(octaves == octave), self._cell * narrowing

    def _kernel_at(self, queries: Floats, bandwidth: float) -> KernelAt:
        """Distances stop at the kernel's reach, as the floats past it are slow to work with."""
        kernel = self._kernel

        def on_the_earth(rows: NDArray[np.intp], offsets: Sequence[Singles]) -> Singles:
            east, north = (o * side for o, side in zip(offsets, self._cell.tolist(), strict=True))
            distances = kilometres(east, north, queries[rows, 1].astype(np.float32), kernel.order)
            return kernel.of(np.minimum(distances / bandwidth, kernel.reach))

        def in_space(_: NDArray[np.intp], offsets: Sequence[Singles]) -> Singles:
            sides = (self._cell / bandwidth).tolist()
            ways = (np.abs(offset * side) for offset, side in zip(offsets, sides, strict=True))
            total = reduce(np.add, (way**kernel.order for way in ways))
            np.minimum(total, kernel.reach**kernel.order, out=total)
            return kernel.of(np.sqrt(total, out=total) if kernel.order == 2 else total)

        return on_the_earth if self._geographic else in_space
