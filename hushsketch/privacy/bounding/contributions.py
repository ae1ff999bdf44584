"""What units add to one window under a bound, given what their period's earlier windows took.

A unit's share is a function of its own events in the period and of nothing else. So removing the
unit removes its share from each window, and changes no other. Over all the period's windows:

- a sketch without keys gets at most `limit` of its events, a fair sample within each window;
- a sketch or measure that has no limit gets at most `max_events` of them, in the same way;
- a keyed sketch gets totals within the length that `scaling.py` states, at most `sampled_keys`
  keys marked as sampled (under `only_sampled`, no other gets anything), and naming weights for at
  most NAMED_KEYS keys. Those weights' Euclidean lengths in the windows add up to at most
  NAME_WEIGHT;
- each layer of each sum that tells what was kept gets at most its width.

This needs all of a unit's records to meet one `Limiter`, whose state is saved with the sketches
that it fed, and no two runs to publish parts of one period, which the ledger sees to.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.bounding_loss import CROWDED, KEPT, LOST, NEGATIVE
from hushsketch.core.columns import Column
from hushsketch.core.compiled import kernel
from hushsketch.core.event_tokens import EventTokens
from hushsketch.core.events import Events, Keys
from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.core.tokens import Integers
from hushsketch.privacy.bounding.keyed import (
    KEPT_SHARE,
    NAME_WEIGHT,
    NAMED_KEYS,
    Entries,
    KeyedSketch,
)
from hushsketch.privacy.bounding.limits import Limit
from hushsketch.privacy.bounding.sampling import Lottery, event_lottery, thinned
from hushsketch.privacy.bounding.scaling import MOST_KEYS, MOST_STEPS, Scaler, widest
from hushsketch.privacy.bounding.unit_totals import UnitTotals

CAPPED = "(max_events)"  # as a part of a sketch: all of it that has no limit

_COLUMNS = ("amount", "sampled", "sampled_amount", "unsampled", "naming")  # see KeyedSketch
_LOST_EDGES = (2, 8, 32, 128)  # in limits
_UNIT_BYTES = 1 << 18  # of distinct events, which a unit's sample is drawn from


class _Spent(IntEnum):
    """The tallies of what a unit's windows have taken. Its pairs hold the magnitudes."""

    KEPT = 0
    NEGATIVE = 1
    LOST = 2
    SAMPLED_KEYS = 3
    NAMED_KEYS = 4
    NAME_WEIGHT = 5
    UNSAMPLED_KEYS = 6


_TALLIES = {
    KEPT: _Spent.KEPT,
    NEGATIVE: _Spent.NEGATIVE,
    LOST: _Spent.LOST,
    CROWDED: _Spent.UNSAMPLED_KEYS,
}


@dataclass(frozen=True)
class Contributions:
    """Of many units to one window.

    Attributes:
        layers: For each candidate limit, what it admits beyond the one before. None is nothing.
        sums: For each candidate, the layers of every sum in `Bounder.widths`.
        sizes: How many units each candidate is the first to hold whole; last, the rest.
        spent: What to remember for the period's later windows, under the last candidate.
    """

    layers: list[Events | None]
    sums: Integers
    sizes: Integers
    spent: UnitTotals

    @property
    def kept_and_lost(self) -> tuple[float, float]:
        """Exactly, under the last candidate."""
        sums = self.spent.tallies.sum(axis=0, dtype=float)
        return sums[_Spent.KEPT] + sums[_Spent.NEGATIVE], sums[_Spent.LOST]


