"""Sums over units, from a noisy histogram of them by size.

Noise at a knot counts in proportion to the knot, so a plain sum would be all noise. The knots are
summed as far up as units stand clear of the noise. Above that, each of a grid of thinning tails is
weighed by how well it continues the histogram and by how well it fits the noisy masses there.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushsketch.core.draws import Floats
from hushsketch.core.intervals import deviations
from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.released import Noisy

# Masses in deviations of the noise on a knot, which is about 20 units at (1, 1e-6).
EXEMPT = 1.3  # the largest units, whose excess over the next no interval promises to cover
_FEW = 0.4  # an upper end allows for the excess of all but these
_ONE = 0.05  # a tail ends here
_FIRST_MASSES = np.append(0, np.geomspace(_ONE, 7, 24))

# Chances, on both sides, that noise at one knot passes for units. Far above all other units, that
# would multiply an answer by millions, so there a value takes more evidence than an upper end.
_FALSE_ALARM, _FAR_FALSE_ALARM = 1e-5, 1e-10
_NEAR = 3  # knots
# A crowd that noise may have faked moves only upper ends. These are parts of the deviations at
# which units stand clear. Noise passes them in about one release of 700, and in one of 15.
SUSPECTED, HINTED = 0.78, 0.52
_LESS_LIKELY = 0.025  # more for each knot further up
_POOLED = (1, 2, 4)  # neighbouring knots
_BENDS = (0.5, 0.65, 0.8, 0.9, 1.0)  # what a tail's rate is multiplied by at each knot
_TAIL = 10  # knots
_ABRUPT = 0.15  # the chance that sizes just end
_OTHER_RATES = 1e-3, 0.03  # weights of a rate far from the expected: after no units, and after some
_USUAL_RATE = 0.35
_CUT = 0.25  # of the mass at the highest kept knot, about this much loses as much again

Function = Callable[[Floats], Floats]


class KnotNoise(NamedTuple):
    """On each knot: its deviation, and how many of those stand clear near other units, and far."""

    deviation: float
    near: float
    far: float

    @classmethod
    def of(cls, masses: Noisy) -> "KnotNoise":
        clear = (deviations(chance, masses) for chance in (_FALSE_ALARM, _FAR_FALSE_ALARM))
        return cls(max(math.sqrt(masses.variance) / WHOLE, 1e-9), *clear)


class Crowd(NamedTuple):
    """Units that are far larger than the others: how many, the largest's size, and their sum."""

    units: float = 0
    size: float = 0
    total: float = 0


