"""From answers about what a limit kept to answers about the data as recorded.

A key's recorded total has three layers: what the first limit kept, what the second holds beyond
that, and the rest. The first is measured well, the second with more noise, and of the rest only the
sum over all keys is known.

The second layer is taken to be a multiple of the first, give or take a spread that differs between
keys: most are like the others, and a few are favourites of heavy units. The multiple and the mix of
spreads are fitted to the largest keys (empirical Bayes; Efron 2010). So a key follows its second
measurement as far as that says more than noise would. The rest is shared out like the second layer,
or like the first if there is no second, and an interval allows for a key to have none of it or
several times its share.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from hushsketch.core.bounding_loss import Loss, magnitudes
from hushsketch.core.draws import Floats

# Deviations of a key's second layer as shares of the usual one.
_SPREADS = np.array([0.01, 0.04, 0.12, 0.3, 0.7, 1.8, 5, 15])[:, None]
_LUMPINESS = np.array([0.1, 0.3, 0.6, 1, 1, 2, 4, 8])[:, None]  # likewise, of `Loss.lumps`
_FITTED = 400  # keys
_ROUNDS = 5
_CHUNK = 1 << 15

_ROUGH = 0.3  # the relative error of how the histograms divide the loss between the layers
_UNLIKE = 0.1  # and of taking the largest keys' second layer for that of all
_FAVOURED = 0.7  # at z deviations, a key may have exp(0.7 z) times its share of the rest
_MISS = 0.05  # at which the histograms' intervals are turned into deviations

_SCORES = np.linspace(0, 9, 91)
_LOG_TAILS = np.array([-math.log(math.erfc(z / math.sqrt(2)) / 2) for z in _SCORES])


def _mixes() -> tuple[Floats, Floats]:
    """Mixes of _SPREADS, and the chance of each: a usual spread, and perhaps a wider for a few."""
    places, mixes, chances = np.arange(len(_SPREADS)), [], []
    for usual, likely in enumerate([1, 1, 1.5, 2, 1.5, 0.5]):
        bulk, wider = 0.15 ** np.abs(places - usual), places[usual + 2 :]
        few = [(share, place, 0.25 / len(wider)) for share in (0.03, 0.12) for place in wider]
        for share, place, chance in [(0, usual, 0.5), *few]:
            mix = (1 - share) * bulk / bulk.sum() + share * (places == place) + 0.001
            mixes.append(mix / mix.sum())
            chances.append(likely * chance)
    return np.array(mixes), np.array(chances) / sum(chances)


_MIXES, _BEFOREHAND = _mixes()


class Measured(NamedTuple):
    """Unbiased answers, not clipped at 0, and the deviation of their errors: one, or one each."""

    values: Any
    deviation: Any

    def flat(self, chosen: Any = slice(None)) -> "Measured":
        values, deviation = np.broadcast_arrays(np.asarray(self.values, float), self.deviation)
        return Measured(values.ravel()[chosen], np.maximum(deviation.ravel()[chosen], 1e-12))


def recorded_totals(
    first: Measured,
    second: Measured | None,
    loss: Loss,
    miss: float,
    *,
    step: float = 1.0,
    signed: bool = False,
    among: tuple[Measured, Measured | None] | None = None,
) -> Floats:
    """The values, lows and highs of a batch of keys' recorded totals.

    Args:
        first: The keys' totals under the first limit.
        second: Those under the second, if the summary has them.
        loss: Of the sketch.
        miss: The chance that an interval fails.
        step: What one count of the sketch stands for in these answers.
        signed: Whether amounts can be negative.
        among: The keys to learn from how heavy units differ, such as a row of a sketch's counters.
            The default is the batch. Give it, so that no answer depends on what else was asked.
    """
    return Correction(loss, *among or (first, second), step, signed).totals(first, second, miss)


@dataclass(frozen=True, eq=False)
class Correction:
    """What is learnt from all of a sketch's keys, to be applied to any of them."""

    loss: Loss
    first: Measured
    second: Measured | None
    step: float = 1.0
    signed: bool = False

    def totals(self, first: Measured, second: Measured | None, miss: float) -> Floats:
        """Values, lows and highs."""
        shape, first, second = np.shape(first.values), first.flat(), second and second.flat()
        size = self._sizes(first, second)
        held, value, under, over = self._layers(first, second, size, miss, self._fit)
        rest, reach = np.abs(value - held[0]), self.loss.reach(miss)
        # At worst, all that cancels within a key does so only in what the limit kept.
        cancelled = self._rest[0] * self._cancelled(first.values)
        less, more = self._allowances(np.maximum(rest, 0), size, miss)
        inward = np.maximum(held[0] - held[1], 0) + rest - less
        if self.signed:
            rising, unsure = value >= 0, np.abs(first.values) < reach * first.deviation
            inward = np.where(rising, inward, held[2] - held[0] + rest - less) + cancelled
            outward = np.hypot(np.where(rising, over, under), more) + cancelled
            inward = np.where(unsure, np.maximum(inward, outward), inward)
            low = value - np.where(rising, inward, outward)
            high = value + np.where(rising, outward, inward)
            if not self.loss.is_seen:
                low, high = np.full_like(low, -math.inf), np.full_like(high, math.inf)
            return np.array([value, low, high]).reshape(3, *shape)
        least = first.values - reach * first.deviation  # bounding only takes away
        low = np.minimum(
            np.maximum(value - np.where(less > 0, np.hypot(under, rest - less), inward), least),
            value,
        )
        high = np.maximum(value, 0) + np.hypot(over, more) + (0 if self.loss.is_seen else math.inf)
        return np.maximum([value, low, high], 0).reshape(3, *shape)

    def _layers(
        self, first: Measured, second: Measured | None, size: Floats, miss: float, fit: "_Fit"
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """What the higher limit holds, with its ends; then the whole, and its margins of noise."""
        reach, rest = self.loss.reach(miss), self._rest[0]
        if second is None:
            margin = reach * first.deviation
            held = first.values + np.outer([0, -1, 1], margin)
            return held, first.values * (1 + rest), margin * (1 + rest), margin * (1 + rest)
        both = np.empty((2, 3, len(size)))
        for start in range(0, len(size), _CHUNK):
            at = slice(start, start + _CHUNK)
            pair = _Pair(first.flat(at), second.flat(at), size[at], self._shared, self._lumps[0])
            onward = rest / max(self._whole_layer, self._expected_layer / 2, 1e-12)
            usual = max(rest - onward * (self._whole_layer - fit.layer), 0)
            both[0, :, at] = pair.ends(fit, 0, 0, miss, reach)
            both[1, :, at] = pair.ends(fit, usual, onward, miss, reach)
        held, (value, low, high) = both
        return held, value, value - low, high - value

    def _allowances(self, rest: Floats, size: Floats, miss: float) -> tuple[Floats, Floats]:
        """The least that each key has of the rest, and how much more than `rest` it may have."""
        if not self._kept:
            return np.zeros_like(rest), np.zeros_like(rest)
        reach, (usual, under, over) = -NormalDist().inv_cdf(miss / 2), self._rest
        whole, favoured = usual * self._kept, math.exp(_FAVOURED * reach)
        share = np.minimum(np.maximum(rest / whole if whole else 0, size / self._kept), 1)
        others = np.minimum(favoured * (1 - share), 1)
        less = np.minimum(max(whole - reach * under * self._kept, 0) * (1 - others), rest)
        most = np.minimum(favoured * share, 1)
        chance = reach**2 * self._lumps[1] * size * (1 - share)
        unsure = np.sqrt(share * most) * reach * over * self._kept
        uneven = np.minimum(((most - share) * whole) ** 2 + chance, ((1 - share) * whole) ** 2)
        return less, np.sqrt(uneven + unsure**2)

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
        vague, reach = lost * (most - least) / (2 * kept), self.loss.reach(_MISS)
        under, over = (math.hypot(each, vague) / kept / reach for each in (lost - low, high - lost))
        return lost / kept, under, over

    @cached_property
    def _expected_layer(self) -> float:
        """The second layer over the first, by the histograms."""
        return 0.0 if self.second is None else self._lost[0] * self.loss.under_second

    @cached_property
    def _rest(self) -> tuple[float, float, float]:
        """Like `_lost`, of what no measurement holds.

        It is the histograms' part beyond the second limit, and also their whole less the second
        layer. Which tells more depends on how large it is, so the two are pooled.
        """
        lost, under, over = self._lost
        if self.second is None:
            return lost, under, over
        held, layer = self.loss.under_second, self._whole_layer
        by_lengths, by_sizes = layer * (1 - held) / max(held, 1e-9), lost - layer
        # Where the sizes clearly show more, the lengths have missed it.
        missed, unlike = max(by_sizes - 2 * under - by_lengths, 0), _UNLIKE * layer
        other = np.hypot([under, over], math.sqrt(self._fit.variance + unlike**2))
        own = np.hypot(missed + np.array([0.5, 1]) * by_lengths, 0.4 * other[0])
        side = int(by_sizes < by_lengths)
        weight = own[1 - side] ** 2 / (own[1 - side] ** 2 + other[side] ** 2)
        under, over = own * other / np.hypot(own, other)
        return max(by_lengths + weight * (by_sizes - by_lengths), 0), under, over

    @cached_property
    def _whole_layer(self) -> float:
        """The second layer over the first, with the keys that have more or less than the usual."""
        fit, pair = self._fit, self._largest
        return max(fit.layer + pair.excesses(fit).sum() / max(self._kept, pair.size.sum(), 1e-12), 0)

    @cached_property
    def _lumps(self) -> Floats:
        """The variance that chance gives the two upper layers, for each kept amount of a key."""
        return np.array(self.loss.lumps(self.step)) / (self._kept or 1)

    @property
    def _shared(self) -> float:
        return self.loss.second.shared if self.loss.second else 0.0

    @cached_property
    def _fit(self) -> "_Fit":
        expected = self._expected_layer
        doubt = (_ROUGH * expected) ** 2 + max(self._lost[1:]) ** 2 + 1e-12
        fit = _Fit(expected, doubt, max(expected, math.sqrt(doubt)), _BEFOREHAND @ _MIXES)
        if self.second is None:
            return fit
        for _ in range(_ROUNDS):
            fit = self._largest.refitted(fit, expected, doubt)
        return fit

    @cached_property
    def _largest(self) -> "_Pair":
        assert self.second
        first, second = self.first.flat(), self.second.flat()
        size = self._sizes(first, second)
        largest = np.argsort(-size / first.deviation)[:_FITTED]
        first, second = first.flat(largest), second.flat(largest)
        return _Pair(first, second, size[largest], self._shared, self._lumps[0])


class _Fit(NamedTuple):
    layer: float  # the usual second layer, over the first
    variance: float  # of that
    scale: float  # what _SPREADS are shares of
    chances: Floats  # of each of them


@dataclass(frozen=True)
class _Pair:
    """Both measurements of some keys. Arrays have a row for each of _SPREADS."""

    first: Measured
    second: Measured
    size: Floats
    shared: float
    lumps: float

    def refitted(self, fit: _Fit, expected: float, doubt: float) -> _Fit:
        """The layer by weighted least squares, and the mix of spreads by its likelihood."""
        (a, deviation), b = self.first, self.second.values
        gap, spread, noise, chances = self._posterior(fit._replace(variance=0))
        weights = (chances / (spread + noise)).sum(axis=0)
        # Regressing on `a` itself would take its noise for a smaller layer.
        likely = a + weights * gap * deviation**2 * (1 + fit.layer - self.shared)
        precision = max(weights @ (likely * a), 0) + 1 / doubt
        layer = max((weights @ (likely * (b - a)) + expected / doubt) / precision, 0)
        scores = np.log(_MIXES @ (chances / fit.chances[:, None])).sum(axis=1)
        mixes = _BEFOREHAND * np.exp(scores - scores.max())
        return _Fit(layer, 1 / precision, fit.scale, mixes @ _MIXES / mixes.sum())

    def excesses(self, fit: _Fit) -> Floats:
        """Of the keys' second layers over the usual, toward each key's own sign."""
        gap, spread, noise, chances = self._posterior(fit)
        return np.sign(self.first.values) * gap * (chances * spread / (spread + noise)).sum(axis=0)

    def ends(self, fit: _Fit, rest: float, onward: float, miss: float, reach: float) -> Floats:
        """Of (1 + layer + rest) times the kept, plus (1 + onward) times the key's own excess."""
        gap, spread, noise, chances = self._posterior(fit)
        times, variance = 1 + fit.layer + rest, self.first.deviation**2
        together = times * variance * (1 + fit.layer - self.shared) + (1 + onward) * spread
        means = times * self.first.values + gap * together / (spread + noise)
        left = times**2 * variance + (1 + onward) ** 2 * spread - together**2 / (spread + noise)
        left, value = np.maximum(left, 0), (chances * means).sum(axis=0)
        margin = reach * np.sqrt((chances * (left + (means - value) ** 2)).sum(axis=0))
        # A mixture has longer tails than its variance tells: no one part may pass an end too often.
        rarity = np.log(np.maximum(chances, 1e-300) / (miss / 2))
        own = np.where(rarity > _LOG_TAILS[0], np.interp(rarity, _LOG_TAILS, _SCORES), np.nan)
        own *= np.sqrt(left)
        low = np.fmin(value - margin, np.fmin.reduce(means - own))
        return np.array([value, low, np.fmax(value + margin, np.fmax.reduce(means + own))])

    def _posterior(self, fit: _Fit) -> tuple[Floats, Floats, Floats, Floats]:
        """Each key's excess over the usual; its true and its noisy variance; and the chances."""
        times, variance = 1 + fit.layer, self.first.deviation**2
        gap = self.second.values - times * self.first.values
        noise = self.second.deviation**2 + times * (times - 2 * self.shared) * variance
        noise = np.maximum(noise, 1e-9 * variance)
        spread = ((_SPREADS * fit.scale) ** 2 + 2 * fit.variance) * self.size**2
        spread += _LUMPINESS * self.lumps * self.size
        scores = (
            np.log(fit.chances)[:, None] - (gap**2 / (spread + noise) + np.log(spread + noise)) / 2
        )
        chances = np.exp(scores - scores.max(axis=0))
        return gap, spread, noise, chances / chances.sum(axis=0)
