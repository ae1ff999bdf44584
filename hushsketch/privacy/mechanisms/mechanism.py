"""What is measured, as frozen data, and the one function that draws its noise."""

from dataclasses import dataclass, replace
from fractions import Fraction

from hushsketch.core.limit_statistics import SECOND
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.mechanisms import noise as samplers
from hushsketch.privacy.mechanisms.noise import Integers


@dataclass(frozen=True)
class Mechanism:
    """One statistic of one span, with the noise that keeps it within a slice of the budget."""

    statistic: str
    sensitivity: Sensitivity
    budget: Allowance
    least_scale: float = 0  # for a statistic that holds windows whose budgets were smaller

    @property
    def noise(self) -> Noise:
        noise = self.budget.noise(self.sensitivity)
        return replace(noise, scale=max(noise.scale, self.least_scale))

    def part(self, share: Fraction) -> "Mechanism":
        """On this share of its budget."""
        return replace(self, budget=replace(self.budget, amount=self.budget.amount * share))


@dataclass(frozen=True)
class Prepaid:
    """Noise that costs nothing more. Only `running_rows.py` has any, and says why beside each.

    It goes on zeros, or else once on further rows of the statistic that `paid_by` names.
    """

    noise: Noise
    paid_by: str | None = None


def mechanisms_of(sketch: Sketch, allowance: Allowance) -> dict[str, Mechanism]:
    """A sketch's allowance, divided among the statistics that it declares, by their shares.

    A statistic that is measured again, under a second limit, gives that a part of its own slice.
    """
    bounds = sketch.sensitivity()
    mechanisms = {
        name: Mechanism(name, bounds[name], budget)
        for name, budget in allowance.slices(bounds).items()
    }
    for part, limited in sketch.limited_parts().items():
        prefix, share = part and f"{part}/", limited.choice.second_share
        for name, bound in limited.second_sensitivity().items():
            first, again = mechanisms[prefix + name], prefix + SECOND + name
            mechanisms[again] = Mechanism(again, bound, first.part(share).budget)
            mechanisms[first.statistic] = first.part(1 - share)
    return mechanisms


class Meter:
    """Measures one sketch in one span, and holds it to its allowance."""

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self._left = allowance.amount
        self._paid: set[str | None] = set()
        self._extended: set[str | None] = set()

    def measure(self, mechanism: Mechanism | Prepaid, exact: Integers) -> Noisy:
        """All the noise of a release is drawn here."""
        if isinstance(mechanism, Mechanism):
            self._left -= mechanism.budget.amount
            if self._left < 0 or mechanism.statistic in self._paid:
                raise AssertionError(f"measuring {mechanism.statistic!r} would pass the budget")
            self._paid.add(mechanism.statistic)
        elif exact.any():
            if mechanism.paid_by not in self._paid - self._extended:
                raise AssertionError("nothing has paid for measuring these values")
            self._extended.add(mechanism.paid_by)
        noise = mechanism.noise
        return Noisy(
            exact + samplers.sample_noise(noise, exact.size).reshape(exact.shape), (noise,)
        )
