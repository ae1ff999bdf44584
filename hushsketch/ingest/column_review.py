"""Judges the columns of a sample, from a file or a topic.

Messages show a cell's shape (99/99/9999), never its value. A few units' odd records among good ones
only get a warning.
"""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.schedule import Schedule
from hushsketch.config.spec import Spec
from hushsketch.ingest.cells import TEXT, Table
from hushsketch.ingest.layers import interleaved
from hushsketch.ingest.parser import Parser
from hushsketch.ingest.poll import Poll
from hushsketch.ingest.values import Ambiguous
from hushsketch.ingest.values.keys import WHOLE_IDS, read_keys
from hushsketch.ingest.values.numbers import number_of, read_numbers, read_vectors
from hushsketch.ingest.values.times import TimeReader
from hushsketch.support.errors import InputError
from hushsketch.support.instants import BEGINNING, DAY, now_millis, to_millis
from hushsketch.support.text import printable

_log = logging.getLogger(__name__)

_SAMPLED = 20_000
_MATCHED = 2000
_YEAR = 365 * DAY
_TIME_CURE = (
    'set `time.format` to a strptime pattern, such as "%d/%m/%Y %H:%M" (day first) or '
    '"%m/%d/%Y %H:%M" (month first)'
)
_DECIMAL_CURE = 'set `input.decimal` to "." if 1,234.5 is how it writes numbers, or "," for 1.234,5'
_BASE64_CURE = (
    "if these are Kafka Connect's decimals, give the field's scale in `input.decimals`, or set the "
    "connector's decimal.handling.mode to string"
)
_COMPACT_TIMES = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 17: "%Y%m%d%H%M%S%f"}


@contextmanager
def objections(refuse: bool) -> Iterator[None]:
    """Unless they are to refuse the source, they are warnings."""
    try:
        yield
    except InputError as error:
        if refuse:
            raise
        _log.warning("%s", error)


def joined(tables: Sequence[Table]) -> Table:
    ends = np.cumsum([table.records for table in tables])
    return interleaved(
        [(np.arange(e - t.records, e), t) for e, t in zip(ends, tables, strict=True)]
    )


def review_columns(source: Path | str, job: Spec, parser: Parser, table: Table, poll: Poll) -> None:
    sample = _Sample(source, table, poll)
    sample.review_times(job, parser)
    for field in parser.fields.keys:
        sample.review_keys(field)
    for field in parser.fields.numbers:
        sample.review_numbers(field, parser.fields.decimal(field, table), job.input.decimal)
    for field in parser.fields.numbers_or_times:
        if not sample.holds_times(field, job):
            sample.review_numbers(field, parser.fields.decimal(field, table), job.input.decimal)
    for field, dimension in parser.fields.vectors.items():
        usable = read_vectors(sample.table.fields[field], dimension)[1]
        noun = f"a vector of {dimension} numbers"
        sample.judge(field, usable, noun, "check `dimension`; vectors are arrays or base64 float32")


def review_operations(source: Path | str, parser: Parser, json_text: bytes) -> None:
    rows = (name for name in parser.fields.names if re.match(r"(payload\.)?after\.", name))
    if not parser.fields.operation and any(rows) and re.search(rb'"op": ?"u"', json_text):
        _log.warning(
            "%s holds Debezium's updates, and each counts as one more event; to count a row once, "
            "set `input.operations: [c, r]`",
            source,
        )


def shape_of(raw: bytes) -> str:
    return re.sub(r"\d", "9", re.sub(r"[^ -@\[-`{-~]", "x", raw[:40].decode(errors="replace")))


