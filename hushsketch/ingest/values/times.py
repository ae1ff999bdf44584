"""Cells as instants, in milliseconds. A bad one is BEGINNING."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.time import TimeConfig
from hushsketch.ingest.cells import ARRAY, NULL, TEXT, UNTYPED, Bytes, Cells
from hushsketch.ingest.kernels import times as kernels
from hushsketch.ingest.kernels.times import BY_SIZE, DIRECTIVES, FIRST_YEAR, LAST_YEAR, LOCAL
from hushsketch.ingest.kernels.values import DONE, UNUSUAL
from hushsketch.ingest.values.written_times import from_parts, from_text
from hushsketch.support.errors import JobError
from hushsketch.support.instants import BEGINNING, DAY, from_millis, to_millis

Millis = NDArray[np.int64]

_EARLIEST = to_millis(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC))
_TOO_LATE = to_millis(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC))
_DECADE = 3650 * DAY
_LONGEST = 128
_EXACT = Context(prec=2 * _LONGEST, rounding=ROUND_FLOOR)
_EPOCH_PLACES = {"epoch-s": 0, "epoch-ms": 3, "epoch-us": 6, "epoch-ns": 9}
_LOCAL = "local-"  # before one of those: a wall clock, counted as if it were in UTC
_EPOCH_DAYS = "epoch-days"
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
_TICKS_AT_1970 = 621_355_968_000_000_000  # .NET counts tenths of a microsecond from the year 1


class TimeReader:
    """`span` is the job's public one. It settles numbers that can't be epoch times of its own."""

    def __init__(
        self, time_format: str | None, zone: tzinfo, span: tuple[int, int] | None = None
    ) -> None:
        self._places = _EPOCH_PLACES.get((time_format or "").removeprefix(_LOCAL), BY_SIZE)
        self._counts_wall_clock = self._places != BY_SIZE and time_format not in _EPOCH_PLACES
        self._in_days = time_format == _EPOCH_DAYS
        patterned = time_format is not None and self._places == BY_SIZE and not self._in_days
        self._pattern = " ".join(str(time_format).split()) if patterned else None
        self._zone, self._span = zone, None if time_format else span
        if self._pattern is not None:
            _check_pattern(self._pattern)

    @classmethod
    def of(cls, time: TimeConfig) -> "TimeReader":
        span = None
        if time.start:
            start = to_millis(time.start)
            span = start, to_millis(time.end) if time.end else start + 5 * _DECADE
        return cls(time.format, time.tzinfo, span)

    def read(self, cells: Cells) -> Millis:
        millis, marks = np.zeros(len(cells), np.int64), np.zeros(len(cells), np.uint8)
        typed = None if cells.moments is None else (cells.moments != UNTYPED) & (cells.kinds > NULL)
        if typed is None or not typed.all():
            self._read_usual(cells, millis, marks)
        if cells.moments is not None and typed is not None:
            np.copyto(millis, cells.moments >> 1, where=typed)
            np.copyto(marks, np.where(cells.moments & 1, LOCAL, DONE), "unsafe", typed)
            marks[typed & (within_years(millis) == BEGINNING)] = 0
        if not (marks == DONE).all():
            if self._zone is not UTC:
                local = marks == LOCAL
                millis[local] -= self._offsets(millis[local])
            millis[marks == 0] = BEGINNING
            rows = np.flatnonzero(marks == UNUSUAL)
            millis[rows] = cells.convert(rows, self.millis_of, BEGINNING)
        if self._counts_wall_clock and self._zone is not UTC:
            counted = (cells.kinds < ARRAY) & (within_years(millis) != BEGINNING)
            counted &= True if typed is None else ~typed
            millis[counted] -= self._offsets(millis[counted])
        return within_years(millis)

    def _read_usual(self, cells: Cells, millis: Millis, marks: Bytes) -> None:
        if self._pattern is not None:
            defaults = np.array([0, 1, 1, 0, 0, 0, 0])
            steps = _steps(self._pattern)
            kernels.read_patterned_times(cells.arrays, steps, defaults, millis, marks)
        elif self._in_days:
            marks[cells.kinds > NULL] = UNUSUAL
        else:
            kernels.read_times(cells.arrays, self._places, millis, marks)
            earliest = self._span[0] - _DECADE if self._span else _EARLIEST
            marks[(marks != 0) & ((millis < earliest) | (millis >= _TOO_LATE))] = UNUSUAL
        marks[cells.kinds >= ARRAY] = UNUSUAL

    def millis_of(self, text: str, kind: int = TEXT) -> int:
        text = " ".join(text.split())
        if len(text) > _LONGEST:
            raise ValueError("too long for a time")
        if kind >= ARRAY:
            moment = from_parts(text, self._zone)
        elif self._pattern is not None:
            moment = _patterned(text, self._pattern)
        elif self._in_days:
            moment = _day(int(text))
        elif _NUMBER.fullmatch(text.lower()):
            return self._number(text)
        elif self._places == BY_SIZE:
            moment = from_text(text, self._zone)
        else:
            raise ValueError("not a number")
        return self._placed(moment)

    def _placed(self, moment: datetime) -> int:
        return to_millis(moment if moment.tzinfo else moment.replace(tzinfo=self._zone))

    def _number(self, text: str) -> int:
        millis = self._epoch(Decimal(text))
        if self._places != BY_SIZE or not text.isdigit():
            return millis
        if len(text) == 14 and millis == BEGINNING:
            return self._placed(datetime.strptime(text, "%Y%m%d%H%M%S"))
        if self._span and millis < self._span[0] - _DECADE and len(text) in _OTHER_READINGS:
            with suppress(ValueError, OverflowError):
                other = self._placed(_OTHER_READINGS[len(text)](int(text)))
                if self._span[0] <= other < self._span[1]:
                    return other
        return millis

    def _epoch(self, number: Decimal) -> int:
        places = self._places
        if places == BY_SIZE:
            places = 3 * sum(number.copy_abs() >= 10**digits for digits in (11, 14, 17))
        millis = int(_EXACT.to_integral_value(_EXACT.scaleb(number, 3 - places)))
        return millis if _EARLIEST <= millis < _TOO_LATE else BEGINNING

    def _offsets(self, local: Millis) -> Millis:
        """Asks the zone once per day, and once per distinct time on days that change the clock."""
        days, day_of = np.unique(local // DAY * DAY, return_inverse=True)
        morning, night = self._each_offset(days), self._each_offset(days + DAY - 1)
        offsets, changing = morning[day_of], (morning != night)[day_of]
        seconds, second_of = np.unique(local[changing] // 1000 * 1000, return_inverse=True)
        offsets[changing] = self._each_offset(seconds)[second_of]
        return offsets

    def _each_offset(self, local: Millis) -> Millis:
        instants = [to_millis(from_millis(t).replace(tzinfo=self._zone)) for t in local.tolist()]
        return local - np.array(instants, np.int64)


def within_years(millis: Millis) -> Millis:
    return np.where((millis >= _EARLIEST) & (millis < _TOO_LATE), millis, BEGINNING)


def _day(number: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(days=number)


_OTHER_READINGS: dict[int, Callable[[int], datetime]] = {  # by the number of digits
    5: _day,
    12: lambda number: datetime.strptime(str(number), "%Y%m%d%H%M"),
    18: lambda ticks: _day(0) + timedelta(microseconds=(ticks - _TICKS_AT_1970) // 10),
}


def _patterned(text: str, pattern: str) -> datetime:
    """Go and Java print up to nine digits of a fraction, and none if it is zero."""
    try:
        return datetime.strptime(text, pattern)
    except ValueError:
        if not (fraction := re.search(r"[.,]%f", pattern)):
            raise
    if (shorter := re.sub(r"([.,]\d{6})\d+", r"\1", text)) != text:
        return datetime.strptime(shorter, pattern)
    return datetime.strptime(text, pattern.replace(fraction[0], ""))


def _steps(pattern: str) -> NDArray[np.int64]:
    """No steps, so that every cell is UNUSUAL, if only strptime knows the pattern."""
    steps: list[int] = []
    for directive, literal in re.findall(r"%(.)|(.)", pattern, re.DOTALL):
        if directive and directive not in DIRECTIVES:
            return np.zeros(0, np.int64)
        steps += [~DIRECTIVES.index(directive)] if directive else literal.encode()
    return np.array(steps, np.int64)


def _check_pattern(pattern: str) -> None:
    if "%Z" in pattern:
        raise JobError(
            "time.format: zone names (%Z) are ambiguous; use %z for an offset, or write the name "
            "into the pattern and set `time.zone`"
        )
    moment = datetime(2025, 1, 31, tzinfo=UTC)
    try:
        sound = datetime.strptime(moment.strftime(pattern), pattern).year == moment.year
    except (ValueError, re.error):
        sound = False
    if not sound:
        raise JobError(
            f"time.format: {pattern!r} is neither a strptime pattern with a year, such as "
            f'"%d/%m/%Y %H:%M", nor one of {", ".join([*_EPOCH_PLACES, _EPOCH_DAYS])}'
        )
