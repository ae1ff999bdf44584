"""Noisy votes as numbers of vectors, for single candidates or for groups of them."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.comparing import (
    correlated_difference,
    exact_variance,
    share_of_noise,
    shared_variance,
)
from hushsketch.core.estimate import Estimate
from hushsketch.core.event_correction import Ends, recorded
from hushsketch.core.intervals import deviations
from hushsketch.core.recorded import Correction, Measured
from hushsketch.core.released import Noisy, Released
from hushsketch.core.second_limit import second_of
from hushsketch.sketches.points.vectors import Floats, Integers


class VoteTally:
    """Of some classes of one release. A vector counts 1, which its candidates share equally."""

    def __init__(self, released: Released, classes: Integers, loss: Loss | None) -> None:
        params, second = released.blueprint.params, second_of(released)
        self.noisy, self.classes, self._loss = released.statistics["votes"], classes, loss
        self._votes, self._step = params["votes"], 1 / (params["votes"] * params["weight"])
        # Under `max_events`, the histograms of units count whole events.
        self._histogram_step = self._step if params["limited"] else 1
        self._measurements = [each.statistics["votes"] for each in (released, second) if each]
        self.kept, *again = map(self._measured, self._measurements)
        self._second = next(iter(again), None)

    def reach(self, miss: float) -> float:
        return deviations(miss, self.noisy)

    @cached_property
    def rough(self) -> Measured:
        """Each candidate's votes, with what bounding took shared out evenly."""
        ratio = float(self._loss.ratio(0.05)[0]) if self._loss else 1
        return Measured(self.kept.values * ratio, self.kept.deviation * ratio)

    def of_candidates(self, rows: Any, miss: float) -> Estimate:
        first, second = (each and each.flat(rows) for each in (self.kept, self._second))
        assert first
        bounded = self._bounded(first, miss)
        if not self._correction:
            return bounded
        value, low, high = self._correction.totals(first, second, miss, each=True)
        # Raising every negative value to zero would inflate a sum of candidates.
        value = np.where(first.values < 0, np.minimum(self.rough.values[rows], value), value)
        return recorded(bounded, Ends(value, low, high))

    def of_groups(self, groups: Integers, count: int, miss: float) -> Estimate:
        """`groups` has a number below `count` for each candidate."""
        every = np.full(self.noisy.values.shape, count)  # other classes may have lost most
        every[self.classes] = groups
        first, second = self._summed(every.ravel(), max(count, every.max() + 1))
        bounded = self._bounded(first.flat(slice(count)), miss)
        if not self._loss:
            return bounded
        value, low, high = self._corrected(first, second, miss)
        return recorded(bounded, Ends(value[:count], low[:count], high[:count]))

    def _summed(self, groups: Integers, count: int) -> tuple[Measured, Measured | None]:
        """Under each limit. `groups` has a number for each counter."""
        sizes = np.bincount(groups, minlength=count)
        first, *second = (
            Measured(
                np.bincount(groups, noisy.values.ravel(), count) * self._step,
                np.sqrt(sizes * noisy.variance) * self._step,
            )
            for noisy in self._measurements
        )
        return first, next(iter(second), None)

    def _corrected(self, first: Measured, second: Measured | None, miss: float) -> Floats:
        """Of groups that hold every counter between them."""
        assert self._loss
        whole = first.values.sum(), float(np.linalg.norm(first.deviation))
        loss = self._loss.knowing_kept(*(each / self._histogram_step for each in whole))
        correction = Correction(loss, first, second, self._histogram_step)
        return correction.totals(first, second, miss, each=True)

    @cached_property
    def _correction(self) -> Correction | None:
        """A vector's votes have length 1, so a candidate's 1 is longer than a vector."""
        loss, both, amount = self._loss, (self.kept, self._second), math.sqrt(self._votes)
        return Correction(loss, *both, self._histogram_step, amount=amount) if loss else None

    def _measured(self, noisy: Noisy) -> Measured:
        values = noisy.values[self.classes].sum(axis=0, dtype=float) * self._step
        return Measured(values, math.sqrt(len(self.classes) * noisy.variance) * self._step)

    def _bounded(self, measured: Measured, miss: float) -> Estimate:
        margin = np.ceil(self.reach(miss) * measured.deviation / self._step - 0.5) * self._step
        return Estimate(measured.values, measured.values - margin, measured.values + margin)


class TallyDifference:
    """One tally less another, with the same methods."""

    def __init__(self, first: VoteTally, second: VoteTally) -> None:
        self.sides = first, second
        classes = len(np.intersect1d(first.classes, second.classes))
        shared = classes * shared_variance(first.noisy, second.noisy)
        product = math.prod(len(side.classes) * exact_variance(side.noisy) for side in self.sides)
        self._correlation = shared and shared / math.sqrt(product)

    def reach(self, miss: float) -> float:
        return max(side.reach(miss) for side in self.sides)

    @cached_property
    def rough(self) -> Measured:
        return self.combined(-1)

    def combined(self, sign: int) -> Measured:
        """The first's `rough` votes, plus or minus the second's."""
        (a, x), (b, y) = (side.rough for side in self.sides)
        variance = x**2 + y**2 + 2 * sign * self._correlation * x * y
        return Measured(a + sign * b, math.sqrt(max(variance, 0)))

    def of_candidates(self, rows: Any, miss: float) -> Estimate:
        return self._between(*(side.of_candidates(rows, miss) for side in self.sides))

    def of_groups(self, groups: Integers, count: int, miss: float) -> Estimate:
        return self._between(*(side.of_groups(groups, count, miss) for side in self.sides))

    def _between(self, a: Estimate, b: Estimate) -> Estimate:
        bounded = Estimate(*correlated_difference(a.bounded, b.bounded, self._correlation))
        if a.bounded is a and b.bounded is b:
            return bounded
        correlation: Floats = self._correlation * share_of_noise(a) * share_of_noise(b)
        a, b = map(_with_noise_below, (a, b))
        with np.errstate(invalid="ignore"):  # an open end stays open
            value, low, high = correlated_difference(a, b, correlation)
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        return recorded(bounded, Ends(value, low, high))


def _with_noise_below(side: Estimate) -> Estimate:
    """An end that was cut at zero no longer tells how far noise reaches."""
    margin = side.bounded.high - side.bounded.value
    return replace(side, low=np.minimum(side.low, side.value - margin))