class _Sample:
    def __init__(self, path: Path | str, table: Table, poll: Poll) -> None:
        self._rows = poll.in_turns(_SAMPLED)
        self._path, self.table = path, table[self._rows]
        self._poll, self._matched = poll[self._rows], poll[self._rows[:_MATCHED]]
        self._warned: set[str] = set()

    def review_times(self, job: Spec, parser: Parser) -> None:
        if job.time is None or job.time.field is None:
            return
        field, times = job.time.field, parser.times_of(self.table)
        usable = times != BEGINNING
        rule = TimeReader.of(job.time).millis_of
        self._refuse_ambiguity(field, usable, rule, "could be day or month first", _TIME_CURE)
        noun = f"a time in the format {job.time.format!r}" if job.time.format else "a time"
        self.judge(field, usable, noun, _TIME_CURE + ", or remove it for ISO 8601 and epoch times")
        in_1970 = usable & (times > -_YEAR) & (times < _YEAR)
        is_all_1970 = in_1970.sum() > 1 and self._poll.are_few(usable & ~in_1970)
        is_live = job.time.start is None and isinstance(self._path, str)
        if is_all_1970 and (is_live or (job.time.start and to_millis(job.time.start) > _YEAR)):
            self._object(
                self._poll.are_many(in_1970),
                f"{self._cell(field, int(in_1970.argmax()))}, which reads as a time in 1970, as "
                'the rest do; for dates like 20250131, set `time.format` to "%Y%m%d", for '
                "Debezium's days to epoch-days, and export a spreadsheet's day numbers as dates",
            )
        if job.time.format is None and usable.any():
            self._review_compact_times(field, job, times)

    def _review_compact_times(self, field: str, job: Spec, times: NDArray[np.int64]) -> None:
        """2025013109 is an epoch time too, but not one that the job has a window for."""
        assert job.time
        cells, schedule = self.table.fields[field][:_MATCHED], Schedule.of(job)
        start, end = schedule.start, schedule.end
        if job.time.start is None:
            start, end = now_millis() - _YEAR, now_millis() + _YEAR
        if not self._matched.are_few(((times >= start) & (times < end))[:_MATCHED]):
            return
        for length, pattern in _COMPACT_TIMES.items():
            rows = np.flatnonzero(cells.lengths == length)
            others = TimeReader(pattern, job.time.tzinfo).read(cells[rows])
            if len(rows := rows[(others >= start) & (others < end)]):
                self._object(
                    self._matched.are_many(rows),
                    f"{self._cell(field, rows[0])}, which as an epoch number is outside the job's "
                    f'time, like the rest; set `time.format` to "{pattern}"',
                )

    def review_keys(self, field: str) -> None:
        cells = self.table.fields[field]
        cure = (
            "name a field of text or numbers, and check `input.encoding`. A float from 2^53 on "
            f"(2^24 in float32) could be any of several ids; {WHOLE_IDS}"
        )
        self.judge(field, read_keys(cells)[1], "a key", cure)

    def holds_times(self, field: str, job: Spec) -> bool:
        """Other than epoch times, which are numbers too."""
        cells, time = self.table.fields[field], job.time
        reader = TimeReader.of(time) if time and time.field == field else TimeReader(None, UTC)
        are_times = (reader.read(cells) != BEGINNING) & ~read_numbers(cells, ".")[1]
        return not self._poll.are_few(are_times)

    def review_numbers(self, field: str, decimal: str | None, setting: str | None) -> None:
        cells = self.table.fields[field]
        usable = read_numbers(cells, decimal)[1]
        doubt = "could have a decimal mark or a thousands mark"
        self._refuse_ambiguity(
            field, usable, partial(number_of, decimal=decimal), doubt, _DECIMAL_CURE
        )
        padded = self._matching(field, r"[A-Za-z0-9+/]+==?")
        poll = self._matched
        if poll.are_many(padded) and poll.are_few(usable[:_MATCHED], 2 * poll.votes(padded)):
            raise InputError(f"{self._cell(field, padded[0])}, not a number; {_BASE64_CURE}")
        self.judge(
            field,
            usable,
            "a number",
            f"write plain numbers, and check `input.decimal`; {_BASE64_CURE}",
        )
        if setting is None and len(grouped := self._matching(field, r"[1-9]\d{0,2}\.\d{3}")):
            commas = self._matching(field, r"[\d.]+,(\d\d?|\d{4,})")
            if self.table.semicolons:
                found = (self._matching(name, r"[\d.]+,\d+") for name in self.table.fields)
                commas = max(found, key=poll.votes)
            if len(commas):
                self._object(
                    poll.are_many(grouped) and poll.are_many(commas),
                    f"{self._cell(field, grouped[0])}, which {doubt}, since other cells have "
                    f"decimal commas; {_DECIMAL_CURE}",
                )

    def judge(self, field: str, usable: NDArray[np.bool_], noun: str, cure: str) -> None:
        """Only a column with many bad cells and next to no good one refuses a file."""
        present = self.table.fields[field].kinds >= TEXT
        bad = np.flatnonzero(present & ~usable)
        if self._poll.are_many(bad) and self._poll.are_few(usable):
            raise InputError(f"{self._cell(field, bad[0])}, not {noun}, like the rest; {cure}")
        if len(bad) and field not in self._warned:
            _log.warning("%s, not %s; such values are skipped", self._cell(field, bad[0]), noun)
        elif not present.any():
            _log.warning("%s: %r is empty in the first records", self._path, field)

    def _refuse_ambiguity(
        self,
        field: str,
        usable: NDArray[np.bool_],
        rule: Callable[[str, int], object],
        doubt: str,
        cure: str,
    ) -> None:
        def is_ambiguous(text: str, kind: int) -> bool:
            try:
                rule(text, kind)
            except Ambiguous:
                return True
            return False

        cells = self.table.fields[field]
        rows = np.flatnonzero((cells.kinds == TEXT) & ~usable)
        rows = rows[np.array(cells.convert(rows, is_ambiguous, False), np.bool_)]
        if self._poll.are_many(rows):
            raise InputError(f"{self._cell(field, rows[0])}, which {doubt}; {cure}")
        if len(rows):
            self._warned.add(field)
            cell = self._cell(field, rows[0])
            _log.warning("%s, which %s, so it is skipped; %s", cell, doubt, cure)

    def _object(self, refuse: bool, message: str) -> None:
        if refuse:
            raise InputError(message)
        _log.warning("%s", message)

    def _matching(self, field: str, pattern: str) -> NDArray[np.intp]:
        cells, signed = self.table.fields[field], re.compile(f"[-+]?{pattern}")
        rows = np.flatnonzero(cells.kinds[:_MATCHED] == TEXT)
        found = cells.convert(rows, lambda text, kind: bool(signed.fullmatch(text)), False)
        return rows[np.array(found, np.bool_)]

    def _cell(self, field: str, row: int) -> str:
        cells = self.table.fields[field]
        shape = shape_of(cells.data[cells.starts[row] : cells.ends[row]][:40].tobytes())
        number = self._rows[row] + 1
        return f"{self._path}, record {number}: {field!r} has the form {printable(shape)}"
