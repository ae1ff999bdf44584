"""Where the loss that no limit holds may lie, if heavy units have keys of their own.

A unit that both limits cut adds to a key's second layer as it adds to the rest. So a key whose
second layer is far above the usual is a favourite of such units. That excess, over the gap between
the limits, is how many of them it can have, and the loss histogram tells how large they are.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from hushsketch.core.bounding_loss import Loss
from hushsketch.core.draws import Floats
from hushsketch.core.second_layer import Measured

# In deviations of an excess.
_CLEAR = 2  # moves a value, where a crowd shows in the loss histogram
_LIKELY = 2.5  # raises the upper end of a key that is asked about alone
_CERTAIN = 4  # and of one among many, where some would pass a lower bar by chance
_WITH_A_CROWD = 0.5  # raises any upper end where a crowd shows,
_WITH_A_STRAY_CROWD = -1.5  # and where the certain favourites can't be all of its keys
_UNEVEN = 3  # times its share among the favourites, that one of them may have


@dataclass(frozen=True, eq=False)
class Favourites:
    """Amounts are in the terms of the keys' totals.

    Attributes:
        excess: Of each of the sketch's keys, or of its largest.
        copies: How many times each key is among those.
        step: What one count of the loss stands for.
        gap: What a unit with one key adds to the second layer, if both limits cut it.
        rest: What neither limit holds.
        most_rest: The most that it can be.
    """

    loss: Loss
    excess: Measured
    copies: int
    step: float
    gap: float
    rest: float
    most_rest: float

    @cached_property
    def placed(self) -> float:
        """The share of the rest that is a crowd's, and lies on its favourites."""
        crowd = self.loss.crowd
        amount = min(crowd.total, self._found / self.gap * crowd.size) * self.step
        return min(amount / (self.rest or math.inf), 1)

    def parts(self, excess: Measured) -> Floats:
        """What each key has of that."""
        return self.placed * self.rest * np.minimum(_clear(excess) / (self._found or math.inf), 1)

    def most(self, excess: Measured, reach: float, each: bool) -> Floats:
        """The most that each key has of the rest as a favourite, or 0 if it isn't one."""
        own, hinted = np.maximum(excess.values + reach * excess.deviation, 0), self.loss.hinted
        share = np.minimum(_UNEVEN * own / (self._found + 1e-12), 1)
        by_share = share * (self.most_rest + hinted.total * self.step)
        by_units = own / self.gap * max(self.loss.tallest, hinted.size) * self.step
        is_favourite = excess.values > self._bar(each) * excess.deviation
        return np.minimum(by_share, by_units) * is_favourite

    @cached_property
    def _found(self) -> float:
        return float(_clear(self.excess).sum()) / self.copies

    def _bar(self, each: bool) -> float:
        if not (units := max(self.loss.crowd.units, self.loss.suspected.units)):
            keys = len(self.excess.values) / self.copies  # of a few, each is likely to be it
            return min(NormalDist().inv_cdf(1 - 1 / max(keys, 2)), _LIKELY) if each else _CERTAIN
        certain = _clear(self.excess, _CERTAIN).sum() / self.copies
        return _WITH_A_CROWD if certain / self.gap > units / 2 else _WITH_A_STRAY_CROWD


def _clear(excess: Measured, deviations: float = _CLEAR) -> Floats:
    """Nothing of an excess within the noise, and nearly all of one that is far beyond it."""
    noise = deviations * excess.deviation
    beyond = np.maximum(excess.values, noise)
    return beyond - noise**2 / beyond
