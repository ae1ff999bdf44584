"""From answers about what a limit kept to answers about the data as recorded.

`layers.py` tells how much of all keys together lies under each limit and past both, and
`second_layer.py` joins a key's two measurements. The rest is shared out like the second layer, or
like the first if there is no second, and an interval allows for a key to have none of it or several
times its share. `favourites.py` finds the keys that may have far more. With no second measurement
any key may, so its interval reaches up to what it would have if only the largest units added to it.
"""

import math
from statistics import NormalDist

import numpy as np

from hushsketch.core.bounding_loss import magnitudes
from hushsketch.core.draws import Floats
from hushsketch.core.layers import MISS, Layers
from hushsketch.core.second_layer import Fit, Measured, common_lean

__all__ = ["Correction", "Measured"]

_CHUNK = 1 << 15
# At z deviations, a key may have exp(this z) times its share of the rest: alone, and with a second.
_FAVOURED = 0.7, 0.55
_UNUSUAL = 1 / 3  # of an interval's reach; at 95%, noise hides such a key one time in four
_FAINT = 3  # times the first measurement's noise, for its limit, as with a sixteenth of the budget
_SLIGHT = 0.05  # of the kept; where less is lost, a second measurement is nearly all noise
_TOLD = 0.5  # of the way to the bounds, that a tail may lie from what a second limit holds
_SURE = 4  # deviations above the first measurement, at which a second overrules the histograms
_SUGGESTIVE = 0.75  # likewise for an upper end, as a part of its reach
_RARE = 0.05  # of the gains, in losses


