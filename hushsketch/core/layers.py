"""How large the three layers of a sketch's totals are, judged from all of its keys together.

A key's recorded total is what the first limit kept, what the second holds beyond that, and the
rest. The first is measured well and the second with more noise. Of the rest only the sum over all
keys is known, from the histograms of units. Sizes here are multiples of the first layer.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hushsketch.core.bounding_loss import Loss, magnitudes
from hushsketch.core.draws import Floats
from hushsketch.core.favourites import Favourites
from hushsketch.core.second_layer import USUAL_CHANCES, Fit, Measured, Pair

MISS = 0.05  # at which the histograms' intervals are turned into deviations

_FITTED = 400  # keys
_SURE = 20  # deviations, at which noise has no say in whether a key is picked
_ROUNDS = 5
_LITTLE = 0.15  # of the kept
_ROUGH = 0.3  # the relative error of how the histograms divide the loss between the layers
_UNLIKE = 0.1  # and of taking the largest keys' second layer for that of all


@dataclass(frozen=True, eq=False)
class Layers:
    """What is learnt from a sketch's keys, or from its largest.

    Attributes:
        first: Those keys' totals under the first limit.
        second: Likewise under the second, if there is one. A key whose deviation there is
            enormous takes no part in the fit.
        step: What one count of the sketch stands for in these totals.
        signed: Whether amounts can be negative.
        amount: What 1 in these totals stands for in the terms of the `limit`.
        copies: How many times each key is among them.
    """

    loss: Loss
    first: Measured
    second: Measured | None
    step: float = 1.0
    signed: bool = False
    amount: float = 1.0
    copies: int = 1

    @cached_property
    def kept(self) -> float:
        return float(magnitudes(self.loss.kept(MISS))[0] * self.step)

    @cached_property
    def lost(self) -> tuple[float, float, float]:
        """For each kept count: what was lost, and deviations of that downward and upward."""
        (kept, least, most), (lost, low, high) = (
            magnitudes(each(MISS)) for each in (self.loss.kept, self.loss.lost)
        )
        if kept <= 0:
            return 0, 0, 0
        high = max(high - self.loss.suspected.total, lost)  # which mustn't sway any value
        vague, reach = lost * (most - least) / (2 * kept), self.loss.reach(MISS)
        under, over = (math.hypot(each, vague) / kept / reach for each in (lost - low, high - lost))
        is_split = self.second and lost > _LITTLE * kept  # then the lengths serve `_past_second`
        if is_split or (other := self.loss.by_lengths(self.step * self.amount)) is None:
            return lost / kept, under, over
        value, less, more = _pooled((lost / kept, under, over), other)
        less = max(less, other[1] * min(value / (other[0] or 1), 1))  # both exempt the same units
        return value, less, more

    @cached_property
    def _expected_layer(self) -> float:
        """The second layer over the first, by the histograms."""
        return 0.0 if self.second is None else self.lost[0] * self.loss.under_second

    @cached_property
    def fit(self) -> Fit:
        expected = self._expected_layer
        _, under, over = self.lost  # `over` is mostly a long tail, which seldom is there
        doubt = (_ROUGH * expected) ** 2 + max(under, over / 2) ** 2 + 1e-12
        fit = Fit(expected, doubt, max(expected, math.sqrt(doubt)), USUAL_CHANCES)
        if self.second is None:
            return fit
        for _ in range(_ROUNDS):
            # The histograms tell the whole layer, of which a few keys may have most.
            usual = max(expected - max(self._unusual_layer(fit), 0), 0)
            fit = self._largest.refitted(fit, usual, doubt)
        return fit

    @cached_property
    def whole_layer(self) -> float:
        """The second layer over the first, with the keys that have more or less than the usual."""
        return max(self.fit.layer + self._unusual_layer(self.fit), 0)

    @cached_property
    def rest(self) -> tuple[float, float, float]:
        """Like `lost`, of what no measurement holds, and with any crowd that is suspected."""
        value, under, over = self.lost if self.second is None else self._past_second()
        suspected = self.loss.suspected.total * self.step / (self.kept or math.inf)
        return value, under, math.hypot(over, suspected / self.loss.reach(MISS))

    @cached_property
    def onward(self) -> float:
        """The rest over the second layer."""
        return self.rest[0] / max(self.whole_layer, self._expected_layer / 2, 1e-12)

    @cached_property
    def lumps(self) -> Floats:
        """The variance that chance gives the two upper layers, for each kept amount of a key."""
        return (
            np.array(self.loss.lumps(self.step * self.amount)) / self.amount**2 / (self.kept or 1)
        )

    @property
    def times(self) -> float:
        """The second limit over the first."""
        return self.loss.second.times if self.loss.second else 1

    @cached_property
    def favourites(self) -> Favourites:
        assert self.second
        first, second, (lost, _, over) = self.first.flat(), self.second.flat(), self.lost
        most = max(lost + self.loss.reach(MISS) * over - self.whole_layer, self.rest[0])
        return Favourites(
            self.loss,
            self.excess(first, second, self.sizes(first, second)),
            self.copies,
            self.step,
            gap=max(self.loss.limits[1] - self.loss.limits[0], 1e-12) / self.amount,
            rest=self.rest[0] * self.kept,
            most_rest=most * self.kept,
        )

    def sizes(self, first: Measured, second: Measured | None) -> Floats:
        """About the magnitudes that the first limit kept of each key."""
        value, variance = first.values, first.deviation**2
        if second is not None:
            times = 1 + self._expected_layer
            weight = variance / (variance + (second.deviation / times) ** 2)
            value, variance = (
                value + weight * (second.values / times - value),
                variance * (1 - weight),
            )
        own = value if self.signed else np.maximum(value, 0)
        return np.sqrt(own**2 + variance) + self.cancelled(value)

    def pair(self, first: Measured, second: Measured, size: Floats, at: Any) -> Pair:
        shared = self.loss.second.shared if self.loss.second else 0.0
        return Pair(first.flat(at), second.flat(at), size[at], shared, self.lumps[0])

    def among_largest(self, first: Measured, second: Measured, size: Floats) -> Pair:
        return self.pair(first, second, size, np.argsort(-size / first.deviation)[:_FITTED])

    def excess(self, first: Measured, second: Measured, size: Floats) -> Measured:
        """Of each key's second layer. None has more than if both limits cut all of its units."""
        gap, deviation = self.pair(first, second, size, slice(None)).excess(self.fit)
        most = (self.times - 1) * self.magnitudes(first, 2)
        return Measured(np.minimum(gap * self.signs(first), most), deviation)

    def magnitudes(self, first: Measured, reach: Any) -> Floats:
        """Upper ends, of what the first limit kept."""
        return np.maximum(first.values * self.signs(first), 0) + reach * first.deviation

    def signs(self, first: Measured) -> Any:
        return np.sign(first.values) if self.signed else 1

    def cancelled(self, values: Floats) -> Any:
        """About the magnitudes of gains and losses that cancel within each key."""
        total, net, keys = self.cancelling
        return total * (np.abs(values) / net + 1 / keys) / 2 if total else 0.0

    @cached_property
    def cancelling(self) -> tuple[float, float, int]:
        """The most that gains and losses can cancel in all, the keys' magnitudes, and the keys."""
        values = self.first.flat().values
        both = 2 * self.loss.kept(MISS)[:, 0].min() * self.step if self.signed else 0
        return both, np.abs(values).sum() or 1, len(values) or 1

    def _past_second(self) -> tuple[float, float, float]:
        """The rest is the histograms' part past the second limit, and their whole less the layer.

        Which tells more depends on how large it is, so the two are pooled.
        """
        lost, under, over = self.lost
        held, layer = self.loss.under_second, self.whole_layer
        by_lengths, by_sizes = layer * (1 - held) / max(held, 1e-9), lost - layer
        # What the sizes clearly show beyond that is on other keys, unless no limit could hold it.
        missed = max(by_sizes - 2 * under - by_lengths, 0)
        fitted = self._largest.size.sum() / self.copies / (self.kept or 1)
        unlike = _UNLIKE * layer * max(1 - fitted, 0)
        is_real = self.loss.passes_second
        other = np.hypot([under, over], math.sqrt(self.fit.variance + unlike**2))
        own = np.hypot(missed * is_real + np.array([0.5, 1]) * by_lengths, 0.4 * under + 1e-12)
        other = np.hypot(other, 0 if is_real else 2 * missed)
        value, under, over = _pooled((by_lengths, *own), (by_sizes, *other))
        return value, under, math.hypot(over, missed / 4)

    def _unusual_layer(self, fit: Fit) -> float:
        pair = self._largest
        return pair.likely_excess(fit).sum() / max(self.kept, pair.size.sum(), 1e-12)

    @cached_property
    def _largest(self) -> Pair:
        assert self.second
        first, second = self.first.flat(), self.second.flat()
        size = self.sizes(first, second)
        # Keys that were picked for a high first measurement seem to have less of a second layer.
        # Picking by both together has no such effect, so pick again, from a little higher.
        is_told = second.deviation < 1e3 * second.deviation.min(initial=math.inf)
        edge = (np.abs(first.values) / first.deviation)[is_told].min(initial=math.inf)
        at = np.flatnonzero(is_told & (size >= min(edge + 1, _SURE) * first.deviation))
        return self.among_largest(first.flat(at), second.flat(at), size[at])


def _pooled(first: Any, second: Any) -> tuple[float, float, float]:
    """Two values, each with deviations downward and upward, weighed by those that face."""
    lower, upper = sorted([first, second], key=lambda each: each[0])
    weight = lower[2] ** 2 / (lower[2] ** 2 + upper[1] ** 2 + 1e-300)
    under, over = np.hypot(np.multiply(lower[1:], 1 - weight), np.multiply(upper[1:], weight))
    return max(lower[0] + weight * (upper[0] - lower[0]), 0), under, over
