"""A vector of magnitudes, sorted and run-length coded, and its excess curve.

The excess at t is the sum over keys of max(|total| - t, 0). If one vector's curve lies under
another's everywhere, no symmetric norm is larger on it (Ky Fan's dominance theorem). So one band
round the curve gives an interval for every norm at once.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_FEW_DENTS = 4


@dataclass(frozen=True)
class Profile:
    magnitudes: Floats  # positive and falling
    counts: Floats

    @classmethod
    def under(cls, thresholds: Floats, excess: Floats) -> "Profile":
        """The largest vector whose curve passes under these points. Its counts are fractional.

        The thresholds rise strictly, and the last excess is 0. Keys up to the first are left out.
        """
        ts, heights = _lower_hull(thresholds, np.maximum(excess, 0))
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


def _lower_hull(ts: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """Drops the points that aren't under the line between their neighbours, until none is left."""
    while True:
        runs, rises = ts[1:] - ts[:-1], heights[1:] - heights[:-1]
        dents = 1 + np.flatnonzero(rises[:-1] * runs[1:] >= rises[1:] * runs[:-1])
        if not len(dents):
            return ts, heights
        kept = np.ones(len(ts), bool)
        kept[dents] = False
        if len(dents) <= _FEW_DENTS:  # each may hide a long arc, which would take a pass a point
            for dent in dents.tolist():
                left, right = _bridge(ts, heights, dent)
                kept[left + 1 : right] = False
        ts, heights = ts.compress(kept), heights.compress(kept)


def _bridge(ts: Floats, heights: Floats, dent: int) -> tuple[int, int]:
    """A point on each side of a dent, such that none between them lies under their line."""
    right = dent + 1
    left = int(((heights[right] - heights[:dent]) / (ts[right] - ts[:dent])).argmax())
    return left, right + int(((heights[right:] - heights[left]) / (ts[right:] - ts[left])).argmin())
