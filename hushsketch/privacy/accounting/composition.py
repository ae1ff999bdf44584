"""How privacy costs add up, and what a sum in zCDP means as (epsilon, delta).

A budget covers one unit in one period or, without a unit, one event. Pure epsilons add up over
budgets. Gaussian noise adds up in rho across windows, but j budgets that meet in one window move
it j times as far, and cost j^2 times the rho. That happens to a person's events when there is no
unit, and to a unit's periods when they are shorter than a window or don't line up with it.

The delta for naming keys only adds up where thresholds allow for all the budgets in a window, as
they do for a unit's periods (`selection.py`). No threshold can allow for any number of events.

For every Renyi order a > 1, rho-zCDP implies (epsilon, delta)-DP with
delta = exp((a-1)(a rho - epsilon)) (1-1/a)^a / (a-1) (Canonne, Kamath and Steinke 2020).

The paper is cited second-hand.
"""

import decimal
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from hushsketch.core.released import Noise
from hushsketch.support.errors import JobError


class NamingRule(NamedTuple):
    noise: Noise
    threshold: int  # the noisy count at which a key is named
    most: int  # that one budget adds to one count
    names: int  # at most, that one budget holds alone


@dataclass(frozen=True)
class Spending:
    """What a job promises for one budget, and what each of its tiers spends of that."""

    epsilon: float
    delta: float
    tier_rhos: Sequence[Fraction]
    tier_selection_delta: Fraction
    naming: Sequence[Sequence[NamingRule]]  # by tier: those that allow for one budget only
    budgets_in_a_window: Sequence[int]  # at most, in each tier
    has_limits: bool = False

    def over(self, budgets: int) -> tuple[float, float]:
        """The epsilon and delta of everything published, for that many budgets together."""
        if self.delta == 0 or budgets == 1:
            return budgets * self.epsilon, self.delta
        tiers = len(self.budgets_in_a_window)
        conversion = Fraction(self.delta) - tiers * self.tier_selection_delta
        rho, delta = 0.0, float(conversion)
        for tier, most in enumerate(self.budgets_in_a_window):
            crowd = min(budgets, most)
            crowded, rest = divmod(budgets, crowd)
            # A limit bounds a sum of squares over windows, so a period that straddles two can
            # join a crowd in both. By Cauchy-Schwarz each budget then costs at most `crowd`.
            squares = budgets * crowd if self.has_limits else crowded * crowd**2 + rest**2
            rho += float(self.tier_rhos[tier] * squares)
            risk = sum(_naming_risk(rule, crowd) for rule in self.naming[tier])
            delta += budgets * max(float(self.tier_selection_delta), risk)
        return least_epsilon(rho, conversion), min(delta, 1.0)


def _naming_risk(rule: NamingRule, crowd: int) -> float:
    """For one budget: the chance that a key is named which only this crowd of budgets holds."""
    if crowd == 1:
        return 0.0  # the threshold was set for that
    gap = max(rule.threshold - crowd * rule.most, 0)
    return rule.names * math.exp(-(gap**2) / (2 * rule.noise.scale**2))


@lru_cache(maxsize=64)
def largest_rho(epsilon: float, delta: float | Fraction) -> float:
    """A rho for which rho-zCDP implies (epsilon, delta)-DP.

    Floats only choose the order. Rho is then solved for with 60 digits, and rounded down.
    """
    order = max(_rhos_by_order(epsilon, delta), key=lambda pair: pair[1])[0]
    top, bottom = delta.as_integer_ratio()
    with decimal.localcontext(decimal.Context(prec=60)):
        a = Decimal(order)
        rho = (Decimal(epsilon) + (a * top / bottom).ln() / (a - 1) - (1 - 1 / a).ln()) / a
    if rho <= 0:
        raise JobError("privacy: epsilon and delta are too small to account for; raise one of them")
    return math.nextafter(float(rho), 0)


def least_epsilon(rho: float, delta: float | Fraction) -> float:
    """The inverse of `largest_rho`: at order a, each further unit of rho costs a of epsilon."""
    return max(min(a * (rho - free) for a, free in _rhos_by_order(0.0, delta)), 0.0)


def _rhos_by_order(epsilon: float, delta: float | Fraction) -> Iterator[tuple[float, float]]:
    top, bottom = delta.as_integer_ratio()
    log_delta = math.log(top) - math.log(bottom)
    for step in range(-1000, 2000):
        a = 1 + 1.02**step
        yield a, (epsilon + (log_delta + math.log(a)) / (a - 1) - math.log1p(-1 / a)) / a
