"""What a stretch of time has cost one unit, over all its budget periods."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Any

from hushsketch.core.released import Noise
from hushsketch.core.summary import Cost
from hushsketch.privacy.accounting.composition import NamingRule, Spending, largest_rho
from hushsketch.support.packing import expect

PERIOD = re.compile(r"([1-9][0-9]{0,11})(ms|s|mo|m|h|d|w)")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 2_629_746, "ms": 1e-3}


@dataclass(frozen=True)
class Spent:
    """The first and last budget period that a summary touches, and how their costs add up."""

    first: int
    last: int
    spending: Spending

    @property
    def cost(self) -> Cost:
        periods = self.last - self.first + 1
        return Cost(periods, *self.spending.over(periods))

    def followed_by(self, later: "Spent") -> "Spent":
        """Across an edit, every period is taken to cost as much as the dearest."""
        one, other = self.spending, later.spending
        if one != other and len(one.tier_rhos) == len(other.tier_rhos):
            other = Spending(
                max(one.epsilon, other.epsilon),
                max(one.delta, other.delta),
                tuple(map(max, one.tier_rhos, other.tier_rhos)),
                max(one.tier_selection_delta, other.tier_selection_delta),
                [
                    [*a, *(r for r in b if r not in a)]
                    for a, b in zip(one.naming, other.naming, strict=True)
                ],
                other.budgets_in_a_window,
                one.has_limits or other.has_limits,
            )
        return Spent(min(self.first, later.first), max(self.last, later.last), other)

    def written(self) -> dict[str, Any]:
        own = self.spending
        tiers = zip(own.tier_rhos, own.budgets_in_a_window, own.naming, strict=True)
        return {
            "periods": [self.first, self.last],
            "naming_delta": float(own.tier_selection_delta),
            "limits": own.has_limits,
            "tiers": [
                [float(rho), crowd, [[rule.noise.scale, *rule[1:]] for rule in rules]]
                for rho, crowd, rules in tiers
            ],
        }

    @classmethod
    def from_written(cls, fields: Mapping[str, Any], epsilon: float, delta: float) -> "Spent":
        """Raises one of `MALFORMED` if the fields make no sense."""
        first, last = (expect(period, int) for period in fields["periods"])
        rhos, crowds, naming = zip(*fields["tiers"], strict=True)
        rules = [[_rule(*rule) for rule in rules] for rules in naming]
        rhos = tuple(Fraction(expect(rho, float)) for rho in rhos)
        each = Fraction(expect(fields["naming_delta"], float))
        sound = 0 <= last - first < 2**40 and all(0 < expect(n, int) < 2**63 for n in crowds)
        if not (
            sound and 0 < min(rhos) <= max(rhos) < 1e100 and 0 <= each * len(rhos) <= delta * 0.9
        ):
            raise ValueError("what was spent is out of range")
        limits = expect(fields["limits"], bool)
        return cls(first, last, Spending(epsilon, delta, rhos, each, rules, crowds, limits))

    @classmethod
    def inferred(
        cls, epsilon: float, delta: float, per: str, spans: Sequence[timedelta], naming: bool
    ) -> "Spent":
        """For summaries of release 0.1.0, which don't say. Its tiers had equal shares.

        `spans` are the whole stretch, and then each tier's. Delta leaves out the risk that many
        periods in one rollup get a key named.
        """
        ((count, unit),) = PERIOD.findall(per)
        period = int(count) * _SECONDS[unit]
        # Days and months may run a little over their usual lengths.
        slack = {"d": 7200, "w": 7200, "mo": 3 * 86_400}.get(unit, 0)
        periods, *crowds = (max(math.ceil((s.total_seconds() - slack) / period), 1) for s in spans)
        kept = Fraction(delta) / 2 * naming
        rho = Fraction(largest_rho(epsilon, delta - kept) if delta else epsilon) / len(crowds)
        tiers = [rho] * len(crowds), kept / len(crowds), [()] * len(crowds), crowds
        return cls(1, periods, Spending(epsilon, delta, *tiers))


def _rule(scale: Any, *counts: Any) -> NamingRule:
    if not all(0 < expect(number, float) < 2**100 for number in (scale, *counts)) or scale < 1e-30:
        raise ValueError("a rule for naming keys is out of range")
    return NamingRule(Noise("gaussian", scale), *counts)
