"""How a unit's bounds last through a budget period.

A unit has accounts of its own in each series of spans that don't overlap: the windows, each rollup,
and each of the N sets into which sliding spans of N windows fall. A series has its own part of the
budget. If a unit moves the i-th span's statistic by a part p_i of its sensitivity, that costs p_i^2
of the statistic's rho, or p_i of its epsilon, whatever noise that span's release goes on to choose.
So an account holds the sum of the p_i to that power at or under 1. Correlated noise isn't paid for
span by span, and takes the first power too. (With squares, the L1 moves of a series may add up to
more than a sensitivity's `l1`, which only Laplace noise uses.)

Privacy rests only on that sum. The rest is how to divide it before the later spans are known. Each
of them keeps a reserve, so that none is starved, and a unit that is seldom active gets more.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.tokens import Integers

# What each later span is sure of, as a part of an equal share.
_RESERVE, _STEADY_RESERVE = 1 / 2, 4 / 5
_FIRST_VISIT = 0.3  # as a part of a visit, in judging how often a unit comes: many never return


@dataclass(frozen=True)
class Pace:
    """Where a span stands among those of its series that meet one budget period.

    Attributes:
        earlier: How many came before it.
        later: How many follow, or None if they never end.
        most_visits: A unit gives keys to at most this many, which naming's delta is spread over.
        power: For a unit's lengths and masses.
        key_power: For its numbers of sampled keys.
        is_running: Whether the spans' noise is correlated.
        whole: What units have of their accounts at the start, out of WHOLE.
    """

    earlier: int = 0
    later: int | None = 0
    most_visits: int = 1
    power: int = 1
    key_power: int = 1
    is_running: bool = False
    whole: int = WHOLE

    def affordable(
        self, totals: Integers, used: Integers | int, power: int, dither: NDArray[np.float64]
    ) -> Integers:
        """The most that each unit may take now, where it will be charged for what it does take.

        `dither` rounds the reserve, so that units with one event to give don't all pick one span.
        """
        left = totals**power - used
        if self.later is None:
            return _root(left - left // 2, power)
        reserve = totals**power * (_RESERVE * self._later_share) + dither * (self.later > 0)
        return _root(self._beyond(reserve, left), power)

    def steady(self, totals: Integers, used: Integers, visits: Integers) -> Integers:
        """What each unit is given and charged, whatever its size.

        It divides what is left among the spans that the unit can be expected to visit.
        """
        left = totals**self.power - used
        if self.later is None:
            return _root(left // (2 * visits + 4), self.power)
        expected = self._visits_left(visits)
        reserve = totals**self.power * (_STEADY_RESERVE * self._later_share)
        return _root(
            np.minimum(left / expected, self._beyond(reserve, left)).astype(np.int64), self.power
        )

    def to_date(
        self, totals: Integers, visits: Integers, is_eager: bool
    ) -> tuple[Integers, Integers]:
        """Under `auto`: a length for this span alone, and one for the sum of all the spans so far.

        The first would use up the whole, if the unit had other keys at each visit. Naming
        keys `is_eager`: it needs the units that seldom come, so it holds back as a set limit does.
        """
        if self.later is None:
            return totals // (2 + visits), totals
        alone = totals / np.sqrt(visits + self._visits_left(visits))
        later = self._later_share
        so_far = totals * (
            (1 - _RESERVE * later) ** 0.5 if is_eager else 1 - _STEADY_RESERVE * later
        )
        return alone.astype(np.int64), so_far.astype(np.int64)

    def _visits_left(self, visits: Integers) -> NDArray[np.float64]:
        """Expected, with this one."""
        assert self.later is not None
        return 1 + self.later * np.minimum((visits + _FIRST_VISIT) / (self.earlier + 1), 1)

    def _beyond(self, reserve: NDArray[np.float64], left: Integers) -> Integers:
        """Once `time.end` has moved, too little may be left for the reserves. Then all share it."""
        assert self.later is not None
        return np.maximum(left - reserve.astype(np.int64), left // (self.later + 1))

    @property
    def _later_share(self) -> float:
        assert self.later is not None
        return self.later / (self.earlier + 1 + self.later)


def _root(room: Integers, power: int) -> Integers:
    """Rounded down. A room is under 2^44, where a float's square root can't cross an integer."""
    room = np.maximum(room, 0)
    return room if power == 1 else np.sqrt(room).astype(np.int64)
