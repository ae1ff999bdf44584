"""A vector of magnitudes, sorted and run-length coded, and its excess curve.

The excess at t is the sum over keys of max(|total| - t, 0). If one vector's curve lies under
another's everywhere, no symmetric norm is larger on it (Ky Fan's dominance theorem). So one band
round the curve gives an interval for every norm at once.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_WORTH_A_PASS = 20


@dataclass(frozen=True)
class Profile:
    magnitudes: Floats  # positive and falling
    counts: Floats

    @classmethod
    def under(cls, thresholds: Floats, excess: Floats) -> "Profile":
        """The largest vector whose curve passes under these points. Its counts are fractional.

        The thresholds rise, and the last excess is 0. Keys up to the first are left out.
        """
        corners: list[tuple[float, float]] = []
        for t, height in _likely_corners(thresholds, np.maximum(excess, 0)).T.tolist():
            while len(corners) > 1:
                (t0, height0), (t1, height1) = corners[-2:]
                if (height1 - height0) * (t - t1) < (height - height1) * (t1 - t0):
                    break
                corners.pop()
            corners.append((t, height))
        ts, heights = np.array(corners).T
        keys_above = -np.diff(heights) / np.diff(ts)
        counts = -np.diff(keys_above, append=0)
        return cls(ts[1:][counts > 0][::-1], counts[counts > 0][::-1])

    @classmethod
    def of_sums(cls, ranks: Floats, sums: Floats) -> "Profile":
        """The least vector whose top k add up to these sums or more. The ranks rise from 0."""
        sums = np.maximum.accumulate(np.maximum(sums, 0))
        concave = sums[-1] - cls.under(ranks, sums[-1] - sums).excess(ranks)
        counts = np.diff(ranks)
        magnitudes = np.minimum.accumulate(np.diff(concave) / counts)
        return cls(magnitudes[magnitudes > 0], counts[magnitudes > 0])

    def top_sums(self, ranks: Floats) -> Floats:
        sums = np.cumsum(np.append(0, self.counts * self.magnitudes))
        return np.interp(ranks, np.cumsum(np.append(0, self.counts)), sums)

    def whole(self) -> "Profile":
        """Whole counts, with the same sum of the top k for every whole k."""
        ranks = np.cumsum(np.append(0, self.counts))
        ends = np.unique([np.floor(ranks), np.ceil(ranks)])
        counts = np.diff(ends)
        magnitudes = np.minimum.accumulate(np.diff(self.top_sums(ends)) / counts)
        return Profile(magnitudes[magnitudes > 0], counts[magnitudes > 0])

    def excess(self, thresholds: Floats) -> Floats:
        above = np.searchsorted(-self.magnitudes, -thresholds)
        sums = np.cumsum(np.append(0, self.magnitudes * self.counts))
        return np.maximum(sums[above] - np.cumsum(np.append(0, self.counts))[above] * thresholds, 0)

    def followed_by(self, smaller: "Profile") -> "Profile":
        magnitudes = np.append(self.magnitudes, smaller.magnitudes)
        return Profile(magnitudes, np.append(self.counts, smaller.counts))

    def up_to(self, magnitude: float) -> "Profile":
        under = self.magnitudes <= magnitude
        return Profile(self.magnitudes[under], self.counts[under])

    def scaled(self, factor: float) -> "Profile":
        return Profile(self.magnitudes * factor, self.counts)

    @property
    def largest(self) -> float:
        return float(self.magnitudes.max(initial=0))

    @property
    def total(self) -> float:
        return float(self.magnitudes @ self.counts)

    @property
    def entropy(self) -> float:
        shares = self.magnitudes / (self.total or 1)
        return max(0.0, -float(self.counts @ (shares * np.log(shares))))


def shared_between(magnitudes: Floats, knots: Floats) -> Floats:
    """A column for each magnitude, that shares it between the knots on either side."""
    return np.array([np.interp(magnitudes, knots, unit) for unit in np.eye(len(knots))])


def _likely_corners(thresholds: Floats, heights: Floats) -> Floats:
    """Drops, in bulk, points that aren't under the line between their neighbours."""
    points, dropped = np.array([thresholds, heights], float), math.inf
    while dropped > _WORTH_A_PASS < points.shape[1]:
        runs, rises = np.diff(points)
        bends = rises[:-1] * runs[1:] < rises[1:] * runs[:-1]
        points, dropped = points[:, np.r_[True, bends, True]], np.count_nonzero(~bends)
    return points
