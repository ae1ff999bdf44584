"""Sums of distances, point by point."""

import numpy as np

from hushsketch.sketches.distance.config import DistanceConfig
from hushsketch.sketches.distance.reader import DistanceReader
from hushsketch.sketches.points.exact import PointOracle
from hushsketch.sketches.points.questions import PointQuestion
from hushsketch.sketches.points.vectors import Floats


class DistanceOracle(PointOracle):
    config: DistanceConfig
    GRAMMAR = DistanceReader.GRAMMAR
    NEARER = -1

    def terms(self, points: Floats, asked: PointQuestion) -> Floats:
        metric, gaps = self.config.metric, np.abs(points - asked.argument)
        if metric == "l2":
            return np.linalg.norm(gaps, axis=1)
        power = {"l1": 1, "l2-squared": 2}.get(metric) or float(metric.removeprefix("lp:"))
        return (gaps**power).sum(axis=1)
