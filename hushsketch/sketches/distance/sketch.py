"""The distance sketches and their sensitivities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Blueprint, Sensitivity
from hushsketch.sketches.distance.geometry import Box, axes_of
from hushsketch.sketches.parts import l1_tree as tree
from hushsketch.sketches.parts.l1_tree import L1Tree
from hushsketch.sketches.points.vectors import (
    COUNT_UNIT,
    VECTOR_UNIT,
    Integers,
    Shapes,
    VectorSketch,
    class_count,
    count_sensitivity,
    unit_vector_sensitivity,
)


class TreeSketch(VectorSketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint, {})
        self._axes = axes = axes_of(self.params)
        self._tree = L1Tree(axes.low, axes.high, self.params["cells"], axes.weights, self.classes)
        self.counters = self._tree.counters

    def add(self, points: NDArray[Any], labels: Integers) -> None:
        step = max(2**16 // len(self._axes.low), 64)  # keeps projections in cache
        blocks = (slice(start, start + step) for start in range(0, len(points), step))
        self._tree.add((self._axes.of_events(points[rows]), labels[rows]) for rows in blocks)

    def sensitivity(self) -> dict[str, Sensitivity]:
        return self._tree.sensitivity(self.params["pure"])


class MomentSketch(VectorSketch):
    """Squared L2 needs only a count, a sum and a sum of squares."""

    def add(self, points: NDArray[Any], labels: Integers) -> None:
        from hushsketch.sketches.points.vector_loops import add_moments

        box = Box(self.params)
        radii = box.radii(self.params["inner_balls"])
        counts, sums, squares = map(np.zeros_like, self.counters.values())
        add_moments(points, box.centre, box.half, box.anchor, radii, labels, counts, sums, squares)
        self.absorb({"count": counts * COUNT_UNIT, "sums": sums, "squares": squares})

    def sensitivity(self) -> dict[str, Sensitivity]:
        """An event adds to one count, at most a unit vector to one sum, and at most half a unit."""
        dimension = self.params["dimension"]
        # Each share follows the statistic's part in the error of a query inside the box.
        share = round(1.1 * dimension ** (1 / 3), 3) if self.params["pure"] else 1.2
        if self.params["inner_balls"]:
            share *= 6  # `classify` rests on the sums
        return {
            "count": count_sensitivity(0.9),
            "sums": unit_vector_sensitivity(dimension, share),
            "squares": Sensitivity(VECTOR_UNIT // 2, (VECTOR_UNIT // 2) ** 2, 0.5),
        }


def distance_shapes(params: Mapping[str, Any]) -> Shapes:
    classes, dimension = class_count(params), params["dimension"]
    if "cells" in params:
        trees = params.get("projections", dimension)
        levels = tree.level_numbers(params["cells"])
        return {
            tree.level_name(level): (classes, trees, tree.level_size(level)) for level in levels
        }
    balls = 1 + params["inner_balls"]
    return {
        "count": (classes, min(balls, 2)),
        "sums": (classes, balls, dimension),
        "squares": (classes,),
    }


def distance_sketch(blueprint: Blueprint) -> VectorSketch:
    if "cells" in blueprint.params:
        return TreeSketch(blueprint)
    return MomentSketch(blueprint, distance_shapes(blueprint.params))
