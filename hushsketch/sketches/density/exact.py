"""Kernel sums and densities, point by point."""

import numpy as np

from hushsketch.core.events import Events
from hushsketch.sketches.density.config import DensityConfig
from hushsketch.sketches.density.kernels import KERNELS, kilometres, wrapped
from hushsketch.sketches.density.reader import DensityReader
from hushsketch.sketches.points.exact import PointOracle
from hushsketch.sketches.points.questions import PointQuestion
from hushsketch.sketches.points.vectors import Floats


class DensityOracle(PointOracle):
    config: DensityConfig
    GRAMMAR = DensityReader.GRAMMAR
    NEARER = 1

    def terms(self, points: Floats, asked: PointQuestion) -> Floats:
        query = np.array(asked.argument)
        if self.config.kernel == "inner-product":
            return _within_unit_ball(points) @ _within_unit_ball(query)
        kernel, offsets = KERNELS[self.config.kernel], points - query
        if self.config.geographic:
            distances = kilometres(offsets[:, 0], offsets[:, 1], query[1], kernel.order)
        else:
            distances = np.linalg.norm(offsets, kernel.order, axis=1)
        return kernel.of(distances / (asked.bandwidth or self.config.bandwidth))

    def recorded(self, events: Events) -> Floats:
        points = super().recorded(events)
        if self.config.geographic:
            points[:, 0] = wrapped(points[:, 0], sum(self.config.ranges[0]) / 2)
        return points


def _within_unit_ball(vectors: Floats) -> Floats:
    return vectors / np.hypot.reduce(np.abs(vectors), axis=-1, keepdims=True).clip(min=1)
