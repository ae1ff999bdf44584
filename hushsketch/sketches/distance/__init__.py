"""The `distance` sketch: the sum of distances from any point y to a window's points x.

Source. Backurs, Lin, Mahabadi, Silwal and Tarnawski, "Efficiently Computing Similarities to Private
Datasets" (2024): L1 splits by coordinate into noisy trees, and L2 embeds in L1. Here a tree's nodes
hold interpolated mass, where the paper's hold counts.

    lp:P        sum_x |x - y|^P = sum over nodes t of m_t c_t(y), for each coordinate (L1Tree)
    l2          |z| = E|u . z| / E|u_1| over random unit directions u, with a tree for each u
    l2-squared  sum_x |x - y|^2 = sum_x |x|^2 - 2 y . sum_x x + n |y|^2

Guarantee. The release is private by the sensitivities in `sketch.py`, for any input and seed. A sum
is linear in the noisy statistics, so the variance of its noise is known. An interval adds a bound
on interpolation and, for `l2`, the spread among groups of directions.

The paper is cited second-hand, from the slides of a talk on it.
"""

from hushsketch.core.registry import SketchType
from hushsketch.sketches.points import EXAMPLE_POINTS

TYPE = SketchType(
    "distance",
    config=f"{__name__}.config:DistanceConfig",
    sketch=f"{__name__}.sketch:distance_sketch",
    reader=f"{__name__}.reader:DistanceReader",
    exact=f"{__name__}.exact:DistanceOracle",
    forecast=f"{__name__}.forecast:forecast",
    report=f"{__name__}.report:DistanceSection",
    nonlinear=(),
    examples={
        "distance-l1": {"metric": "l1", "cells": 64, **EXAMPLE_POINTS},
        "distance-l2": {"metric": "l2", "projections": 16, "cells": 16, **EXAMPLE_POINTS},
        "distance-l2-squared": {"metric": "l2-squared", **EXAMPLE_POINTS},
    },
)