class Bounder(ABC):
    """Holds no state. `steps` are the candidate limits, in the sketch's own counts."""

    kept_share = KEPT_SHARE  # of the budget, for telling what the limit kept

    def __init__(self, limit: Limit, steps: Iterable[int], keys_kept: int) -> None:
        self.limit, self.steps, self._keys_kept = limit, tuple(steps), keys_kept

    @abstractmethod
    def sensitivity(self, sketch: Sketch, steps: int) -> dict[str, Sensitivity]:
        """The most that a unit moves the sketch in a period, under this candidate."""

    @abstractmethod
    def entries(self, events: Events) -> Entries:
        """What each event adds to its unit's totals."""

    @abstractmethod
    def bound(self, totals: UnitTotals, earlier: Iterable[UnitTotals], last: bool) -> Contributions:
        """`earlier` is the `spent` of the period's earlier windows. `last` is that none follow."""

    @abstractmethod
    def _edges(self, steps: int) -> dict[str, list[int]]:
        """Where the layers of the kept sums end."""

    def summed(self, parts: list[UnitTotals]) -> UnitTotals:
        return thinned(UnitTotals.summed(parts), self._keys_kept)

    def widths(self, steps: int) -> dict[str, int]:
        return {name: high - low for name, (_, low, high) in self._layers(steps).items()}

    def _layers(self, steps: int) -> dict[str, tuple[_Spent, int, int]]:
        sums = self._edges(steps) | {LOST: [steps * edge for edge in _LOST_EDGES]}
        return {
            f"{name}/{place}": (_TALLIES[name], [0, *edges][place], edge)
            for name, edges in sums.items()
            for place, edge in enumerate(edges)
        }

    def _sums(self, steps: int, before: Integers, added: Integers) -> list[int]:
        """Tallies only grow, so a layer's parts in all the windows add up to at most its width."""
        return [
            _gain(before[:, tally], added[:, tally], low, high)
            for tally, low, high in self._layers(steps).values()
        ]

    def _sizes(self, sizes: NDArray[np.float64] | Integers) -> Integers:
        return np.bincount(np.searchsorted(self.steps, sizes), minlength=len(self.steps) + 1)


