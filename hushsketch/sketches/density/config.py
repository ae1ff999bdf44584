"""The `density` sketch's section of the job file."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from hushsketch.core.settings import SketchBudget
from hushsketch.core.sketch import Blueprint
from hushsketch.sketches.density.grid import lattice
from hushsketch.sketches.density.spectrum import EUCLIDEAN_KERNELS
from hushsketch.sketches.points.config import VectorConfig
from hushsketch.sketches.points.vectors import COUNT_UNIT, FOURIER_UNIT, VECTOR_UNIT, Floats

Kernel = Literal[
    "gaussian", "exponential", "laplacian", "inverse-l2", "inverse-l1", "cauchy", "inner-product"
]

_USUAL_FEATURES = 4096
_USUAL_COUNTERS = 2**19
_WIDEST_UNPROJECTED = 256
_USUAL_PROJECTION = 64
_WIDEST_USUAL_MOMENTS = 512


class DensityConfig(VectorConfig):
    """The settings of a `density` sketch: the kernel density of points, anywhere."""

    TERMS = {
        "kernel": "gaussian",
        "bandwidth": 1.0,
        "features": None,
        "projection": None,
        "second_moments": None,
        "method": "features",
        "geographic": False,
    }

    type: Literal["density"] = "density"
    kernel: Kernel = "gaussian"
    """The function that says how similar two points are."""
    bandwidth: float = Field(default=1.0, ge=1e-18, le=1e18)
    """The distance over which the kernel falls, in the coordinates' own unit. `inner-product`
    doesn't use it."""
    features: int | None = Field(default=None, ge=32, le=65_536, multiple_of=32, strict=True)
    """How many random features each class has. More approximate the kernel better, and take more
    time. The default is 4,096, or fewer with very many classes or under `delta: 0`."""
    projection: int | None = Field(default=None, ge=16, strict=True)
    """About how many coordinates each feature reads, for a kernel of Euclidean distance. The
    default is 64 above 256 dimensions, and otherwise all of them."""
    second_moments: bool | None = None
    """Spends part of the budget on a better `classify`, for `inner-product` with a `label`. By
    default it is on if there are several classes, at most 512 dimensions and a `delta` above 0."""
    method: Literal["features", "grid"] = "features"
    """How the density is kept. `grid` needs `bounds` and at most three dimensions, and is usually
    far more accurate there."""
    geographic: bool = False
    """Says that a grid's points are longitude and latitude in degrees. `bandwidth` is then in
    kilometres."""

    @property
    def has_grid(self) -> bool:
        """`inner-product` is exact as it is, and so needs none."""
        return self.method == "grid" and self.kernel != "inner-product"

    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        if self.has_grid:
            return self.grid_blueprint(allowance.pure)
        linear = self.kernel == "inner-product"
        own = self._linear_params(allowance) if linear else self._fourier_params(allowance)
        self.require_room(own["features"], "`dimension`" if linear else "`features`")
        common = {"kernel": self.kernel, "pure": allowance.pure, "count_unit": COUNT_UNIT}
        return Blueprint("density", self.shared_params() | common | own)

    def grid_blueprint(self, pure: bool) -> Blueprint:
        """Raises ValueError unless a grid would fit."""
        sides, kernel = self._sides(), self.kernel
        nodes = lattice.node_count(sides, kernel, self.bandwidth, self.classes)
        if nodes > lattice.MAX_NODES:
            least = lattice.least_bandwidth(sides, kernel, self.classes)
            raise ValueError(
                f"this grid needs {nodes:,} nodes, and the most is {lattice.MAX_NODES:,}; raise "
                f"`bandwidth` to {least:g}, or narrow `bounds`"
                + (", or list fewer classes" if self.classes > 1 else "")
            )
        own = {
            "version": 2,
            "method": "grid",
            "kernel": kernel,
            "bandwidth": self.bandwidth,
            "geographic": self.geographic,
            "cells": lattice.cell_counts(sides, kernel, self.bandwidth),
            "pure": pure,
            "count_unit": COUNT_UNIT,
        }
        return Blueprint("density", self.shared_params() | own)

    def _sides(self) -> Floats:
        if self.coordinates > lattice.MAX_DIMENSION:
            raise ValueError(
                f"a grid has at most {lattice.MAX_DIMENSION} dimensions, not {self.coordinates}; "
                "drop `method`"
            )
        if not self.ranges:
            raise ValueError("a grid needs `bounds`; add them, chosen without looking at the data")
        ranges = self.ranges * (self.coordinates // len(self.ranges))
        if self.geographic:
            _require_map(ranges, self.fields)
        return lattice.extents(ranges, self.geographic)

    def _linear_params(self, allowance: SketchBudget) -> dict[str, Any]:
        moments = self.second_moments
        if moments is None:
            affordable = not allowance.pure and self.coordinates <= _WIDEST_USUAL_MOMENTS
            moments = self.classes > 1 and affordable
        return {"features": self.coordinates, "unit": VECTOR_UNIT, "second_moments": moments}

    def _fourier_params(self, allowance: SketchBudget) -> dict[str, Any]:
        features = self.features or self._usual_features(allowance)
        return {
            "bandwidth": self.bandwidth,
            "features": features,
            "blocks": self._blocks(features),
            "unit": FOURIER_UNIT,
        }

    def _usual_features(self, allowance: SketchBudget) -> int:
        features = min(_USUAL_FEATURES, _USUAL_COUNTERS // self.classes)
        if allowance.pure:
            # Laplace noise grows with the features. This balances it at some 10,000 points.
            features = min(features, int(1536 * self.precision(allowance)))
        return max(features // 128, 1) * 128

    def _blocks(self, features: int) -> int:
        """How many projections share the features: a power of two, and 1 for no projection."""
        usual = _USUAL_PROJECTION if self.coordinates > _WIDEST_UNPROJECTED else self.coordinates
        width = self.projection or usual
        blocks = 1
        while (
            self.kernel in EUCLIDEAN_KERNELS
            and blocks * width < self.coordinates
            and features % (64 * blocks) == 0
        ):
            blocks *= 2
        return blocks

    @model_validator(mode="after")
    def _fits_kernel(self) -> Self:
        linear = self.kernel == "inner-product"
        if linear and self.features:
            raise ValueError("`inner-product` is exact and has no `features`; drop the setting")
        if self.projection and self.kernel not in EUCLIDEAN_KERNELS:
            raise ValueError(f"`projection` doesn't preserve the {self.kernel} kernel; drop it")
        if self.second_moments and not (linear and self.label and self.coordinates <= 2048):
            raise ValueError(
                "`second_moments` needs `kernel: inner-product`, a `label` and at most 2,048 "
                "dimensions; add those or drop it"
            )
        return self

    @model_validator(mode="after")
    def _fits_method(self) -> Self:
        if self.geographic and not self.has_grid:
            raise ValueError("`geographic` needs `method: grid`, and a kernel with a bandwidth")
        if self.has_grid:
            if self.features or self.projection:
                raise ValueError("a grid has no `features` or `projection`; drop the setting")
            self.grid_blueprint(pure=False)
        return self


def _require_map(ranges: lattice.Ranges, fields: Sequence[str] | None) -> None:
    if len(ranges) != 2 or (fields and fields[0].lower().rpartition(".")[2].startswith("lat")):
        raise ValueError("`geographic` takes two coordinates; give longitude, then latitude")
    (west, east), (south, north) = ranges
    if not (west >= -360 and east <= min(west + 360, 360) and south >= -90 and north <= 90):
        raise ValueError(
            "these `bounds` leave the Earth; give longitudes first, at most 360 degrees apart "
            "and within 360 of zero, then latitudes from -90 to 90"
        )
