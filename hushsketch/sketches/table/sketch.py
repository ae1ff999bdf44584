"""A table's measures. An entry's key is two bytes for its cell, and then its row.

A row is four bytes for its place in the public list, or else the key's own text. Until a unit is
bounded, the key of a `distinct` starts with a hash of the value, and that of a `per_unit` has no
cell.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.hashing import hash_keys, perhaps_among
from hushsketch.core.key_sums import KeySums
from hushsketch.core.sketch import Blueprint, Sensitivity, Sketch, in_whole_steps
from hushsketch.core.tokens import (
    Integers,
    compound,
    distinct,
    joined,
    numbered,
    prefixes,
    stacked,
    tokens_of,
)
from hushsketch.privacy.bounding import table as tables
from hushsketch.privacy.bounding.keyed import Entries, Keying, step_under
from hushsketch.privacy.bounding.limited import Statistics
from hushsketch.privacy.bounding.table import ROWS, RowSketch, TableSketch
from hushsketch.sketches.table.layout import (
    COARSE,
    LONGEST_KEY,
    MeasureLayout,
    listed_rows,
    measures_of,
)
from hushsketch.support.keys import MISSING_KEY
from hushsketch.support.packing import Arrays

_CELL_BYTES, _VALUE_BYTES = 2, 8
_LARGEST_ENTRY = 2.0**56  # millions of limits, so that the histograms see what a limit takes
_FINER = 1 << 12  # a total is rounded to steps once, and not each of its events
_WHOLE = 1 << 16  # what an event shares between the two cells of a mean


def empty_sketch(blueprint: Blueprint) -> Sketch:
    """One measure's blueprint is the table's, with that `measure` named."""
    params = blueprint.params
    if "measure" in params:
        return MeasureSketch(blueprint)
    layouts = measures_of(params)
    measures = {
        name: MeasureSketch(replace(blueprint, params={**params, "measure": name}))
        for name in layouts
    }
    shares = {name: layout.share for name, layout in layouts.items()}
    return TableSketch(blueprint, measures, shares, params["keys_share"], params["selecting"])


class MeasureSketch(RowSketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._params = params = blueprint.params
        self._layout = layout = measures_of(params)[params["measure"]]
        entry_step = {"sum": layout.step / _FINER, "mean": 1 / _WHOLE}.get(layout.kind, 1.0)
        self._value_step, per_unit = entry_step, None
        self._is_to_date = layout.kind == "per_unit" and "to_date" in params
        if layout.kind == "per_unit":
            assert layout.bounds
            low, high = layout.bounds
            entry_step, self._value_step = layout.step, step_under(high - low, 25)
            per_unit = low / self._value_step, high / self._value_step
        self.keying = Keying(
            layout.step,
            entry_step,
            signed=layout.is_signed or self._is_to_date,
            sampled_keys=layout.unit_keys,
            only_sampled=bool(layout.unit_keys),
            once=layout.counts_once,
            rows=None if params["keys"] is None else len(params["keys"]),
            finds_rows=layout.name == params["selecting"],
            is_ratio=layout.kind in ("mean", "quantiles"),
            per_unit=per_unit,
        )
        most = max(map(abs, layout.bounds or [0])) if layout.kind == "sum" else 1
        self.largest = math.ceil(most / layout.step)
        self._columns = ["amount"] + ["remainder"] * (layout.kind == "sum" and not layout.limited)
        self._sums, self._full = KeySums("cell", len(self._columns)), False

    def entries(self, events: Events) -> Entries:
        layout, (rows, usable) = self._layout, self._rows(events)
        values = events.columns.get(f"value/{layout.name}", np.ones(len(events)))
        assert isinstance(values, np.ndarray)
        if (condition := f"where/{layout.name}") in events.columns:
            usable = usable & ~np.isnan(events.array(condition))
        if layout.kind == "distinct":
            return _distinct_entries(rows, events.keys(f"distinct/{layout.name}"), usable)
        if layout.kind == "per_unit":  # a unit whose events have no value has a total of 0
            values = np.nan_to_num(values)
        usable = usable & ~np.isnan(values)
        chosen: NDArray[np.intp] | slice = slice(None) if usable.all() else np.flatnonzero(usable)
        numbers, rows = distinct(rows if usable.all() else rows[chosen])
        if layout.kind == "per_unit":
            return Entries(joined(rows), self._in_steps(values[chosen]), chosen, numbers)
        values = values[chosen].clip(*layout.bounds) if layout.bounds else values[chosen]
        cells, amounts = np.zeros(len(values), np.int64), np.ones(len(values), np.int64)
        if layout.kind == "sum":
            amounts = self._in_steps(values)
        elif layout.kind == "quantiles":
            cells = np.searchsorted(layout.edges[1:-1], values, side="right")
        elif layout.kind == "mean":
            assert layout.bounds
            low, high = layout.bounds
            upper = np.rint((values - low) / (high - low) * _WHOLE).astype(np.int64).clip(0, _WHOLE)
            cells, amounts = (
                np.tile([0, 1], len(upper)),
                np.stack([_WHOLE - upper, upper], 1).ravel(),
            )
            chosen, numbers = np.flatnonzero(usable).repeat(2), numbers.repeat(2)
        places = numbers * layout.cells + cells
        if layout.kind == "quantiles":  # a row has events in few of its cells
            places, firsts = numbered(tokens_of(codes := places))
            codes = codes[firsts]
        else:
            codes = np.arange(len(rows) * layout.cells)
        numbers, cells = np.divmod(codes, layout.cells)
        return Entries(
            joined(tokens_of(cells.astype("<u2")), rows[numbers]), amounts, chosen, places
        )

    def cells(self, keys: Keys) -> NDArray[np.int64]:
        """A unit's length is of its totals by row, but for changes to date, which are by cell."""
        if self._is_to_date or (self._layout.cells == 1 and self._layout.kind != "distinct"):
            return np.arange(len(keys))[None]
        return numbered(rows_of(counted_in(keys, self._layout)))[0][None]

    def update(self, events: Events) -> None:
        amounts = np.stack(list(map(events.array, self._columns)), axis=1)
        given = amounts.any(axis=1)
        if self.keying.signed and "sampled" in events.columns:  # amounts may have cancelled
            given |= events.array("sampled") > 0
        if not self._full:
            self._sums.add(counted_in(events.keys("key")[given], self._layout), amounts[given])
            self._forget_if_full()

    def unit_sensitivity(self, length: int, total: int) -> dict[str, Sensitivity]:
        """The cells of a row, and its groups of bins, add up to the row's total.

        Two totals that are within k whole steps of each other stay so when both are rounded.
        """
        labels = [ROWS, COARSE] if self._layout.bins else [ROWS]
        return dict.fromkeys(labels, Sensitivity(total, length**2))

    def statistics(self) -> Statistics:
        public = self._params["keys"]
        return {} if public is None else self.rows(tokens_of(np.arange(len(public), dtype="<u4")))

    def rows(self, keys: Keys) -> Statistics:
        layout, (entries, sums) = self._layout, self._sums.items()
        near = perhaps_among(hash_keys(rows_of(entries), 0), hash_keys(keys, 0))
        entries, sums = entries[near], sums[near]
        places = numbered(stacked([joined(keys), joined(rows_of(entries))]))[0][len(keys) :]
        rows, wanted = np.zeros((len(keys), layout.cells), np.int64), places < len(keys)
        totals = sums[wanted, 0] + in_whole_steps(sums[wanted, 1:].sum(axis=1), _FINER)
        rows[places[wanted], cells_of(entries)[wanted]] = totals
        if not layout.bins:
            return {ROWS: rows}
        return {ROWS: rows, COARSE: rows.reshape(-1, layout.groups, layout.groups).sum(axis=2)}

    def candidates(self) -> tuple[Keys, Integers]:
        assert self._layout.cells == 1
        entries, sums = self._sums.items()
        return rows_of(entries), sums[:, 0]

    def key_count(self) -> int:
        entries = self._sums.items()[0]
        held = len(entries if self._layout.cells == 1 else numbered(rows_of(entries))[1])
        count = tables.MOST_ROWS if self._full else held
        return min(count, tables.MOST_ROWS) if self.forgets else count

    def state(self) -> Arrays:
        self._forget_if_full(exactly=True)
        return {"full": np.array([self._full], np.int64), **self._sums.state()}

    def absorb(self, state: Arrays) -> None:
        self._full |= bool(state["full"][0])
        self._sums.absorb(state)
        self._forget_if_full()

    def merge(self, other: Self) -> None:
        """Spares the sorting that `state` does."""
        self._require_same(other.state_fingerprint())
        other._forget_if_full(exactly=True)
        self._full |= other._full
        self._sums.add(*other._sums.items())
        self._forget_if_full()

    def state_fingerprint(self) -> str:
        return self._params["measure"]

    def _in_steps(self, values: NDArray[np.float64]) -> Integers:
        most = _LARGEST_ENTRY * self._value_step
        return np.rint(values.clip(-most, most) / self._value_step).astype(np.int64)

    def _forget_if_full(self, exactly: bool = False) -> None:
        """Keys only ever join, so whether it fills doesn't depend on their order."""
        if not self.forgets:
            self._full = False
        elif self._full or (self._sums.at_least(tables.MOST_ROWS, exactly) and self._is_full()):
            self._sums, self._full = KeySums("cell", len(self._columns)), True

    def _is_full(self) -> bool:
        return self._params["keys"] is None and self.key_count() >= tables.MOST_ROWS

    def _rows(self, events: Events) -> tuple[Keys, NDArray[np.bool_]]:
        """Each event's row, and whether it has one."""
        roles = [
            f"by{place}" for place in range(len(self._params.get("within", self._params)["by"]))
        ]
        if self._params["keys"] is None:
            keys = compound([events.keys(role) for role in roles])
            return keys, keys.ends - keys.starts <= LONGEST_KEY
        sizes, codes, places = self._listed
        code = np.zeros(len(events), np.int64)
        for role, size in zip(roles, sizes, strict=True):
            code = code * size + events.array(role)
        found = np.searchsorted(codes, code).clip(max=len(codes) - 1)
        return tokens_of(places[found].astype("<u4")), codes[found] == code

    @cached_property
    def _listed(self) -> tuple[list[int], Integers, Integers]:
        """How many values each field has; then the listed rows' codes, sorted, and their places."""
        rows, sizes = listed_rows(self._params), []
        codes = np.zeros(len(rows), np.int64)
        for values in zip(*rows, strict=True):
            index = {value: place for place, value in enumerate(sorted(set(values)))}
            codes = codes * len(index) + [index[value] for value in values]
            sizes.append(len(index))
        return sizes, np.sort(codes), np.array([*rows.values()])[np.argsort(codes)]


def _distinct_entries(rows: Keys, values: Keys, usable: NDArray[np.bool_]) -> Entries:
    """Values are told apart only within a unit, so no hash collision reaches another unit."""
    hashes, missing = (hash_keys(each, 0)[:, 0] for each in (values, Keys.of([MISSING_KEY])))
    chosen = np.flatnonzero(usable & (hashes != missing))
    cells = tokens_of(np.zeros(len(chosen), "<u2"))
    keys = joined(tokens_of(hashes[chosen].astype("<u8")), cells, rows[chosen])
    return Entries(keys, np.ones(len(chosen), np.int64), chosen)


def counted_in(keys: Keys, layout: MeasureLayout) -> Keys:
    """The cell and row of each key that a limit has left."""
    if layout.kind != "distinct":
        return keys
    return Keys(keys.data, keys.starts + _VALUE_BYTES, keys.ends)


def cells_of(entries: Keys) -> NDArray[np.uint16]:
    return prefixes(entries, _CELL_BYTES).view("<u2")[:, 0]


def rows_of(entries: Keys) -> Keys:
    return Keys(entries.data, entries.starts + _CELL_BYTES, entries.ends)
