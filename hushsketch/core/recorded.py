"""From answers about what a limit kept to answers about the data as recorded.

A key's recorded total has three layers: what the first limit kept, what the second holds beyond
that, and the rest. The first is measured well, the second with more noise, and of the rest only the
sum over all keys is known.

`second_layer.py` joins the two measurements. The rest is shared out like the second layer, or like
the first if there is no second, and an interval allows for a key to have none of it or several
times its share. `favourites.py` finds the keys that may have far more. With no second measurement
any key may, so its interval reaches up to what it would have if only the largest units added to it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from hushsketch.core.bounding_loss import Loss, magnitudes
from hushsketch.core.draws import Floats
from hushsketch.core.favourites import Favourites
from hushsketch.core.second_layer import USUAL_CHANCES, Fit, Measured, Pair, common_lean

__all__ = ["Correction", "Measured"]

_FITTED = 400  # keys
_SURE = 20  # deviations, at which noise has no say in whether a key is picked
_ROUNDS = 5
_CHUNK = 1 << 15

_ROUGH = 0.3  # the relative error of how the histograms divide the loss between the layers
_UNLIKE = 0.1  # and of taking the largest keys' second layer for that of all
# At z deviations, a key may have exp(this z) times its share of the rest: alone, and with a second.
_FAVOURED = 0.7, 0.55
_UNUSUAL = 1 / 3  # of an interval's reach; at 95%, noise hides such a key one time in four
_SLIGHT = 0.05  # of the kept; where less is lost, a second measurement is nearly all noise
_TOLD = 0.5  # of the way to the bounds, that a tail may lie from what a second limit holds
_RARE = 0.05  # of the gains, in losses
_MISS = 0.05  # at which the histograms' intervals are turned into deviations


@dataclass(frozen=True, eq=False)
class Correction:
    """What is learnt from a sketch's keys, or from its largest, to be applied to any of them.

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

    def totals(
        self, first: Measured, second: Measured | None, miss: float, each: bool = False
    ) -> Floats:
        """Values, lows and highs. With `each`, a key is asked about alone, and may be unusual."""
        shape, first, second = np.shape(first.values), first.flat(), second and second.flat()
        size, reach = self._sizes(first, second), self.loss.reach(miss)
        held = self._through(first, second, size, miss, self._fit, 0)
        value, low, high = self._through(first, second, size, miss, self._fit, self._rest[0])
        rest, is_rising = np.abs(value - held[0]), (value >= 0) | (not self.signed)
        less, more = self._allowances(rest, size, miss)
        # The margins toward zero and away from it. Having none of the rest is no rare accident.
        inner, outer = np.abs(np.where(is_rising, [low, high], [high, low]) - value)
        none = np.abs(np.where(is_rising, held[1], held[2]) - held[0]) + rest
        inward = np.where(less > 0, np.minimum(np.hypot(inner, rest - less), none), none)
        outward = np.hypot(outer, more) + self._lump(size, miss)
        outward += 0 if self.loss.is_seen else math.inf
        if second is None:
            most = self._at_most(first, miss)
        else:
            excess, favourites = self._excess(first, second, size), self._favourites
            most = favourites.most(excess, reach)
            most = np.where(most > 0, np.abs(held).max(axis=0) + most, 0)
            most = np.maximum(most, self._if_unusual(first, second, miss) if each else 0)
            if placed := favourites.placed:  # the ends still allow for it to be spread as usual
                moved = favourites.parts(excess) - placed * rest
                value, inward = value + np.where(is_rising, moved, -moved), none + moved
                outward = np.maximum(outward * (1 - placed) - moved, outer)
        usual, outward = outward, np.maximum(outward, most - np.abs(value))
        if self.signed:
            cancelled = self._rest[0] * self._cancelled(first.values)
            is_unsure = np.abs(first.values) < reach * first.deviation
            is_unsure |= bool(self._cancelling[0]) and not self.loss.is_seen
            inward = np.where(is_unsure, np.maximum(inward, usual), inward)
            under, over = np.where(is_rising, [inward, outward], [outward, inward]) + cancelled
            low, high, (gains, losses) = value - under, value + over, self.loss.kept(_MISS)[:, 0]
            if losses < _RARE * gains:  # then it is noise that makes a total negative
                value = np.where(high > 0, np.maximum(value, 0), value)
            return np.array([value, low, high]).reshape(3, *shape)
        least = first.values - reach * first.deviation  # bounding only takes away
        value = np.maximum(value, np.maximum(least, 0))
        low = np.maximum(value - inward, np.maximum(least, 0))
        return np.array([value, low, value + outward]).reshape(3, *shape)

    def unmeasured(self, miss: float) -> Floats:
        """For each of its own keys, how much neither limit holds that may all lean one way.

        The tail past a second limit is much like what that limit holds, and only a part of it
        counts. A crowd may be like nobody else.
        """
        first, second = self.first.flat(), self.second and self.second.flat()
        size = self._sizes(first, second)
        value, held = (
            self._through(first, second, size, miss, self._fit, rest)[0]
            for rest in (self._rest[0], 0)
        )
        rest = np.abs(value - held)
        more = self._allowances(rest, size, miss)[1] + (0 if self.loss.is_seen else math.inf)
        # Callers set it against totals that already hold the rest, so it is scaled up as those are.
        scale = 1 + self._rest[0] / (1 if second is None else 1 + self._whole_layer)
        if second is None:
            return scale * (rest + more)
        favourites = self._favourites
        if self.loss.crowd.units or self.loss.suspected.units:
            most = favourites.most(favourites.excess, self.loss.reach(miss))
            return scale * np.maximum(rest + more, most)
        return _TOLD * (rest + more / 4)

    def contrasts(
        self, first: Measured, second: Measured | None, sizes: Floats, miss: float
    ) -> Floats:
        """Values, lows and highs of weighted sums within keys, but for what is `unmeasured`.

        Each has a row for each key. `sizes` are what they would be if all of a key's first layer
        leant one way.
        """
        shape, fit, shift = np.shape(first.values), self._fit, np.zeros(())
        size = np.broadcast_to(sizes, shape)
        if second is not None:  # heavy units may be like others in their keys, and not within them
            lean, variance = common_lean(first, second, size, fit)
            second = Measured(second.values - lean * size, second.deviation).flat()
            fit, shift = fit._replace(variance=variance / 2), lean * size * (1 + self._onward)
            pair = self._among_largest(first.flat(), second, size.ravel())
            fit = fit._replace(chances=pair.refitted(fit, fit.layer, 1).chances)
        ends = self._through(first.flat(), second, size.ravel(), miss, fit, self._rest[0])
        return ends.reshape(3, *shape) + shift

    def _through(
        self,
        first: Measured,
        second: Measured | None,
        size: Floats,
        miss: float,
        fit: Fit,
        rest: float,
    ) -> Floats:
        """The measured layers and this much more for each kept amount, with the ends of noise."""
        reach = self.loss.reach(miss)
        if second is None:
            return (1 + rest) * (first.values + np.outer([0, -reach, reach], first.deviation))
        onward = self._onward if rest else 0
        usual = max(rest - onward * (self._whole_layer - fit.layer), 0)
        ends = np.empty((3, len(size)))
        for at in (slice(start, start + _CHUNK) for start in range(0, len(size), _CHUNK)):
            ends[:, at] = self._pair(first, second, size, at).ends(fit, usual, onward, miss, reach)
        return ends

    def _pair(self, first: Measured, second: Measured, size: Floats, at: Any) -> Pair:
        shared = self.loss.second.shared if self.loss.second else 0.0
        return Pair(first.flat(at), second.flat(at), size[at], shared, self._lumps[0])

    def _among_largest(self, first: Measured, second: Measured, size: Floats) -> Pair:
        return self._pair(first, second, size, np.argsort(-size / first.deviation)[:_FITTED])

    def _allowances(self, rest: Floats, size: Floats, miss: float) -> tuple[Floats, Floats]:
        """The least that each key has of the rest, and how much more than `rest` it may have."""
        if not self._kept:
            return np.zeros_like(rest), np.zeros_like(rest)
        reach, (usual, under, over) = -NormalDist().inv_cdf(miss / 2), self._rest
        whole, favoured = usual * self._kept, math.exp(_FAVOURED[bool(self.second)] * reach)
        share = np.minimum(np.maximum(rest / whole if whole else 0, size / self._kept), 1)
        others = np.minimum(favoured * (1 - share), 1)
        less = np.minimum(max(whole - reach * under * self._kept, 0) * (1 - others), rest)
        most = np.minimum(favoured * share, 1)
        chance = reach**2 * self._lumps[1] * size * (1 - share)
        unsure = np.sqrt(share * most) * reach * over * self._kept
        uneven = np.minimum(((most - share) * whole) ** 2 + chance, ((1 - share) * whole) ** 2)
        # With few keys and no second limit, that one has all the loss is no rare accident.
        has_all = (most == 1) & (self.second is None)
        return less, np.where(has_all, np.sqrt(uneven) + unsure, np.sqrt(uneven + unsure**2))

    def _at_most(self, first: Measured, miss: float) -> Floats:
        """The magnitude that each key has, if only the largest units added to it."""
        kept = self._magnitudes(first, self.loss.reach(miss))
        lost = self.loss.most_lost_with(kept / self.step, self.step * self.amount, miss)
        return kept + lost * self.step

    def _if_unusual(self, first: Measured, second: Measured, miss: float) -> Floats:
        """The magnitude that each key may have, if heavy units favour it and noise hides that."""
        kept = self._magnitudes(first, reach := _UNUSUAL * self.loss.reach(miss))
        most = np.minimum(kept * self.loss.steepest, kept + self._lost[0] * self._kept)
        held = second.values * self._signs(first) + reach * second.deviation
        held = np.minimum(held, kept * self._times)
        most = np.minimum(held + np.maximum(held - kept, 0) * self._onward, most)
        return most * (self._lost[0] > _SLIGHT)

    def _excess(self, first: Measured, second: Measured, size: Floats) -> Measured:
        """Of each key's second layer. None has more than if both limits cut all of its units."""
        gap, deviation = self._pair(first, second, size, slice(None)).excess(self._fit)
        most = (self._times - 1) * self._magnitudes(first, 2)
        return Measured(np.minimum(gap * self._signs(first), most), deviation)

    def _magnitudes(self, first: Measured, reach: float) -> Floats:
        return np.maximum(first.values * self._signs(first), 0) + reach * first.deviation

    def _signs(self, first: Measured) -> Any:
        return np.sign(first.values) if self.signed else 1

    @property
    def _times(self) -> float:
        return self.loss.second.times if self.loss.second else 1

    @cached_property
    def _favourites(self) -> Favourites:
        assert self.second
        first, second, (lost, _, over) = self.first.flat(), self.second.flat(), self._lost
        most = max(lost + self.loss.reach(_MISS) * over - self._whole_layer, self._rest[0])
        return Favourites(
            self.loss,
            self._excess(first, second, self._sizes(first, second)),
            self.copies,
            self.step,
            gap=max(self.loss.limits[1] - self.loss.limits[0], 1e-12) / self.amount,
            rest=self._rest[0] * self._kept,
            most_rest=most * self._kept,
        )

    def _lump(self, size: Floats, miss: float) -> Floats:
        """Loss comes in lumps, so a key of any size may have a few more than its variance tells."""
        lost = self._lost[0]
        lumps = -0.75 * math.log(miss) * self._lumps.sum() / lost if lost else 0
        return min(lumps, lost * self._kept) * np.maximum(1 - size / (self._kept or 1), 0)

    def _sizes(self, first: Measured, second: Measured | None) -> Floats:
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
        return np.sqrt(own**2 + variance) + self._cancelled(value)

    def _cancelled(self, values: Floats) -> Any:
        """About the magnitudes of gains and losses that cancel within each key."""
        total, net, keys = self._cancelling
        return total * (np.abs(values) / net + 1 / keys) / 2 if total else 0.0

    @cached_property
    def _cancelling(self) -> tuple[float, float, int]:
        values = self.first.flat().values
        both = 2 * self.loss.kept(_MISS)[:, 0].min() * self.step if self.signed else 0
        return both, np.abs(values).sum() or 1, len(values) or 1

    @cached_property
    def _kept(self) -> float:
        return float(magnitudes(self.loss.kept(_MISS))[0] * self.step)

    @cached_property
    def _lost(self) -> tuple[float, float, float]:
        """For each kept count: what was lost, and deviations of that downward and upward."""
        (kept, least, most), (lost, low, high) = (
            magnitudes(each(_MISS)) for each in (self.loss.kept, self.loss.lost)
        )
        if kept <= 0:
            return 0, 0, 0
        high = max(high - self.loss.suspected.total, lost)  # which mustn't sway any value
        vague, reach = lost * (most - least) / (2 * kept), self.loss.reach(_MISS)
        under, over = (math.hypot(each, vague) / kept / reach for each in (lost - low, high - lost))
        if self.second or (other := self.loss.by_lengths(self.step * self.amount)) is None:
            return lost / kept, under, over
        value, less, more = _pooled((lost / kept, under, over), other)
        return (
            value,
            max(less, other[1] * min(value / (other[0] or 1), 1)),
            more,
        )  # both exempt the same units

    @cached_property
    def _expected_layer(self) -> float:
        """The second layer over the first, by the histograms."""
        return 0.0 if self.second is None else self._lost[0] * self.loss.under_second

    @cached_property
    def _rest(self) -> tuple[float, float, float]:
        """Like `_lost`, of what no measurement holds, and with any crowd that is suspected."""
        value, under, over = self._lost if self.second is None else self._past_second()
        suspected = self.loss.suspected.total * self.step / (self._kept or math.inf)
        return value, under, math.hypot(over, suspected / self.loss.reach(_MISS))

    def _past_second(self) -> tuple[float, float, float]:
        """It is the histograms' part beyond the second limit, and also their whole less the second
        layer. Which tells more depends on how large it is, so the two are pooled.
        """
        lost, under, over = self._lost
        held, layer = self.loss.under_second, self._whole_layer
        by_lengths, by_sizes = layer * (1 - held) / max(held, 1e-9), lost - layer
        # What the sizes clearly show beyond that is on other keys, unless no limit could hold it.
        missed = max(by_sizes - 2 * under - by_lengths, 0)
        unlike = _UNLIKE * layer * max(1 - self._largest.size.sum() / (self._kept or 1), 0)
        is_real = self.loss.passes_second
        other = np.hypot([under, over], math.sqrt(self._fit.variance + unlike**2))
        own = np.hypot(missed * is_real + np.array([0.5, 1]) * by_lengths, 0.4 * under + 1e-12)
        other = np.hypot(other, 0 if is_real else 2 * missed)
        value, under, over = _pooled((by_lengths, *own), (by_sizes, *other))
        return value, under, math.hypot(over, missed / 4)

    @cached_property
    def _onward(self) -> float:
        """The rest over the second layer."""
        return self._rest[0] / max(self._whole_layer, self._expected_layer / 2, 1e-12)

    @cached_property
    def _whole_layer(self) -> float:
        """The second layer over the first, with the keys that have more or less than the usual."""
        return max(self._fit.layer + self._unusual_layer(self._fit), 0)

    def _unusual_layer(self, fit: Fit) -> float:
        pair = self._largest
        return pair.likely_excess(fit).sum() / max(self._kept, pair.size.sum(), 1e-12)

    @cached_property
    def _lumps(self) -> Floats:
        """The variance that chance gives the two upper layers, for each kept amount of a key."""
        return (
            np.array(self.loss.lumps(self.step * self.amount)) / self.amount**2 / (self._kept or 1)
        )

    @cached_property
    def _fit(self) -> Fit:
        expected = self._expected_layer
        _, under, over = self._lost  # `over` is mostly a long tail, which seldom is there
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
    def _largest(self) -> Pair:
        assert self.second
        first, second = self.first.flat(), self.second.flat()
        size = self._sizes(first, second)
        # Keys that were picked for a high first measurement seem to have less of a second layer.
        # Picking by both together has no such effect, so pick again, from a little higher.
        is_told = second.deviation < 1e3 * second.deviation.min(initial=math.inf)
        edge = (np.abs(first.values) / first.deviation)[is_told].min(initial=math.inf)
        at = np.flatnonzero(is_told & (size >= min(edge + 1, _SURE) * first.deviation))
        return self._among_largest(first.flat(at), second.flat(at), size[at])


def _pooled(first: Any, second: Any) -> tuple[float, float, float]:
    """Two values, each with deviations downward and upward, weighed by those that face."""
    lower, upper = sorted([first, second], key=lambda each: each[0])
    weight = lower[2] ** 2 / (lower[2] ** 2 + upper[1] ** 2 + 1e-300)
    under, over = np.hypot(np.multiply(lower[1:], 1 - weight), np.multiply(upper[1:], weight))
    return max(lower[0] + weight * (upper[0] - lower[0]), 0), under, over
