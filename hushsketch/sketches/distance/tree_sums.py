"""L1, Lp^p and L2 distances from noisy trees."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Released
from hushsketch.sketches.distance.centres import class_centres
from hushsketch.sketches.distance.distribution import Distribution
from hushsketch.sketches.distance.geometry import Box, axes_of
from hushsketch.sketches.distance.power_table import PowerTable, power_table
from hushsketch.sketches.parts import l1_tree as tree
from hushsketch.sketches.points.directions import GROUPS
from hushsketch.sketches.points.discriminant import nearest_mean
from hushsketch.sketches.points.margins import CAUTION, PointSums, approximation_margin
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.reader import in_steps
from hushsketch.sketches.points.vectors import POSITIONS, Floats, Integers

# In radii of the box: over three times a point's mean loss to clamped projections.
PROJECTION_LOSS = 5e-4
_MANY_DIMENSIONS = 32


class Trees:
    def __init__(self, released: Released) -> None:
        self._params = params = released.blueprint.params
        self.axes = axes = axes_of(params)
        noisy = released.statistics
        # The nodes have the shape (classes, trees, nodes).
        self._nodes, self._noise = self.levels(lambda n: (noisy[n].values, noisy[n].variance))
        self.scales = axes.scale * (axes.high - axes.low) ** params["power"]
        self._projected = "projections" in params
        self._discriminants: dict[tuple[int, ...], tuple[Floats, Floats]] = {}

    def levels(self, read: Callable[[str], tuple[Any, float]]) -> tuple[Floats, Floats]:
        """Every level's nodes along the last axis, in points, and each one's variance in a tree of
        weight 1. `read` gives a statistic, with an axis for the trees, and its variance."""
        nodes, noise = [], []
        for level in tree.level_numbers(self._params["cells"]):
            (values, variance), unit = read(tree.level_name(level)), tree.level_unit(level)
            nodes.append(values / (unit * self.axes.weights[:, None]))
            noise.append(np.full(tree.level_size(level), variance / unit**2))
        return np.concatenate(nodes, axis=-1), np.concatenate(noise)

    @property
    def table(self) -> PowerTable:
        return power_table(self._params["power"], self._params["cells"])

    def counts(self) -> tuple[Floats, float]:
        """Every tree's first level holds the count."""
        precisions = self.axes.weights**2
        counts = np.average(self._nodes[:, :, :5].sum(axis=2), axis=1, weights=precisions)
        return counts, float(5 * self._noise[0] / precisions.sum())

    def distributions(self, points: PointSet) -> Iterator[Distribution]:
        """One for each tree."""
        trees = self._nodes[points.classes].sum(axis=0)
        for nodes, weight in zip(trees, self.axes.weights, strict=True):
            variances = len(points.classes) * self._noise / weight**2
            yield Distribution(nodes, variances, self._params["cells"], points.reach)

    def sums(self, queries: Floats, points: PointSet) -> PointSums:
        table, classes, most = self.table, points.classes, points.most_points
        nodes = self._nodes[classes].sum(axis=0)
        totals = nodes @ table.weights.T
        variances = len(classes) * (table.weights**2 @ self._noise)
        gaps = self._largest_gaps(nodes)
        rounding = table.power / (2 * POSITIONS)
        slack = most * (rounding if table.power == 1 else rounding + table.chord_gap)
        groups = GROUPS if self._projected else 1

        def columns(rows: Floats) -> Floats:
            entry, part, scales = self._locate(rows)
            gap = part * (1 - part) * _pick(gaps, entry)
            # Evenly spread points fill a quarter of the largest gap.
            terms = scales * (_interpolate(totals, entry, part) - gap / 4)
            spread = variances[entry] + part * (variances[entry + 1] - variances[entry])
            variance = ((scales / self.axes.weights) ** 2 * spread).sum(axis=1)
            bias = (scales * (0.75 * gap.clip(min=0) + slack)).sum(axis=1)
            estimates = groups * terms.reshape(len(rows), groups, len(nodes) // groups).sum(axis=2)
            return np.column_stack([variance, bias, estimates])

        answers = in_steps(columns, queries, 8 * len(nodes))
        variance, bias, estimates = answers[:, 0], answers[:, 1], answers[:, 2:]
        if not self._projected:
            return PointSums(estimates[:, 0], variance, 0.0, bias)
        value, confidence = estimates.mean(axis=1), points.confidence
        # Groups that split an orthogonal frame overstate the error. No sum varies more than a term.
        ceiling = deviations(1 - confidence) * self.axes.deviation * np.abs(value)
        margin = np.minimum(approximation_margin(estimates, variance, 0, confidence), ceiling)
        bias += most * PROJECTION_LOSS * Box(self._params).radius
        return PointSums(value, variance, CAUTION * margin, bias)

    def scores(self, queries: Floats, classes: Integers, counts: Floats) -> Floats:
        """Less the energy distance from the query to each class, which is fair to wide classes."""
        if self._projected and self._params["dimension"] >= _MANY_DIMENSIONS:
            return self._nearness_to_centres(queries, classes, counts)
        table, kept = self.table, self._signal_shares(classes)
        shares = self._nodes[classes] * kept / counts[:, None, None]
        # Each tree must hold the whole class. Least squares spreads the difference evenly.
        shares[:, :, :5] += (1 - shares[:, :, :5].sum(axis=2, keepdims=True)) / 5
        means = shares @ table.weights.T

        def distances(rows: Floats) -> Floats:
            entry, part, scales = self._locate(rows)
            columns = [(scales * _interpolate(mean, entry, part)).sum(axis=1) for mean in means]
            return np.column_stack(columns)

        scores = -in_steps(distances, queries, 8 * len(self.scales))
        if table.power > 2:  # no energy distance exists, so measure from each class's own centre
            return scores + means[:, :, table.steps : -table.steps].min(axis=2) @ self.scales
        noise = (self._noise * kept**2) @ np.diag(table.pairs)
        noise -= self._noise[0] * table.pairs[:5, :5].sum() / 5
        pairs = ((shares @ table.pairs) * shares).sum(axis=2)
        pairs -= noise / (counts[:, None] * self.axes.weights) ** 2
        return scores + pairs @ self.scales / 2

    def _nearness_to_centres(self, queries: Floats, classes: Integers, counts: Floats) -> Floats:
        """Distances sum over every node, and here the noise of the empty ones would drown them."""
        axes, key = self.axes, tuple(classes.tolist())
        if key not in self._discriminants:
            parts = class_centres(self._nodes[classes], self._noise, counts, self._params["cells"])
            centres = axes.low + parts * (axes.high - axes.low)
            self._discriminants[key] = nearest_mean(centres, np.zeros(len(classes)))
        weights, offsets = self._discriminants[key]
        return (
            in_steps(lambda rows: axes.of_queries(rows) @ weights, queries, len(weights)) + offsets
        )

    def _signal_shares(self, classes: Integers) -> Floats:
        """For each node, how much of its level is not noise. Without a level, a tree is coarser."""
        powers = np.square(self._nodes[classes] * self.axes.weights[:, None]).mean(axis=(0, 1))
        sizes = [tree.level_size(level) for level in tree.level_numbers(self._params["cells"])]
        levels = np.split(powers / self._noise, np.cumsum(sizes)[:-1])
        return np.repeat([1, *(1 - 1 / max(ratios.mean(), 1) for ratios in levels[1:])], sizes)

    def _locate(self, queries: Floats) -> tuple[Integers, Floats, Floats]:
        axes = self.axes
        places = (axes.of_queries(queries) - axes.low) / (axes.high - axes.low)
        entry, part, stretch = self.table.locate(places)
        return entry, part, stretch * self.scales

    def _largest_gaps(self, nodes: Floats) -> Floats:
        """L1 is exact at nodes, and at part t of a cell over by at most t (1 - t) times this."""
        table = self.table
        gaps = np.zeros((len(nodes), 3 * table.steps))
        if table.power == 1:
            masses = nodes @ table.masses.T
            gaps[:, table.cells : -table.cells] = 2 * (masses[:, :-1] + masses[:, 1:]) / table.cells
        return gaps


def _pick(tables: Floats, entry: Integers) -> Floats:
    """Column j of `entry` indexes row j of `tables`."""
    return tables.ravel().take(entry + np.arange(len(tables)) * tables.shape[1])


def _interpolate(tables: Floats, entry: Integers, part: Floats) -> Floats:
    before = _pick(tables, entry)
    return before + part * (_pick(tables, entry + 1) - before)
