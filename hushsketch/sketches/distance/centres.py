"""Each class's mean along each direction, from trees that are mostly empty.

In many dimensions points fill little of their box, so a projection's range is far wider than its
points, and most nodes hold only noise. A projection is also close to normal there. So the nodes
are compared with those of a normal of each mean, which reads just the few that tell. The result
is the mean under that likelihood and a normal prior about the mean of all classes. Both deviations,
within and between classes, are the likeliest for all trees together.
"""

import numpy as np

from hushsketch.sketches.parts.l1_tree import level_masses
from hushsketch.sketches.points.vectors import Floats, Integers

_PLACES = np.linspace(0, 1, 2049)  # the means that are tried, as parts of a tree's range
_DEVIATIONS = np.geomspace(1 / 2048, 1 / 4, 19)
_SURVEYED = 256  # trees, over all classes, from which the deviations are chosen
_BATCH = 512
_MOST_POOLED = 32  # classes
_ROUNDS = 15


def class_centres(nodes: Floats, noise: Floats, counts: Floats, cells: int) -> Floats:
    """Of shape (classes, trees), from `nodes` with this noise variance along their last axis."""
    classes, trees, _ = nodes.shape
    shares = (nodes / counts[:, None, None]).reshape(classes * trees, -1) / np.sqrt(noise)
    precisions = np.repeat(counts**2, trees)[:, None]
    surveyed = np.linspace(0, len(shares) - 1, min(_SURVEYED, len(shares))).astype(np.int64)

    def log_likelihoods(rows: Integers, normals: Floats) -> Floats:
        return precisions[rows] * (shares[rows] @ normals.T - (normals**2).sum(axis=1) / 2)

    def normals_of(deviation: float) -> Floats:
        return _normal_nodes(deviation, cells) / np.sqrt(noise)

    within = max(_DEVIATIONS, key=lambda d: _evidence(log_likelihoods(surveyed, normals_of(d))))
    normals = normals_of(within)
    pooled = np.average(shares.reshape(classes, trees, -1), axis=0, weights=counts**2)
    fits = pooled @ normals.T - (normals**2).sum(axis=1) / 2
    middles = np.tile(_PLACES[fits.argmax(axis=1)], classes)[:, None]

    def log_priors(rows: Integers, deviation: float) -> Floats:
        return -(((_PLACES - middles[rows]) / deviation) ** 2) / 2 - np.log(deviation)

    seen = log_likelihoods(surveyed, normals)
    between = max(_DEVIATIONS, key=lambda d: _evidence(seen + log_priors(surveyed, d)))
    moments = []
    for rows in np.split(np.arange(len(shares)), range(_BATCH, len(shares), _BATCH)):
        logs = log_likelihoods(rows, normals) + log_priors(rows, between)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        moments.append(weights @ np.vander(_PLACES, 3) / weights.sum(axis=1, keepdims=True))
    squares, means, _ = np.concatenate(moments).T.reshape(3, classes, trees)
    if classes > _MOST_POOLED:
        return means
    middle, variances = middles[:trees, 0], squares - means**2 + _PLACES[1] ** 2 / 12
    return middle + _pooled(means - middle, variances, between**2)


def _pooled(offsets: Floats, variances: Floats, prior: float) -> Floats:
    """Classes that are alike lend each other evidence, by a covariance that EM fits to all trees.

    The arguments are each class's own posterior, under a prior of this variance.
    """
    identity = np.eye(len(offsets))
    precisions, evidence = (1 / variances - 1 / prior).clip(min=1e-3 / prior), offsets / variances
    covariance = prior * identity
    for _ in range(_ROUNDS):
        posteriors = np.linalg.inv(np.linalg.inv(covariance) + precisions.T[..., None] * identity)
        offsets = np.einsum("tab,bt->at", posteriors, evidence)
        covariance = offsets @ offsets.T / offsets.shape[1] + posteriors.mean(axis=0)
    return offsets


def _normal_nodes(deviation: float, cells: int) -> Floats:
    """What one point adds to each node on average, for each mean in `_PLACES`."""
    gaps = np.arange(1 - len(_PLACES), len(_PLACES)) * _PLACES[1]
    chances = np.exp(-((gaps / deviation) ** 2) / 2)
    step = (len(_PLACES) - 1) // cells  # of places, in a cell
    hat = 1 - np.abs(np.arange(-step, step + 1)) / step
    by_gap = np.convolve(chances, hat, "same")
    masses = by_gap[
        len(_PLACES) - 1 + np.arange(len(_PLACES))[:, None] - step * np.arange(cells + 1)
    ]
    levels = enumerate(level_masses(masses / masses.sum(axis=1, keepdims=True)), 1)
    return np.hstack([each * 4**level / cells for level, each in levels])


def _evidence(logs: Floats) -> float:
    """The log-likelihood of all rows, where each row's mean is any of the columns."""
    top = logs.max(axis=1, keepdims=True)
    return float(np.sum(top[:, 0] + np.log(np.exp(logs - top).sum(axis=1))))
