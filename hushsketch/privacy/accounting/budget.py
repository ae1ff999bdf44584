"""Turns a job's (epsilon, delta) into a noise scale for each statistic.

With delta 0, discrete Laplace noise of scale b on a statistic of L1 sensitivity d is d/b-DP, and
the epsilons of all statistics, sketches and tiers add up.

Otherwise the account is kept in zCDP. Discrete Gaussian noise of scale s on a statistic of L2
sensitivity d is d^2/(2 s^2)-zCDP (Canonne, Kamath and Steinke 2020), rhos add up, and
`largest_rho` converts once. Naming keys is zCDP outside an event of probability
`selection_delta`; those probabilities add up, and come out of the job's delta first.

Budgets are exact fractions. The only roundings are of rho, down, and of scales, up.

The paper is cited second-hand.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from hushsketch.core.released import Noise
from hushsketch.core.sketch import Sensitivity
from hushsketch.core.summary import Guarantee
from hushsketch.privacy.accounting.composition import largest_rho
from hushsketch.privacy.mechanisms.noise import MAX_SCALE, MIN_SCALE
from hushsketch.support.errors import JobError


@dataclass(frozen=True)
class Allowance:
    """A slice of the budget. Slices add up, both as pure epsilon and as zCDP rho."""

    pure: bool
    amount: Fraction  # epsilon if pure, else rho
    multiplicity: int = 1  # how many times its declared sensitivity a unit can move a statistic
    selection_delta: Fraction = Fraction(0)  # pays for naming keys
    periods: int = 1  # the budget periods in one span, at most; naming allows for them all
    spans: int = 1  # under a limit: the most spans of a series that get a unit's keys in a period

    def split(self, shares: Mapping[str, float]) -> dict[str, "Allowance"]:
        """Divide `amount`. Each part carries all of `selection_delta`: only one may spend it."""
        if not all(0 < share < math.inf for share in shares.values()):
            raise JobError(f"budget shares must be positive and finite, not {dict(shares)}")
        weights = {name: Fraction(float(share)) for name, share in shares.items()}
        total = sum(weights.values())
        return {name: replace(self, amount=self.amount * weights[name] / total) for name in shares}

    def slices(self, sensitivities: Mapping[str, Sensitivity]) -> dict[str, "Allowance"]:
        """A sketch's allowance, divided among its statistics and its naming of keys."""
        return self.split({name: bound.share for name, bound in sensitivities.items()})

    def noises(self, sensitivities: Mapping[str, Sensitivity]) -> dict[str, Noise]:
        slices = self.slices(sensitivities)
        return {name: slices[name].noise(bound) for name, bound in sensitivities.items()}

    def noise(self, bound: Sensitivity) -> Noise:
        """The least noise that keeps a statistic within this slice.

        A unit with c_i events in window i moves that window's statistic by at most c_i bounds.
        The c_i add up to at most `multiplicity`, so the worst case is all in one window.
        """
        if self.pure:
            scale = _root_above(self.multiplicity * _exact(bound.l1) / self.amount, 1)
            return Noise("laplace", scale)
        variance = self.multiplicity**2 * _exact(bound.l2_squared) / (2 * self.amount)
        return Noise("gaussian", _root_above(variance, 2))


def sketch_allowances(
    guarantee: Guarantee,
    tier_shares: Sequence[float],
    shares: Mapping[str, float],
    selecting: frozenset[str],
) -> dict[str, Allowance]:
    """What each sketch may spend in the first tier. `selecting` names those that name keys.

    An event lies in one window of each tier, so tiers share the budget and windows don't. They
    share the delta for naming equally. For sliding spans, see `in_tier`.
    """
    tiers, weights = len(tier_shares), [Fraction(share) for share in tier_shares]
    amount, selection_delta = _whole_budget(guarantee, bool(selecting))
    pure, first = guarantee.delta == 0, amount * weights[0] / sum(weights)
    slices = Allowance(pure, first).split(shares)
    return {
        name: replace(part, selection_delta=selection_delta / (tiers * len(selecting)))
        if name in selecting
        else part
        for name, part in slices.items()
    }


def in_tier(first: Allowance, tier_shares: Sequence[float], tier: int, overlap: int) -> Allowance:
    """A sketch's allowance for one span of any tier, from that in the first.

    Sliding spans of n windows are n sets of spans that don't overlap, so each set gets an n-th.
    """
    amount = first.amount * Fraction(tier_shares[tier]) / Fraction(tier_shares[0])
    return replace(first, amount=amount / overlap, selection_delta=first.selection_delta / overlap)


def require_within(
    guarantee: Guarantee, tiers: Sequence[tuple[Collection[Allowance], int]]
) -> None:
    """Checks the sums. Each tier is its sketches' allowances, and how many spans hold one event."""
    amount = sum(spans * each.amount for sketches, spans in tiers for each in sketches)
    delta = sum(spans * each.selection_delta for sketches, spans in tiers for each in sketches)
    most, most_delta = _whole_budget(guarantee, delta > 0)
    if amount > most or delta > most_delta:
        raise AssertionError("the sketches' budgets add up to more than the job's")


def _whole_budget(guarantee: Guarantee, names_keys: bool) -> tuple[Fraction, Fraction]:
    """The job's epsilon or rho, and the half of its delta that pays for naming keys."""
    epsilon, delta = guarantee.epsilon, guarantee.delta
    if not (0 < epsilon < math.inf and 0 <= delta < 1):
        raise JobError(f"privacy: need epsilon > 0 and 0 <= delta < 1, not {epsilon} and {delta}")
    selection_delta = Fraction(delta) / 2 if names_keys else Fraction(0)
    amount = largest_rho(epsilon, Fraction(delta) - selection_delta) if delta else epsilon
    return Fraction(amount), selection_delta


def _exact(sensitivity: float) -> Fraction:
    """Numpy integers would wrap inside a Fraction."""
    if not 0 <= sensitivity < math.inf:
        raise JobError(f"a sensitivity must be finite and not negative, not {sensitivity}")
    return Fraction(sensitivity if isinstance(sensitivity, float) else int(sensitivity))


def _root_above(target: Fraction, power: int) -> float:
    """A float whose `power`-th power is at least `target`, and within rounding of it."""
    if target > Fraction(MAX_SCALE) ** power:
        raise JobError(
            "the noise for this budget wouldn't fit 64-bit counters, and would drown any answer; "
            "raise `privacy.epsilon` or this sketch's `share`, or lower its `limit`, its bounds or "
            "`max_events`"
        )
    scale = min(max(float(target) ** (1 / power), MIN_SCALE), MAX_SCALE)
    while Fraction(scale) ** power < target:
        scale = math.nextafter(scale, math.inf)
    return scale
