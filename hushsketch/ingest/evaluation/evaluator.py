"""Runs a formula's steps on a slice of rows at a time, so that memory doesn't grow with both."""

from collections.abc import Iterator
from datetime import tzinfo
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushsketch.config.expressions.formula import Formula, Kind
from hushsketch.core.events import Keys
from hushsketch.ingest.cells import Mask
from hushsketch.ingest.evaluation import numbers, texts, times
from hushsketch.ingest.evaluation.operations import applied, compared, repeated
from hushsketch.ingest.evaluation.program import Program, Step, program_of, time_fields
from hushsketch.ingest.evaluation.value import FAILED, KNOWN, NULL, Value, case, result_of, stacked
from hushsketch.ingest.formula_source import TableSource
from hushsketch.ingest.typed import cells_of
from hushsketch.ingest.values.keys import read_keys
from hushsketch.support.instants import DAY

MOST_BYTES = 128 << 20  # that a formula holds at once, and that it may make of any one row
_ROWS_AT_ONCE = 1 << 16


class Evaluator:
    def __init__(self, source: TableSource) -> None:
        self._source, self._zone, self._count = source, source.zone, len(source)
        self._known: dict[Formula, Value] = {}
        self._fields: dict[tuple[str, Kind, tzinfo | None], Value] = {}

    def value(self, formula: Formula) -> Value:
        if formula not in self._known:
            zones = ((name, self._source.zone_of(name)) for name in time_fields(formula))
            program = program_of(formula, self._zone, tuple((n, zone) for n, zone in zones if zone))
            with np.errstate(all="ignore"):
                self._known[formula] = stacked(list(self._slices(program)))
        return self._known[formula]

    def numbers(self, formula: Formula) -> tuple[NDArray[np.float64], Mask]:
        data, states = self.value(formula)
        known = states == KNOWN
        return data.nearest if known.all() else np.where(known, data.nearest, 0.0), known

    def keys(self, formula: Formula) -> tuple[Keys, Mask]:
        data, states = self.value(formula)
        keys, usable = read_keys(cells_of(data))
        return keys, usable & (states == KNOWN)

    def _slices(self, program: Program) -> Iterator[Value]:
        """Where the slices are cut changes no row's value."""
        texts_read = [
            self._field(step.formula.settings[0], "text", step.zone).data
            for step in program.steps
            if (step.formula.operation, step.formula.kind) == ("field", "text")
        ]
        start, most = 0, min(_ROWS_AT_ONCE, MOST_BYTES // program.held_bytes)
        while True:
            count = min(most, self._count - start)
            count = _fitting(program, [each.slice(start, count) for each in texts_read], count)
            if count or not self._count:
                yield self._run(program, slice(start, start + count))
            else:
                count, kind = 1, program.steps[-1].formula.kind
                yield Value(repeated(kind, None, self._zone, 1).data, np.full(1, FAILED, np.uint8))
            if (start := start + count) == self._count:
                return

    def _run(self, program: Program, rows: slice) -> Value:
        values: dict[int, Value] = {}
        for place, step in enumerate(program.steps):
            if step.inputs:
                values[place] = applied(step.formula, [values[n] for n in step.inputs], step.zone)
            else:
                values[place] = self._leaf(step, rows)
            for earlier in step.released:
                del values[earlier]
        return values[place]

    def _leaf(self, step: Step, rows: slice) -> Value:
        formula, count = step.formula, rows.stop - rows.start
        first, *others = formula.settings
        match formula.operation:
            case "constant":
                return repeated(formula.kind, first, step.zone, count)
            case "field":
                return self._field(first, formula.kind, step.zone).at(rows)
            case "is_absent":
                return Value(self._source.absent(first)[rows], np.zeros(count, np.uint8))
        return self._of_two_fields(first, others, step.zone, rows)

    def _of_two_fields(self, sign: str, names: list[str], zone: tzinfo, rows: slice) -> Value:
        """As numbers, except in a row where one of them is no number."""
        left, right = (self._field(name, "number", zone).at(rows) for name in names)
        of_numbers = (numbers.combined if sign == "-" else compared)(sign, left, right)
        are_times = np.maximum(left.states, right.states) == FAILED
        if not are_times.any():
            return of_numbers
        left, right = (self._field(name, "time", zone).at(rows) for name in names)
        if sign == "-":
            millis = times.elapsed(left.data, right.data, zone)
            of_times = numbers.ratio(result_of(millis, left, right), DAY)
        else:
            of_times = compared(sign, left, right)
        return case([Value(are_times, np.zeros_like(left.states))], [of_times, of_numbers])

    def _field(self, name: str, kind: Kind, zone: tzinfo) -> Value:
        if (key := (name, kind, zone if kind == "time" else None)) in self._fields:
            return self._fields[key]
        data: Any
        if kind == "number":
            data, usable = self._source.numbers(name)
        elif kind == "time":
            data, usable = times.times_of(self._source.times(name, zone), zone)
        else:
            keys, usable = self._source.keys(name)
            ends = np.where(usable, keys.ends, keys.starts)
            data = texts.texts_of(Keys(keys.data, keys.starts, ends))
            if kind == "truth":
                data, usable = texts.truths(data)
        self._fields[key] = Value(data, self._source.absent(name) * np.uint8(NULL)).failing(~usable)
        return self._fields[key]


def _fitting(program: Program, fields: list[pa.Array], count: int) -> int:
    """How many of these rows can be taken together: none, if the first is too large even alone."""
    room = MOST_BYTES - program.held_bytes * count
    if not count or program.all_copies * sum(each.nbytes for each in fields) <= room:
        return count
    longest = reduce(np.maximum, map(texts.byte_lengths, fields))
    sizes = program.held_bytes + program.held_copies * longest
    sizes[program.held_bytes + program.all_copies * longest > MOST_BYTES] = MOST_BYTES + 1
    return int(np.searchsorted(np.cumsum(sizes), MOST_BYTES, "right"))
