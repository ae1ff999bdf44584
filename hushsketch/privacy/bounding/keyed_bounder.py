"""What units add to a sketch of totals by key. With its portion p and its mass m, a unit gives:

- totals within p times the limit, in the length that `scaling.py` states. Under `time.running`
  that length is of the sum of all the period's windows so far. With `auto`, whose limits differ
  from window to window, the sum is of what each key is allowed as a part of any limit;
- keys marked as sampled, from an account of `sampled_keys`. Under `only_sampled`, no other key gets
  anything;
- naming weights of Euclidean length at most NAME_WEIGHT m / WHOLE, for at most NAMED_KEYS keys.

A span may meet several budget periods, and a count of units or of distinct values should count
each once. So it takes, for each key, the largest of what a person's periods would each give.
Removing one period changes that by no more than what the period would give.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events
from hushsketch.core.limit_statistics import KEPT_SIZES, KEY_SIZES, LOST_SIZES, WHOLE
from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.accounts import Accounts
from hushsketch.privacy.bounding.contributions import Bounder, Contributions
from hushsketch.privacy.bounding.keyed import (
    MISSED_STEPS,
    NAME_WEIGHT,
    NAMED_KEYS,
    Entries,
    KeyedSketch,
    Keying,
)
from hushsketch.privacy.bounding.layering import Layering
from hushsketch.privacy.bounding.limits import Limit
from hushsketch.privacy.bounding.sampling import Lottery
from hushsketch.privacy.bounding.scaling import MOST_KEYS, MOST_STEPS, Scaler, widest
from hushsketch.privacy.bounding.sizes import Floats, histogram
from hushsketch.privacy.bounding.unit_totals import UnitTotals


class KeyedBounder(Bounder):
    keying: Keying

    def __init__(self, limit: Limit, sketch: KeyedSketch) -> None:
        self.sketch, self.keying = sketch, (keying := sketch.keying)
        steps = [int(value / keying.step) for value in limit.values]
        if not 0 < steps[0] <= steps[limit.firsts - 1] <= MOST_STEPS:
            raise ValueError("`limit` is out of the range that this sketch can count in")
        super().__init__(limit, steps, MOST_KEYS + 1)
        self.histograms = dict.fromkeys(
            [KEPT_SIZES, LOST_SIZES] * limit.corrects, 1 + keying.signed
        )
        if keying.sampled_keys and not keying.only_sampled:
            self.histograms[KEY_SIZES] = 2

    def sensitivity(self, sketch: Sketch, steps: int) -> dict[str, Sensitivity]:
        return self.sketch.unit_sensitivity(steps, widest(steps, self.limit.pure))

    def entries(self, events: Events) -> Entries:
        return self.sketch.entries(events)

    def summed(self, parts: list[UnitTotals]) -> UnitTotals:
        parts = [part.in_finer_steps(self.keying.finer_bits) for part in parts]
        is_signed = self.keying.signed or self.keying.per_unit
        return super().summed([part.by_sign() for part in parts] if is_signed else parts)

    def bound(
        self, totals: UnitTotals, accounts: Accounts, counted: list[UnitTotals] | None = None
    ) -> Contributions:
        keying, (totals, offered) = self.keying, self._netted(totals)
        made = self._nothing(totals, accounts)
        pace, auto = accounts.pace, self.limit.auto
        is_to_date = pace.is_running and (pace.earlier, pace.later) != (0, 0)
        lottery = Lottery.of_keys(totals)
        sampled = lottery.at_most(accounts.key_quotas(keying.sampled_keys))
        accounts.charge_keys(keys := totals.by_unit(sampled))
        once = {"naming": _naming(totals, lottery, accounts)} if keying.naming else {}
        if KEY_SIZES in made.sizes:
            missed = totals.lengths - keys
            made.sizes[KEY_SIZES][:] = histogram(np.stack([keys, missed], axis=1), accounts.masses)
            once["missed"] = (missed * MISSED_STEPS // np.maximum(keys, 1))[totals.owners] * sampled
        amounts = totals.amounts[:, 0] * sampled if keying.only_sampled else totals.amounts[:, 0]
        both, own, now, spent = _beside(totals, amounts, accounts.earlier if is_to_date else [])
        ratio, cells = keying.entry_step / keying.step, self.sketch.cells(both.keys)
        scaler = Scaler(both, now, ratio, spent * (not auto), cells, self.limit.pure)
        allowed = None
        if is_to_date and auto:
            portions, allowed = _allowed(both, scaler, spent, cells, accounts, keying.finds_rows)
            whole, allowed = WHOLE, allowed[own]
        elif is_to_date:
            portions, whole = accounts.limits_to_date(self.steps[0]), self.steps[0]
        else:
            portions, whole = self._portions(accounts, scaler.needs())
        layering = Layering(totals, amounts, scaler.wanted[own], sampled, counted, len(self.steps))
        sizes = _Sizes(made, offered, both.lengths, accounts.masses)
        units = np.arange(len(portions))  # those still cut
        for place, steps in enumerate(self.steps):
            if place and not len(units) and counted is None:
                made.layers += [None] * (len(self.steps) - place)
                break
            factors = scaler.factors(steps * portions[units] // whole, units)
            ceilings = None if allowed is None else allowed * steps // WHOLE
            made.layers.append(layering.next(units, factors, ceilings, {} if place else once))
            is_whole = factors == 1
            made.lengths[place] = accounts.masses[units[is_whole]].sum()
            if place < self.limit.firsts:
                sizes.note(place, units, layering.kept, is_whole)
            units = units[~is_whole]
        made.lengths[-1], made.counted = accounts.masses[units].sum(), layering.counted()
        if is_to_date:
            given = layering.magnitudes if allowed is None else allowed
            made.spent = replace(totals, tallies=accounts.added, amounts=given[:, None])
            made.spent = made.spent.with_pairs(given > 0)
        return made

    def _netted(self, totals: UnitTotals) -> tuple[UnitTotals, Floats]:
        """With one amount for each pair. Then each unit's gains, and any losses, in steps."""
        keying = self.keying
        if keying.signed:
            totals = replace(totals, amounts=totals.amounts[:, :1] - totals.amounts[:, 1:])
        is_crowded, signs = totals.lengths > MOST_KEYS, [1, -1][: 1 + keying.signed]
        held = totals.by_unit(np.abs(totals.amounts[:, 0]))[is_crowded] if is_crowded.any() else 1
        if keying.once:
            totals = replace(totals, amounts=np.ones_like(totals.amounts))
        offered = totals.by_unit(np.maximum(totals.amounts * signs, 0)).astype(float)
        if is_crowded.any():  # their other keys are forgotten, but for the sum of magnitudes
            totals = totals.with_pairs(Lottery.of_keys(totals).at_most(MOST_KEYS))
            offered[is_crowded] *= (totals.tallies[is_crowded, 0] / np.maximum(held, 1))[:, None]
        return totals, offered * (keying.entry_step / keying.step)


