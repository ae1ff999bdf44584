"""The estimates behind a reader's answers, for one segment or for all of them together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import mmh3
import numpy as np

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.comparing import shared_variance
from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy, Released
from hushsketch.sketches.frequency.counter_curve import Bounded, CounterCurve
from hushsketch.sketches.frequency.estimators.curve import Curve, ExcessCurve
from hushsketch.sketches.frequency.estimators.products import squared_length
from hushsketch.sketches.frequency.estimators.profile import Floats
from hushsketch.sketches.frequency.key_counts import (
    KeyCounts,
    any_statistic,
    key_census,
    key_counts,
    missed_pairs,
    union_bounds,
)
from hushsketch.sketches.frequency.layout import NETS, FrequencyLayout
from hushsketch.sketches.parts.census import Census
from hushsketch.sketches.parts.counter_readings import Counts, Hash


class Vector(ABC):
    """Keys' totals. Magnitudes are in steps, and bounds fail with the chance `miss`."""

    layout: FrequencyLayout
    counters: Noisy
    least: float  # that a total can be
    bounded: "KeyVector"  # what bounding kept of it
    ratio = 1.0  # about how many times larger than that it is
    is_seen = True  # false if bounding may have taken more than its bounds allow for

    @cached_property
    @abstractmethod
    def curve(self) -> ExcessCurve: ...

    @abstractmethod
    def counts(self, keys: Sequence[str], confidence: float) -> Estimate:
        """In weight, and not in steps."""

    @abstractmethod
    def total(self, miss: float) -> Floats: ...

    @abstractmethod
    def l1(self, miss: float) -> Bounded: ...

    @abstractmethod
    def keys(self, confidence: float, nonzero: bool) -> Bounded: ...

    @property
    def may_fall(self) -> bool:
        """Whether what bounding took may have lowered totals."""
        return self.least < 0

    def with_rounding(self, value: Any, low: Any, high: Any, miss: float) -> Floats:
        """Widens the ends of a total or a norm, in weight, for the rounding of units' totals.

        Under a limit that is done at random, which adds a variance of at most a step times the sum.
        """
        layout = self.layout
        step = layout.step if layout.limit_step and layout.max_weight is not None else 0
        margin = -NormalDist().inv_cdf(miss / 2) * np.sqrt(step * self.ratio * np.abs(value))
        under, over = np.hypot([value - low, high - value], margin)
        return np.array([value, value - under, value + over] if step else [value, low, high])

    def slack(self, miss: float) -> float:
        """The most that it is, in L2, from the vector whose noisy counters these are."""
        return 0.0

    def length(self, miss: float) -> Bounded:
        (value, low, high), slack = np.sqrt(squared_length(self.counters, miss)), self.slack(miss)
        return value, max(low - slack, 0), high + slack

    def slack_along(self, direction: Noisy, miss: float) -> float:
        """The most that this gap's inner product with the vector of other counters can be."""
        return 0.0

    def shared_counters(self, other: "Vector") -> float:
        """The covariance of the noise on a counter."""
        return self.ratio * other.ratio * self.bounded.shared_noise(other.bounded, "counters")