class Correction(Layers):
    """Applies what is learnt of the layers to any keys."""

    def totals(
        self, first: Measured, second: Measured | None, miss: float, each: bool = False
    ) -> Floats:
        """Values, lows and highs. With `each`, a key is asked about alone, and may be unusual."""
        shape, first, second = np.shape(first.values), first.flat(), second and second.flat()
        size, reach = self.sizes(first, second), self.loss.reach(miss)
        held = self._through(first, second, size, miss, self.fit, 0)
        value, low, high = self._through(first, second, size, miss, self.fit, self.rest[0])
        rest, is_rising = np.abs(value - held[0]), (value >= 0) | (not self.signed)
        less, more = self._allowances(rest, size, miss)
        # The margins toward zero and away from it. Having none of the rest is no rare accident.
        inner, outer = np.abs(np.where(is_rising, [low, high], [high, low]) - value)
        none = np.abs(np.where(is_rising, held[1], held[2]) - held[0]) + rest
        inward = np.where(less > 0, np.minimum(np.hypot(inner, rest - less), none), none)
        outward = np.hypot(outer, more) + self._lump(size, miss)
        if second is None:
            most = self._at_most(first, miss)
        else:
            excess, favourites = self.excess(first, second, size), self.favourites
            if placed := favourites.placed:  # the ends still allow for it to be spread as usual
                moved = favourites.parts(excess) - placed * rest
                value, inward = value + np.where(is_rising, moved, -moved), none + moved
                outward = np.maximum(outward * (1 - placed) - moved, outer)
            value, inward, outward = self._believable(first, second, value, inward, outward, miss)
            measured = np.minimum(np.abs(held).max(axis=0), np.abs(value) + outward)
            most = favourites.most(excess, reach, each)
            most = np.where(most > 0, measured + most, 0)
            most = np.maximum(most, self._if_unusual(first, second, miss) if each else 0)
        outward += 0 if self.loss.is_seen else math.inf
        usual, outward = outward, np.maximum(outward, most - np.abs(value))
        if self.signed:
            cancelled = self.rest[0] * self.cancelled(first.values)
            is_unsure = np.abs(first.values) < reach * first.deviation
            is_unsure |= bool(self.cancelling[0]) and not self.loss.is_seen
            inward = np.where(is_unsure, np.maximum(inward, usual), inward)
            under, over = np.where(is_rising, [inward, outward], [outward, inward]) + cancelled
            low, high, (gains, losses) = value - under, value + over, self.loss.kept(MISS)[:, 0]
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
        size = self.sizes(first, second)
        value, held = (
            self._through(first, second, size, miss, self.fit, rest)[0]
            for rest in (self.rest[0], 0)
        )
        rest = np.abs(value - held)
        more = self._allowances(rest, size, miss)[1] + (0 if self.loss.is_seen else math.inf)
        # Callers set it against totals that already hold the rest, so it is scaled up as those are.
        scale = 1 + self.rest[0] / (1 if second is None else 1 + self.whole_layer)
        if second is None:
            return scale * (rest + more)
        favourites = self.favourites
        if self.loss.crowd.units or self.loss.suspected.units:
            most = favourites.most(favourites.excess, self.loss.reach(miss), each=True)
            return scale * np.maximum(rest + more, most)
        return _TOLD * (rest + more / 4)

    def contrasts(
        self, first: Measured, second: Measured | None, sizes: Floats, miss: float
    ) -> Floats:
        """Values, lows and highs of weighted sums within keys, but for what is `unmeasured`.

        Each has a row for each key. `sizes` are what they would be if all of a key's first layer
        leant one way.
        """
        shape, fit, shift = np.shape(first.values), self.fit, np.zeros(())
        size = np.broadcast_to(sizes, shape)
        if second is not None:  # heavy units may be like others in their keys, and not within them
            lean, variance = common_lean(first, second, size, fit)
            second = Measured(second.values - lean * size, second.deviation).flat()
            fit, shift = fit._replace(variance=variance / 2), lean * size * (1 + self.onward)
            pair = self.among_largest(first.flat(), second, size.ravel())
            fit = fit._replace(chances=pair.refitted(fit, fit.layer, 1).chances)
        ends = self._through(first.flat(), second, size.ravel(), miss, fit, self.rest[0])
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
        onward = self.onward if rest else 0
        usual = max(rest - onward * (self.whole_layer - fit.layer), 0)
        ends = np.empty((3, len(size)))
        for at in (slice(start, start + _CHUNK) for start in range(0, len(size), _CHUNK)):
            ends[:, at] = self.pair(first, second, size, at).ends(fit, usual, onward, miss, reach)
        return ends

    def _allowances(self, rest: Floats, size: Floats, miss: float) -> tuple[Floats, Floats]:
        """The least that each key has of the rest, and how much more than `rest` it may have."""
        if not self.kept:
            return np.zeros_like(rest), np.zeros_like(rest)
        reach, (usual, under, over) = -NormalDist().inv_cdf(miss / 2), self.rest
        whole, favoured = usual * self.kept, math.exp(_FAVOURED[bool(self.second)] * reach)
        share = np.minimum(np.maximum(rest / whole if whole else 0, size / self.kept), 1)
        others = np.minimum(favoured * (1 - share), 1)
        less = np.minimum(max(whole - reach * under * self.kept, 0) * (1 - others), rest)
        most = np.minimum(favoured * share, 1)
        chance = reach**2 * self.lumps[1] * size * (1 - share)
        unsure = np.sqrt(share * most) * reach * over * self.kept
        uneven = np.minimum(((most - share) * whole) ** 2 + chance, ((1 - share) * whole) ** 2)
        # With few keys and no second limit, that one has all the loss is no rare accident.
        has_all = (most == 1) & (self.second is None)
        return less, np.where(has_all, np.sqrt(uneven) + unsure, np.sqrt(uneven + unsure**2))

    def _believable(
        self,
        first: Measured,
        second: Measured,
        value: Floats,
        inward: Floats,
        outward: Floats,
        miss: float,
    ) -> tuple[Floats, Floats, Floats]:
        """The value and its margins, held to what the histograms say was lost.

        Otherwise the noise of a faint second measurement would now and then pass for a favourite,
        or for its opposite. Where that measurement stands clear, it has the last word.
        """
        kept = np.maximum(first.values * np.sign(value), 0)  # on the value's side of zero
        lost, size = self.lost[0], np.abs(value)
        score, reach = (np.abs(second.values) - kept) / second.deviation, self.loss.reach(miss)
        least, most = 0, kept + first.deviation + lost * self.kept
        if lost <= _SLIGHT:
            least, most = kept - first.deviation, kept * (1 + lost) + first.deviation
        moved = np.where(score > _SURE, 0, np.clip(size, least, most) - size)
        inward = np.where(moved, np.maximum(inward + moved, reach * first.deviation), inward)
        outward = np.where(moved, np.maximum(outward - moved, reach * first.deviation), outward)
        room = kept + reach * first.deviation + magnitudes(self.loss.lost(miss))[2] * self.step
        room = np.maximum(room - size - moved, reach * first.deviation)
        outward = np.where(score < _SUGGESTIVE * reach, np.minimum(outward, room), outward)
        return value + np.sign(value) * moved, inward, outward

    def _at_most(self, first: Measured, miss: float) -> Floats:
        """The magnitude that each key has, if only the largest units added to it."""
        kept = self.magnitudes(first, self.loss.reach(miss))
        lost = self.loss.most_lost_with(kept / self.step, self.step * self.amount, miss)
        return kept + lost * self.step

    def _if_unusual(self, first: Measured, second: Measured, miss: float) -> Floats:
        """The magnitude that each key may have, if heavy units favour it and noise hides that."""
        # If most was lost and the second measurement is faint, hiding is the rule and no accident.
        is_blind = (second.deviation > _FAINT * self.times * first.deviation) & (self.lost[0] > 1)
        reach = np.where(is_blind, 1, _UNUSUAL) * self.loss.reach(miss)
        kept = self.magnitudes(first, reach)
        most = np.minimum(kept * self.loss.steepest, kept + self.lost[0] * self.kept)
        held = second.values * self.signs(first) + reach * second.deviation
        held = np.minimum(held, kept * self.times)
        most = np.minimum(held + np.maximum(held - kept, 0) * self.onward, most)
        return most * (self.lost[0] > _SLIGHT)

    def _lump(self, size: Floats, miss: float) -> Floats:
        """Loss comes in lumps, so a key of any size may have a few more than its variance tells."""
        lost = self.lost[0]
        lumps = -0.75 * math.log(miss) * self.lumps.sum() / lost if lost else 0
        return min(lumps, lost * self.kept) * np.maximum(1 - size / (self.kept or 1), 0)
