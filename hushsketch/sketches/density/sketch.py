"""The density sketches and their sensitivities."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Blueprint, Sensitivity
from hushsketch.sketches.density.features import FourierFeatures, feature_map
from hushsketch.sketches.density.grid.lattice import is_grid
from hushsketch.sketches.points.vectors import (
    FOURIER_UNIT,
    MOMENT_UNIT,
    Floats,
    Integers,
    Shapes,
    VectorSketch,
    bounds_of,
    class_count,
    count_sensitivity,
    unit_vector_sensitivity,
)

_ANGLES = 2 * np.pi * (np.arange(1024) + 0.5) / 1024  # one for each value of a phase's top ten bits
_COSINES = np.rint(FOURIER_UNIT * np.cos(_ANGLES)).astype(np.int64)
_SINES = np.rint(FOURIER_UNIT * np.sin(_ANGLES)).astype(np.int64)
# One addition serves both: a step's sum of cosines fits the low 32 bits.
_PACKED = _COSINES + (_SINES << 32)


class FourierSketch(VectorSketch):
    def add(self, points: NDArray[Any], labels: Integers) -> None:
        from hushsketch.sketches.points.vector_loops import add_table_entries

        features = feature_map(self.blueprint)
        assert isinstance(features, FourierFeatures)
        if self.params["bounds"]:
            points = np.clip(points, *bounds_of(self.params))
        positions = features.positions(points).astype(np.int64).astype(np.uint32)
        packed = np.zeros((self.classes, features.count // 2), np.int64)
        add_table_entries(positions, features.frequency_words, _PACKED, labels, packed)
        cosines = packed.astype(np.int32).astype(np.int64)
        sums = np.hstack([cosines, (packed - cosines) >> 32])
        self.absorb({"count": self.class_counts(labels), "features": sums})

    def fineness(self) -> float:
        """Features serve kernels that are wide enough to reach about an eighth of the points."""
        return max(super().fineness(), 8 * self.classes)

    def sensitivity(self) -> dict[str, Sensitivity]:
        """Whatever its phases, an event adds one row of the table for each frequency."""
        pairs = self.params["features"] // 2
        l1 = pairs * int((np.abs(_COSINES) + np.abs(_SINES)).max())
        l2_squared = pairs * int((_COSINES**2 + _SINES**2).max())
        count_share = 0.08 if self.params["pure"] else 0.15
        return {
            "count": count_sensitivity(count_share),
            "features": Sensitivity(l1, l2_squared, 1 - count_share),
        }


class InnerProductSketch(VectorSketch):
    def add(self, points: NDArray[Any], labels: Integers) -> None:
        from hushsketch.sketches.points.vector_loops import add_unit_vectors

        dimension, moments = self.params["dimension"], self.params["second_moments"]
        sums = {
            "count": self.class_counts(labels),
            "features": np.zeros((self.classes, dimension), np.int64),
        }
        coarse = np.empty((len(points) if moments else 0, dimension), np.float32)
        add_unit_vectors(points, *bounds_of(self.params), labels, sums["features"], coarse)
        if moments:
            products = _exact_products(coarse)
            weighted = 7 * products[np.tri(dimension, dtype=bool)]
            weighted[np.cumsum(np.arange(1, dimension + 1)) - 1] = 5 * np.diag(products)
            sums["moments"] = weighted.astype(np.int64)
        self.absorb(sums)

    def fineness(self) -> float:
        """The noise of every coordinate adds to that of the mean vector."""
        return max(super().fineness(), 2 * math.sqrt(self.params["dimension"]))

    def sensitivity(self) -> dict[str, Sensitivity]:
        """An event adds to one count, and at most a unit vector to one sum."""
        dimension = self.params["dimension"]
        bounds = {
            "count": count_sensitivity(0.12),
            "features": unit_vector_sensitivity(dimension, 0.88),
        }
        if self.params["second_moments"]:
            # The lower triangle of q q^T, with weight 5 on the diagonal and 7 below it. As 7^2 is
            # under 2 * 5^2, its length is at most 5 |q|^2. Its entries sum to at most
            # 3.5 |q|_1^2 + 1.5 |q|^2.
            squared = (MOMENT_UNIT + math.isqrt(dimension) // 2 + 1) ** 2
            bounds["moments"] = Sensitivity((4 * dimension + 1) * squared, 25 * squared**2, 0.7)
        return bounds


def _exact_products(whole: NDArray[np.float32]) -> Floats:
    """The sum of the rows' outer products, with no rounding in any order of summation."""
    total = np.zeros((whole.shape[1],) * 2)
    for start in range(0, len(whole), 1024):
        rows = whole[start : start + 1024]
        # By Cauchy-Schwarz no partial sum passes the largest sum of squares.
        fits = np.einsum("ij,ij->j", rows, rows).max() < 2**24
        block = rows if fits else rows.astype(np.float64)
        total += block.T @ block
    return total


def density_shapes(params: Mapping[str, Any]) -> Shapes:
    classes, dimension = class_count(params), params["dimension"]
    if is_grid(params):
        return {"count": (classes,), "nodes": (classes, *(cells + 1 for cells in params["cells"]))}
    shapes: Shapes = {"count": (classes,), "features": (classes, params["features"])}
    if params.get("second_moments"):
        shapes["moments"] = (dimension * (dimension + 1) // 2,)
    return shapes


def density_sketch(blueprint: Blueprint) -> VectorSketch:
    params, shapes = blueprint.params, density_shapes(blueprint.params)
    if is_grid(params):
        from hushsketch.sketches.density.grid.sketch import GridSketch  # it imports numba

        return GridSketch(blueprint, shapes)
    kind = InnerProductSketch if params["kernel"] == "inner-product" else FourierSketch
    return kind(blueprint, shapes)