class KeyVector(Vector):
    """The totals that the sketch was given.

    Args:
        released: It has no labels.
        origin: The release that it was taken from, if that has.
        places: Which of the origin's segments it adds up.
    """

    def __init__(
        self, released: Released, origin: Released | None = None, places: Sequence[int] = (0,)
    ) -> None:
        self.released, self.layout = released, FrequencyLayout.of(released.blueprint)
        self.has_counts = "counters" in released.statistics
        self.least = 0 if self.layout.max_weight is None else -math.inf
        self.places, self.origin = frozenset(places), origin or released
        self.bounded = self

    @cached_property
    def counters(self) -> Noisy:  # type: ignore[override]
        return self.released.statistics["counters"]

    def shared_noise(self, other: "KeyVector", statistic: str) -> float:
        """The covariance of the noise on an entry."""
        ours, theirs = (side.origin.statistics[statistic] for side in (self, other))
        return len(self.places & other.places) * shared_variance(ours, theirs)

    @cached_property
    def curve(self) -> ExcessCurve:
        """Under a limit the key sample sees only some of a unit's keys, and so another vector."""
        if self.has_sample and not self.layout.limit_step:
            return Curve(self.released, self.layout)
        return self._counter_curve()

    def counts(self, keys: Sequence[str], confidence: float) -> Estimate:
        values, margin = self.table.of(self.hashes(keys)), self.table.margin(confidence)
        ends = np.maximum([values, values - margin, values + margin], self.least)
        value, low, high = ends * self.layout.step
        return Estimate(value, low, high, confidence, keys)

    def total(self, miss: float) -> Floats:
        if NETS in self.released.statistics:
            return self._net(miss)
        if self.layout.limit_step:
            up, down = self.signed_sums(miss)
            return up - down[[0, 2, 1]]
        sums = self.released.statistics["sums"]
        signs = np.array([1.0, 0.0 if self.layout.max_weight is None else -1.0])
        margin = math.ceil(deviations(miss / 2, sums) * math.sqrt(sums.variance * (signs @ signs)))
        return np.maximum(signs @ sums.values + np.array([0, -margin, margin]), self.least)

    def l1(self, miss: float) -> Bounded:
        net = self._net(miss) if NETS in self.released.statistics else None
        up, down = self.signed_sums(miss)
        return l1_between(up, down, net, self.least < 0)

    @property
    def is_whole(self) -> bool:
        """Whether it has all of its origin's segments."""
        return len(self.places) == len(self.origin.blueprint.params.get("labels") or [None])

    @cached_property
    def key_counts(self) -> KeyCounts:
        """Of its parts. There are none without level sets."""
        return next(iter(key_counts(self.released)), [])

    def keys(self, confidence: float, nonzero: bool) -> Bounded:
        value, low, high = self.sampled_keys(confidence, nonzero)
        unsampled = self.unsampled_keys(1 - confidence)
        if nonzero and self.least < 0:  # what the sample didn't see may cancel what it did
            low = max(low - unsampled, 0)
        return value, low, high + unsampled

    def sampled_keys(self, confidence: float, nonzero: bool) -> Bounded:
        if not self.has_sample:
            return self._keys_of_parts(confidence, nonzero)
        if self.has_counts and isinstance(self.curve, Curve):
            return self.curve.keys(confidence, nonzero)
        level_sets, depths = (self.released.statistics[name] for name in ("level_sets", "depths"))
        reach = deviations((1 - confidence) / 2, level_sets)
        if nonzero and self.least < 0:
            return Census.of(level_sets, depths, self.layout.sample).key_bounds(reach, True)
        return key_census(self.released).key_bounds(reach, False)

    def unsampled_keys(self, miss: float) -> float:
        """Under a limit: the most keys that units have, and that the sample didn't see."""
        return missed_pairs(self.origin, miss)

    @property
    def has_sample(self) -> bool:
        """Whether the level sets are of these very keys, and not a sum of several samples'."""
        return self.layout.has_level_sets and self.released.windows == 1

    def _counter_curve(self) -> CounterCurve:
        return CounterCurve(self.counters, self.l1, self._nonzero_keys, self.layout.least_steps)

    def _nonzero_keys(self, miss: float) -> tuple[float, float]:
        if self.layout.limit_step or not self.key_counts:
            return 0, math.inf
        low, high = union_bounds(self.key_counts, miss, self.counters)
        return 0 if self.least < 0 else low, high

    def _keys_of_parts(self, confidence: float, nonzero: bool) -> Bounded:
        miss = (1 - confidence) / 2
        low, high = union_bounds(self.key_counts, miss, like := any_statistic(self.released))
        fewest, most = union_bounds(self.key_counts, 1, like)
        may_cancel = nonzero and self.least < 0
        if self.layout.limit_step or not self.has_counts:
            return math.sqrt(fewest * most), 0 if may_cancel else low, high
        band, value = self.curve.band(1 - miss), self.curve.centre.counts.sum()
        if self.least == 0:  # then the keys are the fall of the curve from 0 to 1
            high = min(high, band.high[0] - band.low[1])
        if may_cancel:
            low = fewest = 0
        else:  # the curve takes the unseen keys to be as small as can be, and so as many
            value = math.sqrt(value * max(fewest, math.exp(self.curve.centre.entropy)))
        low = min(max(low, band.smallest.total / max(band.largest.largest, 1)), high)
        return np.clip(np.clip(value, fewest, most), low, high), low, high

    def _net(self, miss: float) -> Floats:
        net = self.released.statistics[NETS]
        margin = deviations(miss, net) * math.sqrt(net.variance)
        return np.maximum(net.values + np.array([0, -margin, margin]), self.least)

    def signed_sums(self, miss: float) -> Floats:
        """For the positive weights and the negative, a row of their size and its bounds."""
        signed = self.layout.max_weight is not None
        miss /= 1 + signed
        if self.layout.limit_step:
            return Loss(self.origin, "").kept(miss)
        sums = self.released.statistics["sums"]
        margin = deviations(miss, sums) * math.sqrt(sums.variance) + 0.5
        return np.maximum(np.add.outer(sums.values, [0, -margin, margin]), 0) * [[1], [signed]]

    @cached_property
    def table(self) -> Counts:
        return Counts(self.counters.values.astype(np.float64))

    @cached_property
    def best_table(self) -> Counts:
        """Where noise outweighs collisions, as under a limit, rows are better not pulled far."""
        milder = Counts(self.counters.values.astype(np.float64), pull=5)
        return min(self.table, milder, key=lambda each: each.margin(0.9))

    def hashes(self, keys: Sequence[str]) -> list[Hash]:
        return [self._hash(key) for key in keys]

    def _hash(self, key: str) -> Hash:
        encoded = key.encode()
        if len(encoded) > self.layout.name_bytes and key in self.released.names:
            return int(key[-32:-16], 16), int(key[-16:], 16)  # a long key's name ends in its hash
        return mmh3.hash64(encoded, self.layout.seed, signed=False)


def l1_between(up: Floats, down: Floats, net: Floats | None, signed: bool) -> Bounded:
    """It lies between the difference and the sum of the positive and the negative weights.

    A segment gives its own `net`, since those sums are of all segments together.
    """
    if net is None:
        return max(up[0], down[0]), max(up[1] - down[2], down[1] - up[2], 0), up[2] + down[2]
    return abs(net[0]), max(net[1], -net[2], 0), up[2] + down[2] if signed else min(net[2], up[2])
