"""Holds units' totals until their spans close, and what they spent until their period ends."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.schedule import Schedule
from hushsketch.core.limit_statistics import NEWCOMERS, WHOLE
from hushsketch.ingest.batch import Parsed
from hushsketch.privacy.bounding.accounts import Accounts
from hushsketch.privacy.bounding.contributions import CAPPED, Bounder, Contributions
from hushsketch.privacy.bounding.inherited import events_spent, inherited_spending
from hushsketch.privacy.bounding.pacing import Pace
from hushsketch.privacy.bounding.per_unit import cells_of_a_span, changes_to_date
from hushsketch.privacy.bounding.series import even_pace, pace_of, series_of
from hushsketch.privacy.bounding.spending_log import SpendingLog
from hushsketch.privacy.bounding.unit_totals import UnitTotals, contributors
from hushsketch.support.delta_log import DeltaLog
from hushsketch.support.grouping import groups
from hushsketch.support.instants import BEGINNING
from hushsketch.support.packing import Container
from hushsketch.support.store import Store

_INDEX = Container(b"HSLI", 3, "index of units' totals")
_INHERITED = "inherited"  # in place of a series: spending that counts in all of them
_SEEN = "seen in span"  # likewise: what earlier windows of a running span had, by unit and key
_WAITING_BYTES = 16 << 20
_WAITING_PIECES = 2000
_SPENDING_BYTES = 64 << 20  # in a shard's memory. What doesn't fit is read again for each span.

Spender = tuple[int, str, str, str]  # a period, a sketch, a part and a series


class Cell(NamedTuple):
    """The events of one part of a sketch that share a span and a budget period."""

    window: int  # the span's number in its tier
    period: int
    sketch: str
    part: str
    tier: int = 0


class Limiter:
    """All of a unit's records must reach the same limiter. Its keys in the store start `prefix`.

    A window's totals join each of its rollups' when it closes, and stay while a sliding span needs
    them. `changing` names the sketches that have `changes`.

    Attributes:
        summed_before: Windows before this time were bounded by version 0.1.0.
    """

    def __init__(
        self,
        schedule: Schedule,
        bounders: Mapping[tuple[str, str], Bounder],
        store: Store,
        prefix: str,
        changing: Collection[str] = (),
    ) -> None:
        self._schedule, self._bounders, self._changing = schedule, bounders, changing
        self._store, self._prefix = store, prefix
        saved = store.get(prefix)
        index = _INDEX.header(saved) if saved else {}
        self._horizon: int = index.get("horizon", BEGINNING)
        self.summed_before: int = index.get("summed_before", self._horizon)
        self._spans: dict[tuple[int, int], set[Cell]] = {}  # by tier and number
        for cell in (Cell(*cell) for cell in index.get("cells", ())):
            if (cell.sketch, cell.part) in bounders:  # unless its edit is undone
                self._spans.setdefault((cell.tier, cell.window), set()).add(cell)
        self._spent: dict[Spender, SpendingLog] = {}
        self._logs: dict[Cell, DeltaLog] = {}
        self._waiting: defaultdict[Cell, list[UnitTotals]] = defaultdict(list)
        self._waiting_bytes = self._waiting_pieces = 0
        for spender in map(tuple, index.get("spent", ())):
            if len(spender) == 4:
                self._spending(spender)
            else:  # before version 3, spending belonged to no series
                self._inherit(*spender)
        for cell in self._cells if "summed_before" not in index else ():  # nor were there newcomers
            if (cell.sketch, twin := cell.part + NEWCOMERS) in bounders:
                self.hold(cell._replace(part=twin), self._totals(cell))

    def add(self, parsed: Parsed, only: str | None = None) -> None:
        """To every part, or `only` that one. Records of a window that it has closed are dropped."""
        self._make_room()
        if not (timely := parsed.times >= self._horizon).all():
            parsed = parsed[timely]
        for window, rows in groups(self._schedule.windows_of(parsed.times)):
            in_window = parsed.for_sketches_that_use(rows)
            for period, rows in groups(self._schedule.periods_of(in_window.times)):
                self._add(window, period, in_window[rows], only)

    def hold(self, cell: Cell, totals: UnitTotals) -> None:
        self._make_room()
        self._wait(cell, totals)

    def charge(self, period: int, units: NDArray[np.uint64], counts: NDArray[np.int64]) -> None:
        """Takes these numbers of events from what `max_events` leaves these units."""
        for (name, part), bounder in self._bounders.items():
            if part == CAPPED:
                spent = events_spent(contributors(units, period), counts, bounder.steps[0])
                self._spending((period, name, part, _INHERITED)).add(spent)

    def start_at(self, horizon: int) -> None:
        """Where version 0.1.0 had got to, in a job that had only `max_events`."""
        self.summed_before = self._horizon = max(self._horizon, self._schedule.open_from(horizon))

    def held(self) -> Iterator[tuple[Cell, UnitTotals]]:
        """The totals of the open windows, which `hold` adds to another limiter."""
        return ((cell, self._totals(cell)) for cell in self._cells)

    def due(self, sealed: int) -> set[tuple[int, int]]:
        """The tier and number of each span that a seal closes, and that it holds anything for."""
        schedule, before = self._schedule, self._horizon
        self._horizon = max(before, schedule.open_from(sealed))
        if self._horizon == before:
            return set()
        # Windows past the job's end are there if that has been moved, and count in no span.
        held = [span for span in self._spans if schedule.span(span[1], span[0])[0] < schedule.end]
        spans = set(held)
        for tier, window in held:
            spans.update(() if tier else schedule.spans_over(window))
        return {
            span
            for span in spans
            if schedule.is_closed(*span, self._horizon) and not schedule.is_closed(*span, before)
        }

    def close(self, tier: int, number: int) -> Iterator[tuple[Cell, Contributions]]:
        """Call it for each span that is `due`, tier by tier and in order."""
        length, parts = self._schedule.overlaps[tier], defaultdict[Cell, list[Cell]](list)
        for window in range(number, number + length):
            for cell in self._spans.get((tier if length == 1 else 0, window), ()):
                parts[cell._replace(window=number, tier=tier)].append(cell)
        for _, cells in groupby(sorted(parts, key=itemgetter(2, 3, 1)), itemgetter(2, 3)):
            yield from self._close_part({cell: parts[cell] for cell in cells})

    def forget_closed(self) -> None:
        """Call it once all that was `due` is closed."""
        schedule, sliding = self._schedule, max(self._schedule.sliding, default=1)
        for tier, number in list(self._spans):
            # The last sliding span to hold a window starts with it.
            if schedule.is_closed(tier, number + (0 if tier else sliding - 1), self._horizon):
                for cell in list(self._spans[tier, number]):
                    self._drop(cell)

    def save(self) -> None:
        """Forgets the periods that are over, and stores what has changed."""
        self._write_waiting()
        periods = {cell.period for cell in self._cells}
        for spender in sorted(self._spent):
            if self._schedule.period_end(spender[0]) <= self._horizon and spender[0] not in periods:
                self._spent.pop(spender).clear()
        index = {"horizon": self._horizon, "summed_before": self.summed_before}
        lists = {"cells": self._cells, "spent": sorted(self._spent)}
        self._store.put(self._prefix, _INDEX.pack(index | lists))

    @property
    def _cells(self) -> list[Cell]:
        return sorted(chain(*self._spans.values()))

    def _close_part(self, cells: Mapping[Cell, list[Cell]]) -> Iterator[tuple[Cell, Contributions]]:
        """One part of one span, a period at a time. Each cell comes with those that hold it."""
        schedule, (first, *others) = self._schedule, cells
        bounder = self._bounders[first.sketch, first.part]
        if bounder.limit.is_per_unit and not bounder.limit.of_newcomers:
            yield first, self._close_per_unit(cells)
            return
        is_once = bool(others and bounder.keying and bounder.keying.once)
        counted: list[UnitTotals] = []
        for cell, holders in cells.items():
            totals = self._take(cell, holders)
            if bounder.limit.of_newcomers:
                totals = self._newcomers(cell, totals)
            spender = (*cell[1:4], series_of(schedule, cell.tier, cell.window))
            earlier = self._spent_by(totals, spender, (*spender[:3], _INHERITED))
            accounts = Accounts(totals, earlier, self._pace(cell))
            before = [
                replace(each, units=contributors(each.units, cell.period)) for each in counted
            ]
            contributions = bounder.bound(totals, accounts, before if is_once else None)
            if (more := contributions.counted) is not None:
                counted.append(replace(more, units=contributors(more.units, -cell.period)))
            # The job's end is pinned by its saved state, so it ends a period too.
            period_end = min(schedule.period_end(cell.period), schedule.end)
            if period_end > schedule.span(cell.window, cell.tier)[1]:
                self._spending(spender).add(contributions.spent)
            yield cell, contributions

    def _close_per_unit(self, cells: Mapping[Cell, list[Cell]]) -> Contributions:
        """All its periods as one. `even_pace` has the argument."""
        people = []
        for cell, holders in cells.items():
            totals = self._take(cell, holders)
            people.append(replace(totals, units=contributors(totals.units, -cell.period)))
        bounder = self._bounders[cell.sketch, cell.part]
        assert bounder.keying
        totals = cells_of_a_span(bounder.summed(people), bounder.keying)
        pace = even_pace(self._schedule, cell.tier, bounder.limit)
        return bounder.bound(totals, Accounts(totals, (), pace))

    def _take(self, cell: Cell, holders: list[Cell]) -> UnitTotals:
        """The totals of a cell that closes. A window's also join its rollups'."""
        schedule, bounder = self._schedule, self._bounders[cell.sketch, cell.part]
        totals = bounder.summed([part for each in holders for part in self._pieces(each)])
        is_for_windows = bounder.limit.is_cap or bounder.limit.of_newcomers
        if not (is_for_windows or cell.tier):
            for tier in range(1, len(schedule.grids)):
                rollup = cell._replace(window=schedule.home_of(cell.window, tier), tier=tier)
                self.hold(rollup, totals)
        if holders == [cell] and (cell.tier or is_for_windows or not schedule.sliding):
            self._drop(cell)
        return totals

    def _newcomers(self, cell: Cell, totals: UnitTotals) -> UnitTotals:
        """A running span lies in one budget period here, so no other period has a say."""
        span = self._schedule.running_span(self._schedule.span(cell.window)[0])[0]
        seen, before = ((*cell[1:4], f"{_SEEN} {number}") for number in (span, span - 1))
        if before in self._spent:
            self._spent.pop(before).clear()
        earlier = self._spent_by(totals, seen)
        if (keying := self._bounders[cell.sketch, cell.part].keying) and keying.per_unit:
            new, remembered = changes_to_date(totals, earlier, keying)
        else:
            new = remembered = totals.less_pairs_of(earlier)
        self._spending(seen).add(remembered)
        return new

    def _pace(self, cell: Cell) -> Pace:
        schedule, limit = self._schedule, self._bounders[cell.sketch, cell.part].limit
        has_changes = cell.sketch in self._changing
        pace = pace_of(schedule, cell.tier, cell.window, cell.period, limit, has_changes)
        since = self.summed_before
        if limit.auto and schedule.start < since < schedule.end:  # see `inherited.py`
            passed = max(schedule.place_in_period(schedule.window_at(since), cell.period), 0)
            return replace(pace, whole=WHOLE * max(limit.windows - passed, 0) // limit.windows)
        return pace

    def _inherit(self, period: int, sketch: str, part: str) -> None:
        log = DeltaLog(self._store, self._prefix + json.dumps([period, sketch, part]), b"".join)
        if bounder := self._bounders.get((sketch, part)):
            old = UnitTotals.summed([*map(UnitTotals.from_bytes, log.read())])
            spent = inherited_spending(bounder, old)
            for heir in {part, part + NEWCOMERS}:  # which takes a part of its budget
                if (sketch, heir) in self._bounders:
                    self._spending((period, sketch, heir, _INHERITED)).add(spent)
        log.clear()

    def _spending(self, spender: Spender) -> SpendingLog:
        if spender not in self._spent:
            self._spent[spender] = SpendingLog(self._store, self._prefix + json.dumps(spender))
        return self._spent[spender]

    def _spent_by(self, totals: UnitTotals, *spenders: Spender) -> list[UnitTotals]:
        rows = []
        for spending in (self._spent[each] for each in spenders if each in self._spent):
            room = _SPENDING_BYTES - sum(each.bytes_in_memory for each in self._spent.values())
            rows += spending.of(totals.units, room)
        return rows

    def _add(self, window: int, period: int, parsed: Parsed, only: str | None) -> None:
        assert parsed.units is not None
        units = contributors(parsed.units, period)
        wanted = (each for each in self._bounders if each[0] in parsed.usable)
        for sketch, parts in groupby((w for w in wanted if only in (None, w[1])), itemgetter(0)):
            rows = slice(None) if (usable := parsed.usable[sketch]).all() else usable
            events, own_units = parsed.events[sketch][rows], units[rows]
            for _, part in parts:
                entries = self._bounders[sketch, part].entries(events)
                if len(entries.amounts):
                    totals = UnitTotals.of_events(own_units, entries)
                    self._wait(Cell(window, period, sketch, part), totals)

    def _wait(self, cell: Cell, totals: UnitTotals) -> None:
        self._spans.setdefault((cell.tier, cell.window), set()).add(cell)
        self._waiting[cell].append(totals)
        self._waiting_bytes += totals.size
        self._waiting_pieces += 1

    def _make_room(self) -> None:
        """Before a batch and not after, since its window may close without another."""
        if self._waiting_bytes > _WAITING_BYTES or self._waiting_pieces > _WAITING_PIECES:
            self._write_waiting()

    def _pieces(self, cell: Cell) -> list[UnitTotals]:
        return [*map(UnitTotals.from_bytes, self._log(cell).read()), *self._waiting.get(cell, ())]

    def _totals(self, cell: Cell) -> UnitTotals:
        return self._bounders[cell.sketch, cell.part].summed(self._pieces(cell))

    def _drop(self, cell: Cell) -> None:
        self._spans[span := (cell.tier, cell.window)].remove(cell)
        if not self._spans[span]:
            del self._spans[span]
        self._waiting.pop(cell, None)
        self._log(cell).clear()
        del self._logs[cell]

    def _write_waiting(self) -> None:
        self._waiting_bytes = self._waiting_pieces = 0
        while self._waiting:
            cell, parts = self._waiting.popitem()
            self._log(cell).append(self._bounders[cell.sketch, cell.part].summed(parts).to_bytes())

    def _log(self, cell: Cell) -> DeltaLog:
        if cell not in self._logs:
            key = self._prefix + json.dumps(cell if cell.tier else cell[:4])
            self._logs[cell] = DeltaLog(self._store, key, partial(self._merged, cell))
        return self._logs[cell]

    def _merged(self, cell: Cell, parts: Iterable[bytes]) -> bytes:
        summed = self._bounders[cell.sketch, cell.part].summed
        return summed([*map(UnitTotals.from_bytes, parts)]).to_bytes()
