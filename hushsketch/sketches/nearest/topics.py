"""Clusters the candidates that stand clear of the noise, by k-means weighted with their votes.

The paper below is cited second-hand.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hushsketch.core.estimate import Estimate
from hushsketch.core.recorded import Measured
from hushsketch.sketches.nearest.candidates import PublicCandidates, at_length_one
from hushsketch.sketches.nearest.kmeans import KMeans
from hushsketch.sketches.points.vectors import Floats, Integers

MOST_TOPICS = 256
_MOST_CHOSEN = 20  # topics, when their number isn't given
_CLUSTERED = 2048  # candidates
_FALSE_ALARM = 1e-3  # the chance that noise alone has topics
_FALSE_SHARE, _FALSE_LABELS = 0.2, 0.02  # noise among the clustered candidates, and the named
_USUAL_MARGIN = 1 / 3  # of a chosen topic's size
_PEAKED = 1.2  # a long tail of weak candidates would form topics of its own, such as first names
_STARTS, _SHARPNESS = 30, 2.2
_LABELS = 10


@dataclass(frozen=True, eq=False)
class Topic:
    """A cluster of candidates.

    Attributes:
        size: The votes of all its candidates, as a number of vectors.
        labels: Its candidates with the most votes, first to last.
        centre: A vector. Give a point to the topic whose centre is nearest to it.
        members: The rows of all its candidates, as in `votes()`.
        digest: Of all the sketch's candidates.
    """

    size: Estimate
    labels: list[str]
    centre: Floats = field(repr=False)
    members: Integers = field(repr=False)
    digest: str = field(repr=False)


class Clusters(NamedTuple):
    groups: Integers  # of every candidate
    labels: list[list[str]]
    centres: Floats


def clusters_of(
    candidates: PublicCandidates,
    votes: Measured,
    reach: Callable[[float], float],
    count: int | None,
    shared_by: int,
) -> Clusters | None:
    """None if no candidate is clear. A vector's vote is `shared_by` that many candidates."""
    if not len(_clear(votes, reach, _FALSE_ALARM)):
        return None
    rows = _clear(votes, reach, _FALSE_SHARE)[:_CLUSTERED]
    weights = np.maximum(votes.values[rows] - votes.deviation, 1e-30)
    weights = (weights / weights[0]).astype(np.float32)
    means = KMeans(candidates.centred(rows), weights**_PEAKED, candidates.are_directions)
    if count is None:
        margin = reach(0.05) * votes.deviation * len(votes.values) ** 0.5
        whole = max(votes.values.sum(), votes.values[rows].sum())
        supported = (_USUAL_MARGIN * whole / max(margin, 1e-30)) ** 2
        count = means.clearest(int(min(supported, len(rows) / shared_by, _MOST_CHOSEN)))
    near = means.nearest(means.points, means.best(count, _STARTS))
    used, near = np.unique(near, return_inverse=True)
    centres = means.centres(near, len(used), weights)
    points = candidates.centred()
    groups = means.nearest(points, centres)
    groups[rows] = near
    # A topic is named by its strongest candidate, and by others only if they surely have votes.
    sure = len(_clear(votes, reach, _FALSE_LABELS))
    named = (rows[near == n][: max(np.sum(near[:sure] == n), 1)] for n in range(len(used)))
    labels = [[candidates.labels[row] for row in own[:_LABELS]] for own in named]
    if candidates.are_directions:
        centres = _as_directions(candidates, points, votes.values, rows, weights, centres)
        return Clusters(groups, labels, centres)
    return Clusters(groups, labels, candidates.mean + centres)


def _clear(votes: Measured, reach: Callable[[float], float], false_share: float) -> Integers:
    """Most votes first. Noise gives about this share of them (Benjamini and Hochberg 1995)."""
    order = np.argsort(-votes.values, kind="stable")
    falling, count = votes.values[order], len(order)
    while count:
        bar = reach(2 * false_share * count / len(order)) * votes.deviation
        if (clear := int(np.count_nonzero(falling[:count] > bar))) == count:
            break
        count = clear
    return order[:count]


def _as_directions(
    candidates: PublicCandidates,
    points: NDArray[np.float32],
    votes: Floats,
    rows: Integers,
    weights: Floats,
    centres: Floats,
) -> Floats:
    """Centres for the embeddings themselves.

    `points` are the centred candidates, and `rows` the clear ones, which have `weights`.
    """
    cosines = points @ centres.T
    fit = np.average(cosines[rows].max(axis=1), weights=weights)
    # A word that lies between topics is shared among them, the more so the looser they are.
    shares = softmax(_SHARPNESS * cosines[rows] / max(1 - fit, 1e-6), axis=1)
    # Candidates that are too weak to be clear alone still add up, since their noise cancels.
    near = (cosines.argmax(axis=1) == np.arange(len(centres))[:, None]) & (fit / 3 < cosines.T)
    sums = (shares.T * weights) @ points[rows], (near * votes).astype(np.float32) @ points
    centres = at_length_one(2 * at_length_one(sums[0]) + at_length_one(sums[1])).astype(float)
    # This adds back as much of the mean as leaves each point nearest to the same centre.
    mean, differences = candidates.mean, (centres - centres.mean(axis=0)).T
    common = mean - differences @ np.linalg.lstsq(differences, mean, rcond=1e-4)[0]
    lengths = np.linalg.norm(candidates.vectors[rows] - mean, axis=1)
    return at_length_one(common + fit * np.average(lengths, weights=weights) * centres)
