"""From records to clean columns. What becomes of a record depends on that record alone."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.expressions.formulas import Formulas
from hushsketch.config.job import Job
from hushsketch.config.lookup_versions import LookupVersion
from hushsketch.config.schedule import Schedule
from hushsketch.config.spec import Spec
from hushsketch.core.columns import (
    CategoryColumn,
    Column,
    KeyColumn,
    NumberColumn,
    VectorColumn,
)
from hushsketch.core.events import Events, Keys
from hushsketch.ingest.batch import Parsed, Records
from hushsketch.ingest.cells import FAULTS, SOUND, TEXT, Cells, Mask, Table
from hushsketch.ingest.evaluation import FAILED, Evaluator
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formula_source import TableSource
from hushsketch.ingest.lookups.joining import LookupJoiner
from hushsketch.ingest.scanner import Scanner
from hushsketch.ingest.values.keys import (
    CategoryIndex,
    fingerprints,
    read_keys,
    trimmed,
    with_missing,
)
from hushsketch.ingest.values.numbers import read_numbers, read_vectors
from hushsketch.ingest.values.texts import TextColumns, read_texts
from hushsketch.ingest.values.times import TimeReader, within_years
from hushsketch.support.instants import BEGINNING

SKIP_REASONS = (
    *FAULTS.values(),
    "bad_time",
    "no_unit",
    "bad_value",
    "bad_expression",
    "extra_item",
)

Values = tuple[Keys | NDArray[Any], Mask]


class Parser:
    """Counts "read", "filtered", "skipped.<reason>", and "unusable.<sketch>" among those kept."""

    def __init__(self, job: Spec, *, has_tables: bool = True) -> None:
        """Where it has no lookups' tables, every looked-up field is null."""
        self._job = job
        self._joiner = LookupJoiner(job.lookup_versions() if has_tables else ())
        self._columns = {name: sketch.columns() for name, sketch in job.sketches.items()}
        self._texts = TextColumns(job.text_columns)
        self.fields = Fields.of(job)
        self.scanner = self.scanner_for(self.fields)
        self._clock = TimeReader.of(job.time) if job.time else None
        self._schedule = Schedule.of(job)
        self._formulas, self._sketch_formulas = job.formulas()
        self._categories = {
            column: CategoryIndex(column.values)
            for columns in self._columns.values()
            for column in columns.values()
            if isinstance(column, CategoryColumn)
        }

    def scanner_for(self, fields: Fields) -> Scanner:
        job = self._job
        return Scanner(job.input, fields, job.source_topic if isinstance(job, Job) else None)

    def parse_records(self, records: Records) -> tuple[Parsed, Counter[str]]:
        return self._parse(self.scanner.scan_records(records), records.timestamps)

    def parse_chunk(self, chunk: bytes) -> tuple[Parsed, Counter[str]]:
        return self._parse(self.scanner.scan_chunk(chunk), None)

    def times_of(self, table: Table, stamps: NDArray[np.int64] | None = None) -> NDArray[np.int64]:
        """BEGINNING for a record that has none."""
        if self._clock and self.fields.time:
            return self._clock.read(table.fields[self.fields.time])
        if stamps is None:
            return np.full(len(table), BEGINNING, np.int64)
        return within_years(np.where(stamps == -1, BEGINNING, stamps))  # -1 is Kafka's "none"

    def units_of(
        self, table: Table, evaluator: Evaluator | None = None
    ) -> tuple[NDArray[np.uint64] | None, Mask]:
        if self.fields.unit is None:
            return None, np.ones(len(table), np.bool_)
        if formula := self._formulas.derived.get((self.fields.unit, "text")):
            keys, present = (evaluator or Evaluator(self._source(table))).keys(formula)
        else:
            keys, present = read_keys(table.fields[self.fields.unit])
        return fingerprints(keys), present

    def _parse(
        self, tables: Iterable[Table], stamps: NDArray[np.int64] | None
    ) -> tuple[Parsed, Counter[str]]:
        parts, counts = [], Counter[str]()
        for table in tables:
            own = None
            if stamps is not None:
                own, stamps = stamps[: table.records], stamps[table.records :]
                own = own if table.parents is None else own[table.parents]
            parts.append(self._events(table, own, counts))
            counts["read"] += len(table) + table.surplus
            counts["skipped.extra_item"] += table.surplus
        return Parsed.concatenate(parts), +counts

    def _events(
        self, table: Table, stamps: NDArray[np.int64] | None, counts: Counter[str]
    ) -> Parsed:
        times = self.times_of(table, stamps) if self._clock else np.zeros(len(table), np.int64)
        cells = dict(table.fields) | {n: Cells.absent(len(table)) for n in self.fields.looked_up}
        evaluator = Evaluator(source := self._source(replace(table, fields=cells)))
        for name, found in self._joiner.fields(times, lambda v: self._key(v, source, evaluator)):
            cells[name] = found
        units, has_unit = self.units_of(table, evaluator)
        events, usable, wanted = {}, {}, {}
        for name, columns in self._columns.items():
            formulas = self._sketch_formulas[name]
            read = {r: self._column(c, formulas, source, evaluator) for r, c in columns.items()}
            events[name] = Events({role: values for role, (values, _) in read.items()})
            holds, failed = _filter(formulas, evaluator, len(table))
            usable[name] = np.logical_and.reduce([holds, *(mask for _, mask in read.values())])
            wanted[name] = holds | failed

        kept = table.faults == SOUND
        for fault, count in enumerate(np.bincount(table.faults[~kept]).tolist()):
            if count:
                counts[f"skipped.{FAULTS[fault]}"] += count
        holds, failed = _filter(self._formulas, evaluator, len(table))
        for fate, passes in (
            ("skipped.bad_expression", ~failed),
            ("filtered", holds & np.logical_or.reduce(list(wanted.values()))),
            ("skipped.bad_time", times != BEGINNING),
            ("skipped.no_unit", has_unit),
            ("skipped.bad_value", np.logical_or.reduce(list(usable.values()))),
            ("skipped.extra_item", self._in_records_period(table, times)),
        ):
            counts[fate] += int(np.count_nonzero(kept & ~passes))
            kept &= passes
        for name, mask in usable.items():
            counts[f"unusable.{name}"] += int(np.count_nonzero(kept & wanted[name] & ~mask))
        if units is None and table.parents is not None:
            # Each record is its own unit, so that it counts once towards naming a key.
            random = np.frombuffer(os.urandom(16 * table.records), np.uint64)
            units = random.reshape(-1, 2)[table.parents]
        parsed = Parsed(times, units, events, usable)
        return self._texts.embedded(parsed if kept.all() else parsed[np.flatnonzero(kept)])

    def _key(self, lookup: LookupVersion, source: TableSource, evaluator: Evaluator) -> Keys:
        """Empty where a record has none."""
        field = lookup.config.field
        keys, usable = evaluator.keys(lookup.key) if lookup.key else source.keys(field)
        if lookup.key or field in self.fields.in_unit:  # these have kept their spaces
            spans = keys.data, keys.starts, keys.ends
            return read_keys(trimmed(Cells(*spans, usable * np.uint8(TEXT))))[0]
        return keys if usable.all() else Keys(keys.data, keys.starts * usable, keys.ends * usable)

    def _in_records_period(self, table: Table, times: NDArray[np.int64]) -> Mask:
        """A unit's record lies in one budget period: that of its first item in the job's span."""
        schedule, inside = self._schedule, np.ones(len(table), np.bool_)
        if table.parents is not None and schedule.periods is not None:
            dated = (times != BEGINNING) & (times >= schedule.start)
            rows = np.flatnonzero(dated & (times < schedule.end))
            periods = schedule.periods_of(times[rows])
            _, firsts, records = np.unique(table.parents[rows], True, True)
            inside[rows] = periods == periods[firsts][records]
        return inside

    def _source(self, table: Table) -> TableSource:
        return TableSource(table, self.fields, self._read, self._clock, self._job.named_zone)

    def _column(
        self, column: Column, formulas: Formulas, source: TableSource, evaluator: Evaluator
    ) -> Values:
        """From the record's own fields, or from derived ones."""
        match column:
            case KeyColumn(field, optional=True):
                keys, usable = self._column(KeyColumn(field), formulas, source, evaluator)
                assert isinstance(keys, Keys)
                if formula := formulas.derived.get((field, "text")):
                    missing = ~usable & (evaluator.value(formula).states != FAILED)
                else:
                    missing = source.absent(field)
                return with_missing(keys, missing), usable | missing
            case KeyColumn(field) if formula := formulas.derived.get((field, "text")):
                return evaluator.keys(formula)
            case NumberColumn(field, optional=True):
                numbers, usable = self._column(NumberColumn(field), formulas, source, evaluator)
                assert isinstance(numbers, np.ndarray)
                return np.where(usable, numbers, np.nan), np.ones(len(source), np.bool_)
            case NumberColumn(field) if formula := formulas.derived.get((field, "number")):
                return evaluator.numbers(formula)
            case VectorColumn(text=str(field)):
                keys, usable = self._column(KeyColumn(field), formulas, source, evaluator)
                assert isinstance(keys, Keys)
                return read_texts(keys, usable)
            case VectorColumn(vector=None, fields=fields):
                parts = [self._column(NumberColumn(f), formulas, source, evaluator) for f in fields]
                values, masks = zip(*parts, strict=True)
                return np.stack(values, axis=1), np.logical_and.reduce(masks)
            case CategoryColumn(field, listed, keep_unlisted):
                as_key = KeyColumn(field, optional=column.lists_missing)
                keys, present = self._column(as_key, formulas, source, evaluator)
                assert isinstance(keys, Keys)
                indices = self._categories[column].indices(keys)
                present = present & (keep_unlisted | (indices < len(listed)))
                return np.where(present, indices, 0), present
        return source.read(column)

    def _read(self, column: Column, table: Table) -> Values:
        match column:
            case KeyColumn(field):
                return read_keys(table.fields[field])
            case NumberColumn(field):
                return read_numbers(table.fields[field], self.fields.decimal(field, table))
            case VectorColumn(dimension, vector) if vector is not None:
                return read_vectors(table.fields[vector], dimension)
        raise AssertionError(f"{column} is made of other columns")


def _filter(formulas: Formulas, evaluator: Evaluator, count: int) -> tuple[Mask, Mask]:
    """The rows for which `where` holds, and those on which it fails."""
    if formulas.where is None:
        return np.ones(count, np.bool_), np.zeros(count, np.bool_)
    value = evaluator.value(formulas.where)
    return value.holds, value.states == FAILED
