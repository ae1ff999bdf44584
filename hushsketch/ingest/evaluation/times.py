"""Operations on times. Durations are milliseconds."""

from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushsketch.config.expressions.literals import DAYS, MILLIS, MONTHS
from hushsketch.ingest.cells import Mask
from hushsketch.ingest.evaluation.value import Value, result_of
from hushsketch.ingest.evaluation.zones import on_clock, placed
from hushsketch.ingest.values.times import Millis, within_years
from hushsketch.support.instants import BEGINNING, DAY, to_millis


class Times(NamedTuple):
    instants: Millis
    clock: Millis  # in the zone; a date is at midnight here even where the zone skips that time


def _months(clock: Millis) -> Millis:
    """Since 1970."""
    return (clock // DAY).view("M8[D]").astype("M8[M]").view(np.int64)


def _first_day(months: Millis) -> Millis:
    return months.view("M8[M]").astype("M8[D]").view(np.int64)


def _monday(clock: Millis) -> Millis:
    return (clock // DAY + 3) // 7 * 7 - 3


def _iso_week(clock: Millis) -> Millis:
    thursday = _monday(clock) + 3
    return (thursday - _first_day(_months(thursday * DAY) // 12 * 12)) // 7 + 1


CALENDAR: dict[str, Callable[[Millis], Any]] = {
    "year": lambda clock: _months(clock) // 12 + 1970,
    "quarter": lambda clock: _months(clock) // 3 % 4 + 1,
    "month": lambda clock: _months(clock) % 12 + 1,
    "week": _iso_week,
    "day": lambda clock: clock // DAY - _first_day(_months(clock)) + 1,
    "hour": lambda clock: clock // MILLIS["hour"] % 24,
    "minute": lambda clock: clock // MILLIS["minute"] % 60,
    "second": lambda clock: clock // MILLIS["second"] % 60,
    "weekday": lambda clock: (clock // DAY + 3) % 7 + 1,
}


def times_of(instants: Millis, zone: tzinfo) -> tuple[Times, Mask]:
    """And which are usable."""
    usable = within_years(instants) != BEGINNING
    instants = np.where(usable, instants, 0)
    return Times(instants, on_clock(instants, zone)), usable


def repeated(moment: datetime | None, zone: tzinfo, count: int) -> Times:
    instant = clock = 0
    if moment is not None:
        local = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
        instant, clock = to_millis(local), to_millis(local.replace(tzinfo=UTC))
    return Times(np.full(count, instant), np.full(count, clock))


def truncated(times: Times, unit: str, zone: tzinfo) -> Times:
    instants, clock = times
    if unit in MILLIS:
        past = clock % MILLIS[unit]
        return Times(instants - past, clock - past)
    if unit in MONTHS:
        days = _first_day(_months(clock) // MONTHS[unit] * MONTHS[unit])
    else:
        days = _monday(clock) if unit == "week" else clock // DAY
    return Times(placed(days * DAY, zone), days * DAY)


def boundaries_between(start: Times, end: Times, unit: str, zone: tzinfo) -> Millis:
    """As DuckDB counts them. Its weeks alone are not boundaries, but whole sevens of days."""
    if unit in MONTHS:
        return _months(end.clock) // MONTHS[unit] - _months(start.clock) // MONTHS[unit]
    if unit in DAYS:
        return _whole(end.clock // DAY - start.clock // DAY, DAYS[unit])
    first, last = (truncated(each, unit, zone).instants for each in (start, end))
    return _whole(last - first, MILLIS[unit])


def elapsed(end: Times, start: Times, zone: tzinfo) -> Millis:
    """Whole days by the calendar, each as 24 hours, and then the time that passed."""
    is_forward = end.instants >= start.instants
    first = Times(*np.where(is_forward, start, end))
    last = Times(*np.where(is_forward, end, start))
    days = _whole(last.clock - first.clock, DAY) * DAY
    reached = np.where(days, placed(first.clock + days, zone), first.instants)
    return np.where(is_forward, 1, -1) * (days + last.instants - reached)


def shifted(value: Value, zone: tzinfo, months: int, days: int, millis: int) -> Value:
    """A month after 31 January is the last day of February."""
    instants, clock = value.data
    if months:
        month = _months(clock)
        day = _first_day(month + months) + clock // DAY - _first_day(month)
        clock = np.minimum(day, _first_day(month + months + 1) - 1) * DAY + clock % DAY
    if months or days:
        clock = clock + days * DAY
        usable = within_years(clock) != BEGINNING
        instants = np.where(usable, placed(np.where(usable, clock, 0), zone), BEGINNING)
    times, usable = times_of(instants + millis, zone)
    if not millis:
        times = Times(times.instants, np.where(usable & (clock % DAY == 0), clock, times.clock))
    return result_of(times, value).failing(~usable)


def spelt(times: Times) -> pa.Array:
    """A time at midnight is its date."""
    distinct, which = np.unique(times.clock, return_inverse=True)
    texts = pa.array(distinct.view("M8[ms]")).cast(pa.large_string())
    return pc.replace_substring_regex(texts, r" 00:00:00\.000$|\.000$", "").take(which)


def _whole(amounts: Millis, unit: int) -> Millis:
    return np.sign(amounts) * (np.abs(amounts) // unit)