class SizeHistogram:
    """Args:
    knots: Rising sizes, each about twice the last.
    masses: The noisy number of units at each.
    noise: On those.
    beside: The highest knot at which a related histogram has units, if any has.
    cut: For losses, the mass of units at that knot of what was kept. Where no loss stands clear,
        some of them may have lost about as much again.
    is_open: Whether the first knot stands for all smaller sizes too, and so tells no slope.
    """

    def __init__(
        self,
        knots: Floats,
        masses: Floats,
        noise: KnotNoise,
        beside: int = -1,
        cut: float = 0,
        is_open: bool = False,
    ) -> None:
        self.deviation, scores = noise.deviation, masses / noise.deviation
        known = max(_highest_clear(scores, noise.far), beside)
        end = known + 1 + _NEAR if known >= 0 else len(scores)
        self.top = top = _highest_clear(scores[:end], noise.near)
        self.is_clear, last, rate = top >= 0, 0.0, 0.8
        if self.is_clear:
            # Tails thin a little faster at each knot, as a lognormal one does.
            last, rate = scores[top], rate * scores[top] / scores[max(top - 1, 0) : top + 1].max()
            if is_open and top < 2:
                rate = _USUAL_RATE if top else 0
        elif cut:
            self.top, last = beside - 1, _CUT * cut / self.deviation
        self.knots = knots[: self.top + 1 + _TAIL]
        above, other = scores[self.top + 1 : len(self.knots)], _OTHER_RATES[self.is_clear]
        tails, self._chances = _tails(above, last, rate, other)
        seen = np.broadcast_to(masses[: self.top + 1], (len(tails), self.top + 1))
        self._masses = np.hstack([seen, tails * self.deviation])
        self._all_knots, self._scores, self._near = knots, scores, noise.near

    @cached_property
    def masses(self) -> Floats:
        """At each of `knots`, with the likely tail."""
        return self._chances @ self._masses

    @property
    def largest(self) -> float:
        """The likely size of the largest unit that isn't exempt."""
        return float(self._chances @ self._sizes_under(EXEMPT)) if len(self.knots) else 0

    def crowd_past(self, size: float) -> Crowd:
        """The units that are larger, if they stand clear."""
        first = int(self.knots.searchsorted(size))
        if _highest_clear(self._scores[first : self.top + 1], self._near) < 0:
            return Crowd()
        masses = self.masses[first:]
        return Crowd(masses.sum(), self.largest, float(masses @ self.knots[first:]))

    def faint_crowd(self, doubt: float) -> Crowd:
        """The most that may lie above the units that stand clear, by a SUSPECTED or HINTED bump."""
        scores = self._scores[(first := self.top + 2) :]
        least = np.minimum(doubt + _LESS_LIKELY * np.arange(len(scores)), 1) * self._near
        if (place := _highest_clear(scores / least, 1)) < 0:
            return Crowd()
        around = slice(max(first + place - 1, 0), first + place + 2)
        knots, masses = self._all_knots[around], self._scores[around].clip(min=0) * self.deviation
        total = masses @ knots + self.deviation * np.linalg.norm(knots)
        return Crowd(masses.sum(), knots[-1], total)

    def total(self, of: Function = np.asarray, exempt: float = 0, quantile: float = 0.5) -> float:
        """The sum of a function of units' sizes, at a quantile of the tails.

        The largest units, `exempt` deviations' worth, count as the size of the next.
        """
        sizes = np.minimum(self.knots, self._sizes_under(exempt)[:, None]) if exempt else self.knots
        order = np.argsort(sums := (of(sizes) * self._masses).sum(axis=1))
        return max(float(sums[order[self._chances[order].cumsum().searchsorted(quantile)]]), 0)

    def noise(self, of: Function = np.asarray) -> float:
        """The deviation of that sum, from the knots that are summed as they stand."""
        return self.deviation * float(np.linalg.norm(of(self.knots[: self.top + 1])))

    @cached_property
    def _sums(self) -> tuple[float, float, float, float, float]:
        """The sum of sizes; then for each end, where it starts and its deviation."""
        noise = self.noise()
        value, least, most = (self.total(exempt=each) for each in (0, EXEMPT, _FEW))
        under = math.hypot(noise, (least - self.total(exempt=EXEMPT, quantile=0.002)) / 2.1)
        over = math.hypot(noise, (self.total(exempt=_FEW, quantile=0.99) - most) / 2.1)
        if not self.is_clear and value:  # often there are none, and noise mustn't pass for some
            value *= max(1 - (2 * noise / value) ** 2, 0)
        return value, least, under, most + self.faint_crowd(SUSPECTED).total, over

    def ends(self, reach: float) -> Floats:
        """The sum of sizes, and its ends at `reach` deviations."""
        value, least, under, most, over = self._sums
        low, high = max(least - reach * under, 0), most + reach * over
        return np.array([value, min(low, value), max(high, value)])

    def _sizes_under(self, exempt: float) -> Floats:
        """For each tail, the size that so many deviations' worth of units lie above."""
        beyond = self._masses[:, ::-1].cumsum(axis=1) - exempt * self.deviation
        place, rows = (beyond >= 0).argmax(axis=1), np.arange(len(beyond))
        own = np.maximum(self._masses[rows, -1 - place], 1e-9)
        within = (beyond[rows, place] / own).clip(0, 1) - 0.5  # a knot's units lie on both sides
        return np.where(beyond.max(axis=1) >= 0, self.knots[-1 - place] * 2**within, 0)


def _highest_clear(scores: Floats, clear: float) -> int:
    """The place of the last knot that holds units, alone or with its neighbours, or else -1."""
    highest = -1
    for width in _POOLED[: len(scores).bit_length()]:
        pooled = np.convolve(scores, np.ones(width), "valid") / math.sqrt(width)
        for start in np.flatnonzero(pooled > clear)[-1:]:
            highest = max(highest, int(start + scores[start : start + width].argmax()))
    return highest


def _tails(scores: Floats, last: float, expected: float, other: float) -> tuple[Floats, Floats]:
    """The masses that may lie behind these scores, and the chance of each row of them.

    The knot before them has the mass `last`, and the first should have `expected` times that, if
    that isn't 0 for unknown. `other` is the least weight of any other first mass.
    """
    if last <= 0 or not len(scores):
        return np.zeros((1, len(scores))), np.ones(1)
    first, bend = (grid.reshape(-1, 1) for grid in np.meshgrid(_FIRST_MASSES, _BENDS))
    rate, steps = np.maximum(first / last, 1e-300), np.arange(len(scores))
    rates = np.minimum(rate * bend**steps, 0.45 + 0.5 * 0.6**steps)  # so that the sum stays finite
    tails = first * np.where(steps > 0, rates, 1).cumprod(axis=1)
    tails[tails < _ONE] = 0
    prior = np.exp(-2 * np.log(rate[:, 0] / expected) ** 2) + other if expected else _OTHER_RATES[1]
    prior = np.where(first[:, 0] > 0, prior * (1 - _ABRUPT) / 6, _ABRUPT)
    fit = -np.square(tails - scores).sum(axis=1) / 2
    chances = prior * np.exp(fit - fit.max())
    return tails, chances / chances.sum()