class _Sizes:
    """Fills the histograms of what was kept and lost, without going over settled units again."""

    def __init__(
        self, made: Contributions, offered: Floats, keys: Integers, masses: Integers
    ) -> None:
        self._made, self._offered, self._keys, self._masses = made, offered, keys, masses
        self._settled = np.zeros(2)

    def note(
        self, place: int, units: Integers, kept: Integers, is_whole: NDArray[np.bool_]
    ) -> None:
        """A unit that is whole is the same under every later candidate."""
        offered, masses = self._offered.take(units, axis=0), self._masses[units]
        kept = kept.take(units, axis=0)[:, : offered.shape[1]].astype(float)
        lost, wholes = np.maximum(offered - kept, 0), np.flatnonzero(is_whole)
        is_rounding = sum(lost.take(wholes, axis=0).T) <= self._keys[units[wholes]]
        lost[wholes[is_rounding]] = 0
        for name, amounts in (KEPT_SIZES, kept), (LOST_SIZES, lost):
            if (rows := self._made.sizes.get(name)) is not None:
                rows[place] += histogram(amounts, masses)
                rows[place + 1 :] += histogram(amounts.take(wholes, axis=0), masses[wholes])
        all_kept, all_lost = self._settled + np.array([kept.sum(), lost.sum()])
        self._made.kept_and_lost = all_kept, all_lost
        self._settled += [each.take(wholes, axis=0).sum() for each in (kept, lost)]


def _beside(
    totals: UnitTotals, amounts: Integers, earlier: list[UnitTotals]
) -> tuple[UnitTotals, Integers | slice, Integers, Integers]:
    """The same units with their pairs of earlier windows too, and where this window's pairs lie.

    Then by pair: its amount in this window, and what earlier windows were given.
    """
    if not (earlier := [each for each in earlier if len(each.amounts)]):
        return totals, slice(None), amounts, np.zeros(len(amounts), np.int64)
    parts = [_in_columns(totals, amounts, 0)]
    both = UnitTotals.summed(parts + [_in_columns(e, 0, e.amounts[:, 0]) for e in earlier])
    more = both.lengths - totals.lengths  # they follow the unit's pairs of this window
    own = np.arange(len(amounts)) + (np.cumsum(more) - more)[totals.owners]
    now, spent = np.ascontiguousarray(both.amounts.T)
    assert np.array_equal(now[own], amounts)
    return both, own, now, spent


def _in_columns(totals: UnitTotals, *columns: Integers | int) -> UnitTotals:
    """With these in place of its amounts, and with no tallies."""
    amounts = np.stack(np.broadcast_arrays(*columns), axis=1)
    return replace(totals, tallies=totals.tallies[:, :0], amounts=amounts)


def _allowed(
    totals: UnitTotals,
    scaler: Scaler,
    spent: Integers,
    cells: Integers,
    accounts: Accounts,
    is_eager: bool,
) -> tuple[Integers, Integers]:
    """Each unit's portion and each pair's, out of WHOLE, in proportion to what the unit wants."""
    alone, so_far = accounts.portions_to_date(is_eager)
    stretch = alone / np.maximum(scaler.needs(), 1)
    asked = np.ceil(scaler.wanted * stretch[totals.owners]).astype(np.int64)
    to_date = Scaler(totals, asked, 1, spent, cells, pure=False)
    factors = to_date.factors(so_far, np.arange(len(so_far)))
    allowed = (to_date.wanted * factors[totals.owners]).astype(np.int64)
    # A little less, so that rounding `allowed` down seldom cuts a unit that this holds whole.
    return (0.99 * alone * factors).astype(np.int64), allowed


def _naming(totals: UnitTotals, lottery: Lottery, accounts: Accounts) -> Integers:
    """By pair. A unit's keys get equal weights."""
    chosen = lottery.at_most(accounts.keys_in_a_span(NAMED_KEYS))
    length, keys = NAME_WEIGHT * accounts.masses // WHOLE, totals.by_unit(chosen)
    # One less than the floor, in case the quotient was rounded up to a whole number.
    weights = np.maximum((length / np.sqrt(np.maximum(keys, 1))).astype(np.int64) - 1, 0)
    return weights[totals.owners] * chosen
