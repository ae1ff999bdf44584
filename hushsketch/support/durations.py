"""Lengths of time as job files write them, and the grids of periods that they lay out."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from hushsketch.support.instants import DAY, from_millis, to_millis

_MEAN_MONTH = 2_629_746_000
_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": DAY, "w": 7 * DAY}
_LONGEST = 1200 * _MEAN_MONTH
PATTERN = r"^(\d{1,12}) ?(ms|s|mo|m|h|d|w)$"


@dataclass(frozen=True)
class Duration:
    count: int
    unit: str

    @classmethod
    def parse(cls, text: object) -> "Duration":
        match = re.match(PATTERN, text.strip()) if isinstance(text, str) else None
        if not match:
            raise ValueError(
                f"{text!r} is not a length of time; write a whole number and a unit, such as "
                "30s, 5m, 1h, 7d, 2w or 1mo"
            )
        duration = cls(int(match[1]), match[2])
        if duration.millis > _LONGEST:
            raise ValueError(f"{text} is over a hundred years; choose a shorter length")
        return duration

    @property
    def millis(self) -> int:
        """The usual length: months, and days that change the clock, differ from it."""
        return self.count * (_MEAN_MONTH if self.unit == "mo" else _UNITS[self.unit])

    @property
    def follows_calendar(self) -> bool:
        return self.unit in ("d", "w", "mo")

    def divides(self, longer: "Duration") -> bool:
        if longer.unit == "mo" and self.unit != "mo":
            return DAY % self.millis == 0
        return (self.unit == "mo") == (longer.unit == "mo") and longer.millis % self.millis == 0

    def terms(self) -> str:
        """Its stored form."""
        return f"{self.count}{self.unit}"

    def __str__(self) -> str:
        return self.terms()


def made_of(lengths: Sequence[Duration], place: int) -> int:
    """The place of the last length before this one that divides it, or else 0."""
    return max((n for n in range(place) if lengths[n].divides(lengths[place])), default=0)


@dataclass(frozen=True)
class Grid:
    """Back-to-back periods. Period 0 starts at `origin`; days and longer follow `zone`."""

    origin: int
    length: Duration
    zone: tzinfo

    @classmethod
    def natural(cls, length: Duration, zone: tzinfo) -> "Grid":
        """Days start at midnight, weeks on Monday, and months on the first."""
        # A Monday, and recent enough for every zone to have its present offset.
        return cls(to_millis(datetime(2024, 1, 1, tzinfo=zone)), length, zone)

    def boundary(self, index: int) -> int:
        if self.is_even:
            return self.origin + index * self.length.millis
        local = from_millis(self.origin).astimezone(self.zone)
        if self.length.unit != "mo":
            return to_millis(local + timedelta(milliseconds=index * self.length.millis))
        year, month = divmod(local.year * 12 + local.month - 1 + index * self.length.count, 12)
        day = min(local.day, calendar.monthrange(year, month + 1)[1])
        return to_millis(local.replace(year=year, month=month + 1, day=day))

    def indices(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        guesses = (times - self.origin) // self.length.millis
        if self.is_even:
            return guesses
        # The calendar strays from the usual length: by over a day, across the date line.
        unsure = np.arange(len(times))
        while len(unsure):
            distinct, position = np.unique(guesses[unsure], return_inverse=True)
            edges = [(self.boundary(i), self.boundary(i + 1)) for i in distinct.tolist()]
            starts, ends = np.array(edges, np.int64)[position].T
            steps = (times[unsure] >= ends).astype(np.int64) - (times[unsure] < starts)
            guesses[unsure] += steps
            unsure = unsure[steps != 0]
        return guesses

    def index(self, time: int) -> int:
        return int(self.indices(np.array([time], np.int64))[0])

    @property
    def is_even(self) -> bool:
        return self.length.unit != "mo" and (self.zone is UTC or not self.length.follows_calendar)
