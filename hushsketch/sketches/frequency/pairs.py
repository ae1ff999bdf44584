"""Two vectors' inner product and cosine: those of their counters, widened by each one's slack."""

import math

import numpy as np

from hushsketch.core.comparing import weighted_difference
from hushsketch.sketches.frequency.estimators import products
from hushsketch.sketches.frequency.estimators.profile import Floats
from hushsketch.sketches.frequency.vector import Vector


def inner_product(first: Vector, second: Vector, miss: float) -> Floats:
    """A value and its bounds, in squared steps."""
    shared = first.shared_counters(second)
    found = products.inner_product(first.counters, second.counters, shared, miss)
    reach = first.slack_along(second.counters, miss) + second.slack_along(first.counters, miss)
    reach += first.slack(miss) * second.slack(miss)
    return np.maximum(np.add(found, [0, -reach, reach]), first.least)


def cosine(first: Vector, second: Vector, miss: float) -> Floats:
    """A value and its bounds."""
    shared, least = first.shared_counters(second), max(first.least, -1)
    found = np.clip(products.cosine(first.counters, second.counters, shared, miss), -1, 1)
    if not (first.slack(miss) or second.slack(miss)):
        return np.maximum(found, least)
    (ours, own), (theirs, other) = (_length_and_turn(side, miss) for side in (first, second))
    ends = np.cos(np.clip(np.arccos(found) + np.array([0, 1, -1]) * (own + other), 0, math.pi))
    if own + other < 1:
        # To first order, only a move toward the part of the other that is at right angles counts.
        reach = (own + other) ** 2
        for one, two, scale in (first, second, theirs / ours), (second, first, ours / theirs):
            across = weighted_difference(two.counters, one.counters, shared, (1, found[0] * scale))
            reach += one.slack_along(across, miss) / (ours * theirs)
        ends = np.clip(ends, found[1] - reach, found[2] + reach)
    return np.maximum(ends, least)


def _length_and_turn(vector: Vector, miss: float) -> tuple[float, float]:
    """The length of its counters' vector, and the largest angle that its slack can turn that by."""
    length, least, _ = np.sqrt(products.squared_length(vector.counters, miss))
    slack = vector.slack(miss)
    return length, math.asin(slack / least) if slack < least else math.pi
