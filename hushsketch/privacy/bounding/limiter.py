"""Holds units' totals until their window closes, and what they spent until their period ends."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.schedule import Schedule
from hushsketch.ingest.batch import Parsed
from hushsketch.privacy.bounding.contributions import CAPPED, Bounder, Contributions, events_spent
from hushsketch.privacy.bounding.unit_totals import UnitTotals, contributors
from hushsketch.support.delta_log import DeltaLog
from hushsketch.support.grouping import groups
from hushsketch.support.instants import BEGINNING
from hushsketch.support.packing import Container
from hushsketch.support.store import Store

_INDEX = Container(b"HSLI", 2, "index of units' totals")
_WAITING_BYTES = 4 << 20
_WAITING_PIECES = 2000

Spender = tuple[int, str, str]  # a period, a sketch and a part
Summing = Callable[[list[UnitTotals]], UnitTotals]


class Cell(NamedTuple):
    """The events of one part of a sketch that share a window and a budget period."""

    window: int
    period: int
    sketch: str
    part: str


class Limiter:
    """All of a unit's records must reach the same limiter. Its keys in the store start `prefix`."""

    def __init__(
        self,
        schedule: Schedule,
        bounders: Mapping[tuple[str, str], Bounder],
        store: Store,
        prefix: str,
    ) -> None:
        self._schedule, self._bounders = schedule, bounders
        self._store, self._prefix = store, prefix
        saved = store.get(prefix)
        index = _INDEX.header(saved) if saved else {}
        self._horizon: int = index.get("horizon", BEGINNING)
        cells = (Cell(*cell) for cell in index.get("cells", ()))
        self._cells = {cell for cell in cells if cell[2:] in self._bounders}  # unless it is undone
        self._spent = {(period, name, part) for period, name, part in index.get("spent", ())}
        self._logs: dict[str, DeltaLog] = {}
        self._waiting: defaultdict[Cell, list[UnitTotals]] = defaultdict(list)
        self._waiting_bytes = self._waiting_pieces = 0

    def add(self, parsed: Parsed, only: str | None = None) -> None:
        """To every part, or `only` that one. Records of a window that it has closed are dropped."""
        self._make_room()
        if not (timely := parsed.times >= self._horizon).all():
            parsed = parsed[timely]
        for window, rows in groups(self._schedule.windows_of(parsed.times)):
            in_window = parsed[rows]
            for period, rows in groups(self._schedule.periods_of(in_window.times)):
                self._add(window, period, in_window[rows], only)

    def hold(self, cell: Cell, totals: UnitTotals) -> None:
        self._make_room()
        self._wait(cell, totals)

    def charge(self, period: int, units: NDArray[np.uint64], counts: NDArray[np.int64]) -> None:
        """Takes these numbers of events from what `max_events` leaves these units."""
        spent = events_spent(contributors(units, period), counts).to_bytes()
        for spender in ((period, name, part) for name, part in self._bounders if part == CAPPED):
            self._spent.add(spender)
            self._log(spender).append(spent)

    def held(self) -> Iterator[tuple[Cell, UnitTotals]]:
        """The totals of the open windows, which `hold` adds to another limiter."""
        return ((cell, self._totals(cell)) for cell in sorted(self._cells))

    def due(self, sealed: int) -> list[int]:
        """The windows that a seal closes, among those that it holds anything for."""
        self._horizon = max(self._horizon, self._schedule.open_from(sealed))
        windows = sorted({cell.window for cell in self._cells})
        return [window for window in windows if self._schedule.span(window)[1] <= self._horizon]

    def close(self, window: int) -> Iterator[tuple[Cell, Contributions]]:
        """Call it for each window that is `due`, in order."""
        for cell in sorted(cell for cell in self._cells if cell.window == window):
            bounder, totals = self._bounders[cell.sketch, cell.part], self._totals(cell)
            self._cells.remove(cell)
            self._waiting.pop(cell, None)
            self._discard(cell)
            if bounder.limit.auto:
                if self._schedule.place_in_period(window, cell.period) < bounder.limit.windows:
                    yield cell, bounder.bound(totals, (), last=True)
                continue
            spender = cell[1:]
            earlier = self._log(spender).read() if spender in self._spent else ()
            # The job's end is pinned by its saved state, so it ends a period too.
            period_end = min(self._schedule.period_end(cell.period), self._schedule.end)
            last = period_end <= self._schedule.span(window)[1]
            contributions = bounder.bound(totals, map(UnitTotals.from_bytes, earlier), last)
            if not last:
                self._spent.add(spender)
                self._log(spender).append(contributions.spent.to_bytes())
            yield cell, contributions

    def save(self) -> None:
        """Forgets the periods that are over, and stores what has changed."""
        self._write_waiting()
        for spender in sorted(self._spent):
            over = self._schedule.period_end(spender[0]) <= self._horizon
            if over and not any(cell.period == spender[0] for cell in self._cells):
                self._spent.remove(spender)
                self._discard(spender)
        cells, spent = sorted(self._cells), sorted(self._spent)
        index = {"horizon": self._horizon, "cells": cells, "spent": spent}
        self._store.put(self._prefix, _INDEX.pack(index))

    def _add(self, window: int, period: int, parsed: Parsed, only: str | None) -> None:
        assert parsed.units is not None
        units = contributors(parsed.units, period)
        wanted = (each for each in self._bounders if only in (None, each[1]))
        for sketch, parts in groupby(wanted, itemgetter(0)):
            rows = slice(None) if (usable := parsed.usable[sketch]).all() else usable
            events, own_units = parsed.events[sketch][rows], units[rows]
            for _, part in parts:
                entries = self._bounders[sketch, part].entries(events)
                if len(entries.amounts):
                    totals = UnitTotals.of_events(own_units, entries)
                    self._wait(Cell(window, period, sketch, part), totals)

    def _wait(self, cell: Cell, totals: UnitTotals) -> None:
        self._cells.add(cell)
        self._waiting[cell].append(totals)
        self._waiting_bytes += totals.size
        self._waiting_pieces += 1

    def _make_room(self) -> None:
        """Before a batch and not after, since its window may close without another."""
        if self._waiting_bytes > _WAITING_BYTES or self._waiting_pieces > _WAITING_PIECES:
            self._write_waiting()

    def _totals(self, cell: Cell) -> UnitTotals:
        stored = map(UnitTotals.from_bytes, self._log(cell).read())
        return self._bounders[cell.sketch, cell.part].summed(
            [*stored, *self._waiting.get(cell, ())]
        )

    def _write_waiting(self) -> None:
        self._waiting_bytes = self._waiting_pieces = 0
        while self._waiting:
            cell, parts = self._waiting.popitem()
            self._log(cell).append(self._bounders[cell.sketch, cell.part].summed(parts).to_bytes())

    def _log(self, label: Cell | Spender) -> DeltaLog:
        """Of a cell's totals, or of what a period has spent."""
        if (key := self._key(label)) not in self._logs:
            # What was spent is never thinned: forgetting any would let it be spent again.
            summed: Summing = UnitTotals.summed
            if isinstance(label, Cell):
                summed = self._bounders[label.sketch, label.part].summed
            self._logs[key] = DeltaLog(self._store, key, partial(_merged, summed))
        return self._logs[key]

    def _discard(self, label: Cell | Spender) -> None:
        self._log(label).clear()
        del self._logs[self._key(label)]

    def _key(self, label: Cell | Spender) -> str:
        return self._prefix + json.dumps(label)


def _merged(summed: Summing, parts: Iterable[bytes]) -> bytes:
    return summed([UnitTotals.from_bytes(part) for part in parts]).to_bytes()
