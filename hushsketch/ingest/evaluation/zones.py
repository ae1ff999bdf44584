"""Between instants and a zone's clock, both in milliseconds since 1970."""

from bisect import bisect_left
from datetime import UTC, timedelta, tzinfo
from functools import cache, lru_cache

import numpy as np

from hushsketch.ingest.values.times import Millis
from hushsketch.support.instants import DAY, from_millis

_ERA = 4096 * DAY  # a zone's changes are looked up for this long at a time


def on_clock(instants: Millis, zone: tzinfo) -> Millis:
    if zone is UTC:
        return instants
    changes, offsets = _changes_around(instants, zone)
    return instants + offsets[np.searchsorted(changes, instants, "right")]


def placed(clock: Millis, zone: tzinfo) -> Millis:
    """At the earlier offset where a change repeats or skips a time, as in a record."""
    if zone is UTC:
        return clock
    changes, offsets = _changes_around(clock, zone)
    settled = changes + np.maximum(offsets[:-1], offsets[1:])
    return clock - offsets[np.searchsorted(settled, clock, "right")]


def _changes_around(times: Millis, zone: tzinfo) -> tuple[Millis, Millis]:
    first, last = int(times.min(initial=0)) - 2 * DAY, int(times.max(initial=0)) + 2 * DAY
    return _changes(zone, first // _ERA, last // _ERA)


@lru_cache(maxsize=256)
def _changes(zone: tzinfo, first_era: int, last_era: int) -> tuple[Millis, Millis]:
    """When the offset changes, and what it is before the first change and after each."""
    changes = [at for era in range(first_era, last_era + 1) for at in _changes_in(zone, era)]
    offsets = [_offset(zone, at) for at in (first_era * _ERA, *changes)]
    return np.array(changes, np.int64), np.array(offsets, np.int64)


@cache
def _changes_in(zone: tzinfo, era: int) -> list[int]:
    """No zone has changed twice within a day."""
    changes, offset = [], _offset(zone, era * _ERA)
    for day in range(era * _ERA, (era + 1) * _ERA, DAY):
        if (later := _offset(zone, day + DAY)) != offset:
            times = range(day, day + DAY + 1, 1000)
            changes.append(times[bisect_left(times, True, key=lambda t: _offset(zone, t) == later)])
            offset = later
    return changes


def _offset(zone: tzinfo, instant: int) -> int:
    offset = from_millis(instant).astimezone(zone).utcoffset() or timedelta()
    return offset // timedelta(milliseconds=1)
