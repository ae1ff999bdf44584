"""Chooses the limits for totals by key, from noisy values alone. Any choice is private.

Noise grows with a limit, and what a limit takes is made up for by a reader, who can't know all of
where it belongs. So the first limit is low, and cuts as many units as can be made up for. The
second cuts only the few that noise would hide anyway, and shows the keys where heavy units differ.
Numbers of units are in deviations: of the noise on a count that had all of the part's budget.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hushsketch.core.draws import Floats
from hushsketch.core.limit_statistics import KEPT_SIZES, KEY_SIZES, LENGTHS, LOST_SIZES
from hushsketch.core.released import Noisy
from hushsketch.core.unit_lengths import UnitLengths
from hushsketch.privacy.bounding.keyed import Keying
from hushsketch.privacy.bounding.limits import LEAST_SHARE, Choice, Limit

# Of a part's budget. A small share of an epsilon buys far less than that share of a rho does, and
# what a part that finds keys spends here raises the threshold for naming them.
# Saved accounts were spent under these shares. To change one, migrate them as `inherited.py` does,
# or a unit could spend one account under the old shares and another under the new.
_SHARES = {LENGTHS: 0.03, KEPT_SIZES: 0.02, LOST_SIZES: 0.08, KEY_SIZES: 0.01}
_PURE_SHARES = _SHARES | {LENGTHS: 0.08, KEPT_SIZES: 0.04, LOST_SIZES: 0.08}
_SPREAD_SHARES = _SHARES | {KEPT_SIZES: 0.05, LOST_SIZES: 0.2}
_FINDING_SHARES = _SHARES | {LENGTHS: 0.015, KEPT_SIZES: 0.01, LOST_SIZES: 0.03}
_SPREAD_FINDING_SHARES = _FINDING_SHARES | {KEPT_SIZES: 0.02, LOST_SIZES: 0.15}

_CUT = 0.14  # the share of units that the first limit cuts
_CUT_IN_A_ROW = 5  # deviations; with few rows, noise is cheap and the first limit cuts no more
_CORRELATED = 2  # about how many times more noise one window has under `time.running`
_CUT_BY_SECOND = 3, 15  # deviations, with one row and with many
# Naming a key and taking a mean need many units, and not all of each.
_FILLED_TO_FIND, _FILLED_FOR_RATIOS = 0.98, 0.85
_PLENTY, _MUCH = 3000, 0.25  # deviations, and a loss
_WORTH_A_STEP = 0.04  # a loss that a higher first limit should save, if one step can
_SLIGHT = 0.015  # a loss that isn't worth a second measurement, unless noise is slighter
_LOOKOUT = 4  # times the first limit, for a second where little seems to be lost
_TRIFLING = 1e-3  # noise on a row, as a share of it, that may as well be doubled
_SHARP = 0.2  # a deviation at which one unit shows, and no limit is too high
_MANY_ROWS, _SOME_ROWS, _FEW_ROWS = 1000, 100, 16


def shares_of(limit: Limit, keying: Keying | None) -> dict[str, float]:
    """For the histograms of units. They follow from the job alone."""
    # Spread over many windows, units' masses are small, and the whole is the hardest part to tell.
    is_spread = limit.is_spread and limit.spanning not in ("units", "per_unit")
    if keying and keying.finds_rows:
        return _SPREAD_FINDING_SHARES if is_spread else _FINDING_SHARES
    if limit.pure:
        return _PURE_SHARES
    return _SPREAD_SHARES if is_spread else _SHARES


@dataclass(frozen=True)
class _Candidates:
    """What each candidate limit would do, by the noisy lengths."""

    values: Floats
    masses: Floats  # of the units that each is the first to hold whole, and then of the rest
    kept: Floats
    lost: Floats  # as a share of the whole

    @classmethod
    def of(cls, values: Floats, masses: Floats) -> "_Candidates":
        sizes = _mean_lengths(values, masses)
        kept = np.minimum(sizes, values[:, None]) @ masses
        return cls(values, masses, kept, 1 - kept / (sizes @ masses))

    @property
    def units(self) -> float:
        return self.masses.sum()

    def filled(self, share: float) -> int:
        """The highest that units fill this much of, on average. A lower one gains little."""
        fills = np.minimum(np.append(self.values, np.inf) / self.values[:, None], 1) @ self.masses
        return int((fills >= share * self.units - 1e-9).sum()) - 1

    def cutting(self, units: float, most_share: float = math.inf) -> int:
        """The one that cuts the nearest to this many units, by ratio."""
        above = self.units - self.masses.cumsum()[:-1]
        units = max(min(units, most_share * self.units), 1e-3)
        floor = units / 2  # cutting fewer than this is no worse
        misses = np.abs(np.log(np.maximum(above, floor) / units))
        return int(np.argmin(misses)) if above[-1] < 2 * units else len(above) - 1


def choose_for_keys(
    lengths: Noisy, limit: Limit, keying: Keying, deviation: float, lasts: bool
) -> Choice:
    values = np.array(limit.values)
    masses = UnitLengths(lengths, limit.values, values[0]).by_class()
    if masses.sum() <= 0:
        # Too few show, and a reader says so. A second that began later would restart the first.
        return _with_lookout(values, 0) if lasts else Choice()
    candidates, rows = _Candidates.of(values, masses), keying.rows or _MANY_ROWS

    few = deviation * np.clip(2.5 * rows**0.5, *_CUT_BY_SECOND)
    if keying.is_ratio:  # groups' means differ far less than their sizes do, so noise weighs more
        few = max(few, 2 * _CUT_IN_A_ROW * deviation * min(rows, _FEW_ROWS))
    second = candidates.cutting(few, _CUT)
    if not limit.auto:
        first = 0
    elif keying.finds_rows and (not lasts or deviation >= _SHARP):
        first = candidates.filled(_FILLED_TO_FIND)
        if lasts and limit.windows > 1:
            # No window tells what units fill to date, and a change of limit raises the threshold.
            # Heavy units' masses are spread over the windows, which a total adds up again.
            first, second = 0, candidates.cutting(few / limit.windows**0.5, _CUT)
    elif keying.is_ratio:
        first = candidates.filled(_FILLED_FOR_RATIOS)
    else:
        first = _first_for_totals(candidates, second, rows, deviation, limit.is_spread, lasts)
    first, lost = min(first, limit.firsts - 1), candidates.lost

    slight = min(0.15 * min(rows, _MANY_ROWS) * deviation / candidates.units, _SLIGHT)
    if second <= first + limit.auto or lost[first] - lost[second] < slight:
        return _with_lookout(values, first)
    # What the second takes raises the threshold for naming. But among many units, most rows clear
    # that with ease, and the largest owe their error to the low limit that `auto` finds them with.
    has_plenty = limit.auto and not lasts and candidates.units > _PLENTY * deviation
    if keying.finds_rows and not (has_plenty and lost[first] > _MUCH):
        return Choice(first, second, LEAST_SHARE)
    return Choice(first, second, Fraction(1, 2 if rows <= _FEW_ROWS else 4))


def _first_for_totals(
    candidates: _Candidates, second: int, rows: int, deviation: float, is_spread: bool, lasts: bool
) -> int:
    cut, lost = _CUT_IN_A_ROW * deviation * rows, candidates.lost
    # Noise weighs far more in each of many windows. Totals to date have less, and lose by a low
    # limit unless the second measurement can tell each row's.
    if is_spread and (not lasts or rows <= _SOME_ROWS):
        cut *= _CORRELATED if lasts else 1
        first = max(candidates.cutting(cut), candidates.filled(_FILLED_FOR_RATIOS))
    else:
        first = candidates.cutting(cut, _CUT)
    # Where lengths end abruptly, one more step saves nearly all that would be lost.
    if first < second and lost[first] > max(_WORTH_A_STEP, 4 * lost[first + 1]):
        first += 1
    # Under `time.running` a choice lasts into windows where units have less of the limit.
    noise = deviation * rows * candidates.values[first]
    is_cheap = deviation < _SHARP or noise < _TRIFLING * candidates.kept[first]
    return first + 2 * bool(is_cheap and lasts)


def _with_lookout(values: Floats, first: int) -> Choice:
    """A crowd of large units may hide in the lengths' noise, and this shows which keys it has."""
    lookout = min(int(values.searchsorted(_LOOKOUT * values[first])), len(values) - 1)
    return Choice(first, lookout if lookout > first else None, LEAST_SHARE)


def _mean_lengths(values: Floats, masses: Floats) -> Floats:
    """In each class. Where masses fall steeply, a class's units lie near its lower end."""
    logs = np.log(np.pad(masses, 1, "edge") + 1e-3 * masses.max())
    places = 0.5 + np.tanh((logs[2:] - logs[:-2]) / 10) / 2
    return (
        np.append(values[0], values) ** (1 - places) * np.append(values, 2 * values[-1]) ** places
    )
