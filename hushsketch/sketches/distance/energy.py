"""The energy distance 2 E d(X, Y) - E d(X, X') - E d(Y, Y') (Székely and Rizzo 2013).

On a tree it is -d' P d, where P sums the distance over pairs of nodes, and the difference d of the
two sets' shares adds up to 0. For squared L2 it is twice the squared distance between the means.

The paper is cited second-hand.
"""

import math

import numpy as np

from hushsketch.sketches.distance.geometry import Box
from hushsketch.sketches.distance.tree_sums import PROJECTION_LOSS, Trees
from hushsketch.sketches.points.directions import GROUPS
from hushsketch.sketches.points.margins import CAUTION, approximation_margin
from hushsketch.sketches.points.separation import Separation, Sides
from hushsketch.sketches.points.vectors import COUNT_UNIT, POSITIONS, VECTOR_UNIT, Floats


def moment_energy(sides: Sides) -> Separation:
    params = sides.params
    box = Box(params)
    radii, (sums, variance) = box.radii(params["inner_balls"]), sides.difference("sums")
    gaps, variance = radii @ sums / VECTOR_UNIT, variance * float(radii @ radii) / VECTOR_UNIT**2
    error = math.sqrt(len(gaps)) * box.radius / VECTOR_UNIT
    if params["inner_balls"]:  # whose points are measured from the anchor
        counts, noise = sides.difference("count")
        gaps = gaps + counts[1] / COUNT_UNIT * box.anchor
        error += sides.reach * math.sqrt(noise) / COUNT_UNIT * float(np.linalg.norm(box.anchor))
    error += sum(side.scale_error(box.radius * side.most_ratio) for side in sides)
    value, low, high, _ = sides.squared_length(gaps, variance, error)
    return Separation(2 * value, 2 * low, 2 * high, math.sqrt(2) * error)


def tree_energy(sides: Sides) -> Separation:
    trees: Trees = sides.first.structure
    params, table = sides.params, trees.table
    # Each tree holds all of each set. Least squares spreads what is missing over its first level.
    pairs = -table.pairs
    pairs[:5] -= pairs[:5].mean(axis=0)
    pairs[:, :5] -= pairs[:, :5].mean(axis=1, keepdims=True)
    terms, under, over = _form(sides, pairs, *trees.levels(sides.difference))
    value, rounding = float(terms.sum()), 4 * table.power / POSITIONS * trees.scales.sum()
    hidden, slack = 0.0, 0.0
    for side in sides:
        shares, noise = trees.levels(side.mean)
        lengths, _, doubt = _form(sides, pairs, shares, noise)
        slack += side.scale_error(math.sqrt(max(lengths.sum(), 0) + doubt))
        if table.power == 1:  # a cell hides at most its length times its nodes' squared shares
            crowding, _, doubt = _form(sides, table.squared_masses, shares, noise)
            most = trees.scales.sum() * side.most_ratio**2
            hidden += min(max(crowding.sum(), 0) + doubt, most) / table.cells
    if table.power > 1:
        rounding += 4 * table.chord_gap * trees.scales.sum()
    if "projections" in params:
        groups = GROUPS * terms.reshape(GROUPS, -1).sum(axis=1)
        (margin,) = approximation_margin(groups[None], 0, 0, sides.first.confidence)
        spread = CAUTION * float(margin)
        under, over = max(under, spread), max(over, spread)  # the groups' spread holds their noise
        hidden += 4 * PROJECTION_LOSS * Box(params).radius
    return Separation(value, value - under - rounding, value + over + rounding + hidden, slack)


def _form(
    sides: Sides, matrix: Floats, nodes: Floats, noise: Floats
) -> tuple[Floats, float, float]:
    """Each tree's part of a quadratic form, and the margins under and over their sum."""
    trees: Trees = sides.first.structure
    products, noise_scales = nodes @ matrix, trees.scales / trees.axes.weights**2
    terms = trees.scales * (products * nodes).sum(axis=1)
    terms -= noise_scales * (noise @ np.diag(matrix))
    slope = float((trees.scales * noise_scales) @ (products**2 @ noise))
    squares = float(noise @ matrix**2 @ noise)
    largest = noise_scales.max() * math.sqrt(squares)
    return terms, *sides.margins(slope, squares * (noise_scales @ noise_scales), largest)
