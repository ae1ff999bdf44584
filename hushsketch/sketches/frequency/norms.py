"""The named symmetric norms: their value on a profile, and how hard each is to sketch.

`modulus(n)` is the order of the largest ratio, over up to n coordinates, between a norm's maximum
and its median on the unit sphere.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushsketch.core.question import Question
from hushsketch.sketches.frequency.estimators.profile import Profile
from hushsketch.support.errors import QueryError

NORMS = "l1, l2, linf, lp:P, top:K, k-support:K"


@dataclass(frozen=True)
class Lp:
    p: float

    def __call__(self, profile: Profile) -> float:
        powers = (profile.magnitudes / (profile.largest or 1)) ** self.p
        return profile.largest * float(profile.counts @ powers) ** (1 / self.p)

    def modulus(self, keys: int) -> float:
        return keys ** max(0.5 - 1 / self.p, 0)


@dataclass(frozen=True)
class Top:
    k: int

    def __call__(self, profile: Profile) -> float:
        before = np.cumsum(profile.counts) - profile.counts
        return float(np.clip(self.k - before, 0, profile.counts) @ profile.magnitudes)

    def modulus(self, keys: int) -> float:
        return math.sqrt(max(keys / self.k, 1))


@dataclass(frozen=True)
class KSupport:
    """The L2 norm once the smaller entries are poured evenly into what is left of k places."""

    k: int

    def __call__(self, profile: Profile) -> float:
        magnitudes, counts = profile.magnitudes, profile.counts
        places = self.k - (np.cumsum(counts) - counts)
        rest = np.cumsum((magnitudes * counts)[::-1])[::-1]
        first = np.flatnonzero((magnitudes * places <= rest) | (counts >= places))
        if not len(first):
            return Lp(2)(profile)
        run = first[0]
        return math.sqrt(counts[:run] @ magnitudes[:run] ** 2 + rest[run] ** 2 / places[run])

    def modulus(self, keys: int) -> float:
        return 1.0  # it lies between L2 and L1, and is as easy as they are


def parse_norm(text: str) -> Lp | Top | KSupport:
    question = Question.split(text)
    kind, argument = question.verb, (question.argument or "").replace("_", "-")
    if kind.startswith("l") and kind != "lp" and question.argument is None:
        kind, argument = "lp", kind[1:]
    try:
        number = float(argument)
    except ValueError:
        number = math.nan
    if kind == "lp" and number >= 1:
        return Top(1) if number == math.inf else Lp(number)
    if kind in ("top", "k-support") and 1 <= number < 2**63 and number.is_integer():
        return Top(int(number)) if kind == "top" else KSupport(int(number))
    raise QueryError(
        f"{text!r} is not a norm; choose from {NORMS}, where P is at least 1 and K is a whole "
        "number from 1"
    )