class EventBounder(Bounder):
    """Samples whole events. Its totals count each distinct event."""

    def __init__(self, limit: Limit, columns: Mapping[str, Column]) -> None:
        self._tokens = EventTokens(columns)
        # The sample is exactly fair unless a unit has more distinct events, and repeats some.
        distinct = max(4 * int(limit.values[-1]), min(_UNIT_BYTES // self._tokens.size, MOST_KEYS))
        super().__init__(limit, map(int, limit.values), distinct)

    def sensitivity(self, sketch: Sketch, steps: int) -> dict[str, Sensitivity]:
        """The worst case is all of its events in one window."""
        return {name: each.times(steps) for name, each in sketch.sensitivity().items()}

    def entries(self, events: Events) -> Entries:
        return Entries(self._tokens.of(events), np.ones(len(events), np.int64))

    def bound(self, totals: UnitTotals, earlier: Iterable[UnitTotals], last: bool) -> Contributions:
        offered = totals.tallies[:, 0]
        totals, counts, _, _ = _with_earlier_spending(totals, earlier)
        before = totals.tallies
        pairs, lottery = event_lottery(totals, counts, self.steps[-1])
        owners, taken = totals.owners[pairs], np.zeros(len(pairs), bool)
        layers: list[Events | None] = []
        sums, added = [], np.zeros_like(before)
        for steps in self.steps:
            chosen = lottery.at_most(steps - before[:, _Spent.KEPT])
            new, taken = chosen & ~taken, chosen
            tokens, units = totals.keys[totals.key_numbers[pairs[new]]], totals.units[owners[new]]
            layers.append(self._tokens.events(tokens, units) if new.any() else None)
            added[:, _Spent.KEPT] = np.bincount(owners[chosen], minlength=len(before))
            added[:, _Spent.LOST] = offered - added[:, _Spent.KEPT]
            sums.append(self._sums(steps, before, added))
        spent = _spent(totals, added, np.zeros(len(totals.amounts), np.int64), last)
        return Contributions(layers, np.array(sums), self._sizes(offered), spent)

    def _edges(self, steps: int) -> dict[str, list[int]]:
        return {KEPT: [steps]}


class KeyedBounder(Bounder):
    def __init__(self, limit: Limit, sketch: KeyedSketch) -> None:
        self._sketch, self._keying = sketch, sketch.keying
        steps = [int(value / sketch.keying.step) for value in limit.values]
        if not 0 < steps[0] <= steps[-1] <= MOST_STEPS:
            raise ValueError("`limit` is out of the range that this sketch can count in")
        super().__init__(limit, steps, MOST_KEYS + 1)
        self.kept_share = sketch.keying.kept_share

    def sensitivity(self, sketch: Sketch, steps: int) -> dict[str, Sensitivity]:
        return self._sketch.unit_sensitivity(steps, widest(steps, self.limit.pure))

    def entries(self, events: Events) -> Entries:
        return self._sketch.entries(events)

    def summed(self, parts: list[UnitTotals]) -> UnitTotals:
        return super().summed(list(map(_by_sign, parts)) if self._keying.signed else parts)

    def bound(self, totals: UnitTotals, earlier: Iterable[UnitTotals], last: bool) -> Contributions:
        if self._keying.signed:
            totals = replace(totals, amounts=totals.amounts[:, :1] - totals.amounts[:, 1:])
        ratio, offered = self._keying.entry_step / self._keying.step, totals.tallies[:, 0]
        if self._keying.once:
            totals = replace(totals, amounts=np.ones_like(totals.amounts))
        crowded = totals.lengths > MOST_KEYS
        if crowded.any():
            totals = totals.with_pairs(Lottery.of_keys(totals).at_most(MOST_KEYS))
        # Amounts that cancel within a key aren't lost, but of a crowded unit there's no telling.
        offered = np.where(
            crowded & (not self._keying.once), offered, totals.by_unit(np.abs(totals.amounts[:, 0]))
        )
        offered = np.minimum(offered * ratio, 2.0**40).astype(np.int64)
        totals, amounts, present, spent = _with_earlier_spending(totals, earlier)
        before = totals.tallies
        lottery, added = Lottery.of_keys(totals, present), np.zeros_like(before)
        sampled = lottery.at_most(self._keying.sampled_keys - before[:, _Spent.SAMPLED_KEYS])
        added[:, _Spent.SAMPLED_KEYS] = totals.by_unit(sampled)
        added[:, _Spent.UNSAMPLED_KEYS] = totals.by_unit(present & ~sampled)
        amounts = amounts * sampled if self._keying.only_sampled else amounts
        cells = self._sketch.cells(totals.keys)
        scaler = Scaler(totals, amounts, ratio, spent, cells, self.limit.pure)
        layers: list[Events | None] = []
        sums, given = [], np.zeros_like(amounts)
        for steps in self.steps:
            scaled = np.sign(amounts) * (magnitudes := scaler.magnitudes(steps))
            more, given = scaled - given, scaled
            naming = np.zeros_like(amounts)
            if self._keying.naming and not layers:
                used = 1.0 if last else np.minimum(scaler.lengths(magnitudes) / steps, 1)
                naming = _naming(totals, lottery, used, before, added)
            if not layers:
                layers.append(_by_key(totals, more, sampled, naming))
            elif more.any():
                layers.append(_by_key(totals, more, sampled & (more != 0), naming))
            else:
                layers.append(None)
            whole, net = totals.by_unit(magnitudes), totals.by_unit(scaled)
            added[:, _Spent.KEPT], added[:, _Spent.NEGATIVE] = (
                (whole + net) // 2,
                (whole - net) // 2,
            )
            added[:, _Spent.LOST] = np.maximum(offered - whole, 0)
            sums.append(self._sums(steps, before, added))
        sizes = self._sizes(scaler.lengths())
        return Contributions(layers, np.array(sums), sizes, _spent(totals, added, magnitudes, last))

    def _edges(self, steps: int) -> dict[str, list[int]]:
        most = widest(steps, self.limit.pure)
        edges = [edge for edge in (2 * steps, 8 * steps) if edge < most] + [most]
        sums = {KEPT: edges, NEGATIVE: edges} if self._keying.signed else {KEPT: edges}
        has_sample = self._keying.sampled_keys and not self._keying.only_sampled
        return sums | ({CROWDED: [1]} if has_sample else {})


def events_spent(units: NDArray[np.uint64], counts: Integers) -> UnitTotals:
    """The `spent` of units that were given these numbers of events."""
    tallies, none = np.zeros((len(units), len(_Spent)), np.int64), np.zeros(0, np.int64)
    tallies[:, _Spent.KEPT] = counts
    return UnitTotals(units, tallies, np.zeros_like(counts), none, none[:, None], Keys.of([]))


def _by_sign(totals: UnitTotals) -> UnitTotals:
    """With gains and losses in a column each. Sums of one sign saturate alike in any order."""
    if totals.amounts.shape[1] == 2:
        return totals
    return replace(totals, amounts=np.maximum(totals.amounts * [1, -1], 0))


def _with_earlier_spending(
    totals: UnitTotals, earlier: Iterable[UnitTotals]
) -> tuple[UnitTotals, Integers, NDArray[np.bool_], Integers]:
    """The same units, with their `_Spent` tallies and their pairs of earlier windows too.

    Then by pair: its amount, whether it is this window's, and what earlier windows were given.
    """
    now = replace(totals, tallies=np.zeros((len(totals.units), len(_Spent)), np.int64, "F"))
    amounts, parts = totals.amounts[:, 0], [part.among(totals.units) for part in earlier]
    if not parts:
        return now, amounts, np.ones(len(amounts), bool), np.zeros(len(amounts), np.int64)
    now = replace(now, amounts=amounts[:, None] * [1, 0, 0] + [0, 1, 0])
    parts = [replace(part, amounts=part.amounts * [0, 0, 1]) for part in parts]
    both = UnitTotals.summed([now, *parts])
    amounts, present, spent = np.ascontiguousarray(both.amounts.T)
    return both, amounts, present > 0, spent


def _spent(totals: UnitTotals, added: Integers, magnitudes: Integers, last: bool) -> UnitTotals:
    spent = replace(totals, tallies=added, amounts=magnitudes[:, None])
    return spent if last else spent.with_pairs(magnitudes > 0)  # only to store less


def _naming(
    totals: UnitTotals,
    lottery: Lottery,
    used: NDArray[np.float64] | float,
    before: Integers,
    added: Integers,
) -> Integers:
    """Equal weights for a unit's keys. It spends them as fast as it spends its limit."""
    chosen = lottery.at_most(NAMED_KEYS - before[:, _Spent.NAMED_KEYS])
    length = np.maximum(np.int64(used * NAME_WEIGHT) - before[:, _Spent.NAME_WEIGHT], 0)
    keys = totals.by_unit(chosen)
    added[:, _Spent.NAMED_KEYS], added[:, _Spent.NAME_WEIGHT] = keys * (length > 0), length
    # One less than the floor, in case the quotient was rounded up to a whole number.
    weights = np.maximum((length / np.sqrt(np.maximum(keys, 1))).astype(np.int64) - 1, 0)
    return weights[totals.owners] * chosen


def _by_key(
    totals: UnitTotals, amounts: Integers, sampled: NDArray[np.bool_], naming: Integers
) -> Events:
    sums = np.zeros((len(_COLUMNS), len(totals.keys)), np.int64)
    _add_by_key(totals.key_numbers, amounts, sampled, naming, sums)
    return Events({"key": totals.keys, **dict(zip(_COLUMNS, sums, strict=True))})


def _gain(before: Integers, added: Integers, low: int, high: int) -> int:
    """What all the units add to the layer between two edges."""
    if not before.any():  # as in a period's first window
        is_reached = added.max(initial=0) > low
        return int(added.clip(low, high).sum()) - low * len(added) if is_reached else 0
    return int(((before + added).clip(low, high) - before.clip(low, high)).sum())


@kernel
def _add_by_key(
    keys: Integers, amounts: Integers, sampled: NDArray[np.bool_], naming: Integers, sums: Integers
) -> None:
    """A unit adds less than 2^27 to each, so none overflows."""
    for pair in range(len(keys)):
        key, amount = np.uintp(keys[pair]), amounts[pair]
        sums[0, key] += amount
        sums[1, key] += sampled[pair]
        sums[2, key] += amount * sampled[pair]
        sums[3, key] += abs(amount) * (not sampled[pair])
        sums[4, key] += naming[pair]
