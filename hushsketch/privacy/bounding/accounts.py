"""What units have spent of their bounds in one series of spans, and what they may spend now."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Keys
from hushsketch.core.limit_statistics import WHOLE
from hushsketch.core.tokens import Integers, sums_by
from hushsketch.privacy.bounding.pacing import Pace
from hushsketch.privacy.bounding.sampling import unit_dither
from hushsketch.privacy.bounding.unit_index import numbered_units
from hushsketch.privacy.bounding.unit_totals import UnitTotals


class Charge(IntEnum):
    """The tallies that are stored. Each account holds a sum of powers, as `pacing.py` says."""

    LIMIT = 0  # of a limit that the job sets
    MASS = 1
    KEYS = 2
    VISITS = 3
    FORFEITED = 4  # of every account, out of WHOLE; see `inherited.py`


class Accounts:
    """Of the units in `totals`. `added` is what this span takes.

    Attributes:
        masses: Each unit's weight in this span, out of WHOLE.
        earlier: What they spent before, in any number of parts. These hold no other units.
    """

    def __init__(self, totals: UnitTotals, earlier: Iterable[UnitTotals], pace: Pace) -> None:
        self.pace, self._dither = pace, unit_dither(totals)
        self.earlier = list(earlier)
        self._before = _tallies_of(totals.units, self.earlier)
        self._whole = np.maximum(pace.whole - self._before[:, Charge.FORFEITED], 0)
        self.added = np.zeros_like(self._before)
        self.masses = pace.steady(self._whole, *self._before.T[[Charge.MASS, Charge.VISITS]])
        self.added[:, Charge.MASS], self.added[:, Charge.VISITS] = self.masses**pace.power, 1

    def left_of_cap(self, cap: int) -> Integers:
        """`max_events` holds nothing back for later."""
        return cap - self._before[:, Charge.LIMIT]

    def limits(self, limit: int) -> Integers:
        used = self._before[:, Charge.LIMIT]
        return self.pace.affordable(self._part_of(limit), used, self.pace.power, self._dither)

    def limits_to_date(self, limit: int) -> Integers:
        """For the sum of what the period's spans have been given, this one included."""
        whole = self._part_of(limit)
        return whole if self.pace.later is None else self.pace.affordable(whole, 0, 2, self._dither)

    def portions_to_date(self, is_eager: bool) -> tuple[Integers, Integers]:
        """Likewise out of WHOLE, after a portion for this span alone."""
        return self.pace.to_date(self._whole, self._before[:, Charge.VISITS], is_eager)

    def charge_limits(self, taken: Integers) -> None:
        self.added[:, Charge.LIMIT] = taken**self.pace.power

    def key_quotas(self, keys: int) -> Integers:
        used, pace = self._before[:, Charge.KEYS], self.pace
        return pace.affordable(self.keys_in_a_span(keys), used, pace.key_power, self._dither)

    def charge_keys(self, taken: Integers) -> None:
        self.added[:, Charge.KEYS] = taken**self.pace.key_power

    def keys_in_a_span(self, keys: int) -> Integers:
        """Of these, for a use that every span may make afresh."""
        return self._part_of(keys) * (self._before[:, Charge.VISITS] < self.pace.most_visits)

    def _part_of(self, bound: int) -> Integers:
        return bound * self._whole // WHOLE


def spent_of(units: NDArray[np.uint64], tallies: Integers) -> UnitTotals:
    """With no pairs."""
    none = np.zeros(0, np.int64)
    return UnitTotals(
        units, tallies, np.zeros(len(units), np.int64), none, none[:, None], Keys.of([])
    )


def _tallies_of(units: NDArray[np.uint64], earlier: list[UnitTotals]) -> Integers:
    """The sum of what these distinct units spent, in their order."""
    if not earlier:
        return np.zeros((len(units), len(Charge)), np.int64, "F")
    owners, distinct = numbered_units([units, *(part.units for part in earlier)])
    assert len(distinct) == len(units)
    return sums_by(owners[len(units) :], np.concatenate([p.tallies for p in earlier]), len(units))
