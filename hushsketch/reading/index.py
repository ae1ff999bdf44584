"""Finds a stretch of time in a sink without reading the rest, by the names that jobs give.

A name only says where to look. A summary's span is the one in its header.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple, Protocol

from hushsketch.summary.spans import Gap

_STAMP = r"([0-9]{8}T[0-9]{6}(?:\.[0-9]{3})?Z)"
_NAME = re.compile(rf"{_STAMP}-{_STAMP}(\.[a-z]+[0-9]+)?")  # as `sink.window_name` writes them


class NamedSpan(NamedTuple):
    start: datetime
    end: datetime
    is_window: bool

    def is_wanted(self, first: datetime, last: datetime, reaching: bool) -> bool:
        """Whether it overlaps [first, last). A rollup that ends later counts only if `reaching`."""
        overlaps = self.start < last and first < self.end
        return overlaps and (reaching or self.is_window or self.end <= last)


class Fetched(NamedTuple):
    place: str
    payload: bytes
    named: NamedSpan | None
    again: Callable[[], Iterator["Fetched"]]  # gives this, and perhaps some that follow it


class SinkIndex(Protocol):
    """Of what the sink held when the index was made. Any method may give more than is asked."""

    size: int  # in files or records
    most_searches: float  # past this many, one scan is cheaper

    def scan(self) -> Iterator[Fetched]:
        """Everything."""

    def edges(self) -> Iterator[Fetched]:
        """The oldest, the newest, and whatever a search wouldn't find."""

    def outer_ends(self) -> Gap | None:
        """Where the oldest and newest end, once `edges` is read. None rules out searching."""

    def search(self, first: datetime, last: datetime, reaching: bool) -> Iterator[Fetched]:
        """The spans that `is_wanted` accepts, unless `has_missed` then says otherwise."""

    def has_missed(self, first: datetime, last: datetime, reaching: bool) -> bool:
        """Whether a scan might find more than that search did."""


def named_span(name: str) -> NamedSpan | None:
    if match := _NAME.fullmatch(name):
        try:
            start, end = datetime.fromisoformat(match[1]), datetime.fromisoformat(match[2])
            return NamedSpan(start, end, not match[3])
        except ValueError:
            pass
    return None
