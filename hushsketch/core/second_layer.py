"""What a second limit holds of each key beyond the first, from noisy measurements under both.

That layer is taken to be a multiple of the first, give or take a spread that differs between keys:
most are like the others, and a few are favourites of heavy units. The multiple and the mix of
spreads are fitted to many keys (empirical Bayes; Efron 2010). So a key follows its second
measurement as far as that says more than noise would.

The paper is cited second-hand.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hushsketch.core.draws import Floats

# Deviations of a key's second layer as shares of the usual one.
_SPREADS = np.array([0.01, 0.04, 0.12, 0.3, 0.7, 1.8, 5, 15])[:, None]
_LUMPINESS = np.array([0.1, 0.3, 0.6, 1, 1, 2, 4, 8])[:, None]  # likewise, of `Loss.lumps`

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
USUAL_CHANCES = _BEFOREHAND @ _MIXES


class Measured(NamedTuple):
    """Unbiased answers, not clipped at 0, and the deviation of their errors: one, or one each."""

    values: Any
    deviation: Any

    def flat(self, chosen: Any = slice(None)) -> "Measured":
        values, deviation = np.broadcast_arrays(np.asarray(self.values, float), self.deviation)
        return Measured(values.ravel()[chosen], np.maximum(deviation.ravel()[chosen], 1e-12))


class Fit(NamedTuple):
    layer: float  # the usual second layer, over the first
    variance: float  # of that
    scale: float  # what _SPREADS are shares of
    chances: Floats  # of each of them


@dataclass(frozen=True)
class Pair:
    """Both measurements of some keys. Arrays have a row for each of _SPREADS."""

    first: Measured
    second: Measured
    size: Floats
    shared: float
    lumps: float

    def refitted(self, fit: Fit, expected: float, doubt: float) -> Fit:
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
        return Fit(layer, 1 / precision, fit.scale, mixes @ _MIXES / mixes.sum())

    def excess(self, fit: Fit) -> Measured:
        """Each key's second layer less the usual, with the deviation that a usual key has."""
        gap, noise = self._gap(fit)
        usual = self.lumps * self.size + (_SPREADS[1] * fit.layer * self.size) ** 2
        return Measured(gap, np.sqrt(noise + usual))

    def likely_excess(self, fit: Fit) -> Floats:
        """How much of that is real, toward each key's own sign."""
        gap, spread, noise, chances = self._posterior(fit)
        return np.sign(self.first.values) * gap * (chances * spread / (spread + noise)).sum(axis=0)

    def ends(self, fit: Fit, rest: float, onward: float, miss: float, reach: float) -> Floats:
        """Of (1 + layer + rest) times the kept, plus (1 + onward) times the key's own excess."""
        gap, spread, noise, chances = self._posterior(fit)
        times, variance = 1 + fit.layer + rest, self.first.deviation**2
        together = times * variance * (1 + fit.layer - self.shared) + (1 + onward) * spread
        means = times * self.first.values + gap * together / (spread + noise)
        left = times**2 * variance + (1 + onward) ** 2 * spread - together**2 / (spread + noise)
        # The likeliest spread counts most, as in a median, so usual keys don't follow noise.
        left, value = np.maximum(left, 0), np.average(means, 0, chances**2)
        margin = reach * np.sqrt((chances * (left + (means - value) ** 2)).sum(axis=0))
        # A mixture has longer tails than its variance tells: no one part may pass an end too often.
        rarity = np.log(np.maximum(chances, 1e-300) / (miss / 2))
        own = np.where(rarity > _LOG_TAILS[0], np.interp(rarity, _LOG_TAILS, _SCORES), np.nan)
        own *= np.sqrt(left)
        low = np.fmin(value - margin, np.fmin.reduce(means - own))
        return np.array([value, low, np.fmax(value + margin, np.fmax.reduce(means + own))])

    def _posterior(self, fit: Fit) -> tuple[Floats, Floats, Floats, Floats]:
        """Each key's excess over the usual; its true and its noisy variance; and the chances."""
        gap, noise = self._gap(fit)
        spread = ((_SPREADS * fit.scale) ** 2 + 2 * fit.variance) * self.size**2
        spread += _LUMPINESS * self.lumps * self.size
        scores = (
            np.log(fit.chances)[:, None] - (gap**2 / (spread + noise) + np.log(spread + noise)) / 2
        )
        chances = np.exp(scores - scores.max(axis=0))
        return gap, spread, noise, chances / chances.sum(axis=0)

    def _gap(self, fit: Fit) -> tuple[Floats, Floats]:
        times, variance = 1 + fit.layer, self.first.deviation**2
        noise = self.second.deviation**2 + times * (times - 2 * self.shared) * variance
        return self.second.values - times * self.first.values, np.maximum(noise, 1e-9 * variance)


def common_lean(first: Measured, second: Measured, size: Floats, fit: Fit) -> tuple[Floats, float]:
    """By column, the excess over the usual layer that rows share, and its variance."""
    times, scale = 1 + fit.layer, max(fit.scale, 1e-9)
    noise = second.deviation**2 + (times * first.deviation) ** 2 + (0.1 * scale * size) ** 2 + 1e-18
    precision = (size**2 / noise).sum(axis=0) + 1 / scale**2
    lean = ((second.values - times * first.values) * size / noise).sum(axis=0) / precision
    return lean, float(np.mean(1 / precision))
