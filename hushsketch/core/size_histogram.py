"""Sums over units, from a noisy histogram of them by size.

Noise at a knot counts in proportion to the knot, so a plain sum would be all noise. The knots are
summed as far up as units stand clear of the noise. Above that, each of a grid of thinning tails is
weighed by how well it continues the histogram and by how well it fits the noisy masses there.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from hushsketch.core.draws import Floats

# Masses in deviations of the noise on a knot, which is about 20 units at (1, 1e-6).
EXEMPT = 1.3  # the largest units, whose excess over the next no interval promises to cover
_FEW = 0.3  # an upper end allows for the excess of all but these
_ONE = 0.05  # a tail ends here
_FIRST_MASSES = np.append(0, np.geomspace(_ONE, 7, 24))

_POOLED = (1, 2, 4)  # neighbouring knots
_BENDS = (0.5, 0.7, 0.85, 1.0)  # what a tail's rate of thinning is multiplied by at each knot
_TAIL = 10  # knots
_ABRUPT = 0.15  # the chance that sizes just end


class SizeHistogram:
    """Args:
    knots: Rising sizes, each about twice the last.
    masses: The noisy number of units at each.
    deviation: Of the noise on each.
    clear: How many deviations noise alone hardly ever reaches.
    at_least: The place of a knot up to which units are expected, whether or not they show.
    """

    def __init__(
        self, knots: Floats, masses: Floats, deviation: float, clear: float, at_least: int = -1
    ) -> None:
        self.deviation = deviation = max(deviation, 1e-9)
        self.highest_clear = _highest_clear(masses / deviation, clear)
        self.top = top = max(self.highest_clear, min(at_least, len(knots) - 1))
        self.knots = knots[: top + 1 + _TAIL]
        tails, self._chances = _tails(masses[: len(self.knots)] / deviation, top)
        seen = np.broadcast_to(masses[: top + 1], (len(tails), top + 1))
        self._masses = np.hstack([seen, tails * deviation])

    @cached_property
    def masses(self) -> Floats:
        """At each of `knots`, with the likely tail."""
        return self._chances @ self._masses

    def total(
        self, of: Callable[[Floats], Floats] = np.asarray, exempt: float = 0
    ) -> tuple[float, float]:
        """The sum of a function of units' sizes, and its deviation.

        The largest units, `exempt` deviations' worth, count as the size of the next.
        """
        sizes = np.broadcast_to(self.knots, self._masses.shape)
        if exempt:
            sizes = np.minimum(sizes, self._sizes_under(exempt * self.deviation)[:, None])
        terms = of(sizes)
        sums = (terms * self._masses).sum(axis=1)
        mean = float(self._chances @ sums)
        noise = self.deviation**2 * np.square(of(self.knots[: self.top + 1])).sum()
        return mean, math.sqrt(self._chances @ (sums - mean) ** 2 + noise)

    def ends(self, reach: float, of: Callable[[Floats], Floats] = np.asarray) -> Floats:
        """That sum's value, and its ends at `reach` deviations."""
        (least, under), (most, over) = self.total(of, EXEMPT), self.total(of, _FEW)
        value = max(self.total(of)[0], 0)
        low = min(max(least - reach * under, 0), value)
        return np.array([value, low, max(max(most, 0) + reach * over, value)])

    def mean_of_largest(self, units: float) -> float:
        """The mean size of this many of the largest units."""
        masses = np.maximum(self.masses, 0)[::-1]
        taken = np.diff(np.minimum(masses.cumsum(), units), prepend=0)
        return float(taken @ self.knots[::-1] / taken.sum()) if taken.any() else 0.0

    def _sizes_under(self, mass: float) -> Floats:
        """For each tail, the size that this mass of units lies above."""
        above = self._masses[:, ::-1].cumsum(axis=1)
        is_reached = above >= mass
        place, rows = is_reached.argmax(axis=1), np.arange(len(above))
        own = np.maximum(self._masses[rows, -1 - place], 1e-300)
        # A knot's units lie on both sides of it.
        within = np.minimum((above[rows, place] - mass) / own, 1) - 0.5
        return np.where(is_reached.any(axis=1), self.knots[-1 - place] * 2**within, 0)


def _highest_clear(scores: Floats, clear: float) -> int:
    """The place of the last knot that holds units, alone or with its neighbours, or else -1."""
    highest = -1
    for width in _POOLED[: len(scores).bit_length()]:
        pooled = np.convolve(scores, np.ones(width), "valid") / math.sqrt(width)
        for start in np.flatnonzero(pooled > clear)[-1:]:
            highest = max(highest, int(start + scores[start : start + width].argmax()))
    return highest


def _tails(scores: Floats, top: int) -> tuple[Floats, Floats]:
    """The masses that the knots above `top` may have, in deviations, and the chance of each row."""
    above = scores[top + 1 :]
    if top < 0 or not len(above) or scores[top] < 1:
        return np.zeros((1, len(above))), np.ones(1)
    last, before = scores[top], scores[top - 1] if top else 0
    first, bend = (grid.reshape(-1, 1) for grid in np.meshgrid(_FIRST_MASSES, _BENDS))
    rate, steps = np.maximum(first / last, 1e-300), np.arange(len(above))
    tails = first * np.minimum(rate, 0.8) ** steps * bend ** (steps * (steps + 1) / 2)
    tails[tails < _ONE] = 0
    # Tails thin a little faster at each knot, as a lognormal one does.
    expected = 0.7 * last / max(before, last)
    prior = np.exp(-2 * np.log(rate[:, 0] / expected) ** 2) + 1e-3 * (rate[:, 0] <= 1)
    prior = np.where(first[:, 0] > 0, prior * (1 - _ABRUPT) / 6, _ABRUPT)
    fit = -np.square(tails - above).sum(axis=1) / 2
    chances = prior * np.exp(fit - fit.max()) + 1e-300
    return tails, chances / chances.sum()
