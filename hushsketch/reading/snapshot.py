"""What a catalog needs of a folder or a topic."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from typing import NamedTuple, Protocol

_STAMP = r"([0-9]{8}T[0-9]{6}(?:\.[0-9]{3})?Z)"
_NAME = re.compile(rf"{_STAMP}-{_STAMP}(?:\.[a-z]+([0-9]+))?")  # as `sink.window_name` writes them


class SummaryName(NamedTuple):
    """What a file's name, a record's key or a claim says of a summary."""

    start: datetime
    end: datetime
    tier: int


class Fetched(NamedTuple):
    place: str
    payload: bytes
    name: SummaryName | None
    again: Callable[[], Iterator["Fetched"]]  # gives this, and perhaps those that follow it


class Snapshot(Protocol):
    """What a sink held when it was opened. Any method may give repeats, strays and extras."""

    size: int  # in files or records
    one_place_per_name: bool  # so that what `fetch` doesn't give, `scan` wouldn't either

    def scan(self) -> Iterator[Fetched]:
        """Everything."""

    def names(self) -> Collection[SummaryName]:
        """Of all that was published, without reading any of it. Empty if there is no telling."""

    def edges(self) -> Iterator[Fetched]:
        """The first summary, the last, and whatever has no name and is cheap to find."""

    def fetch(self, names: Collection[SummaryName]) -> Iterator[Fetched]:
        """Those of `names` that it can find without a scan."""


def parse_name(text: str) -> SummaryName | None:
    if match := _NAME.fullmatch(text):
        with contextlib.suppress(ValueError):
            start, end = datetime.fromisoformat(match[1]), datetime.fromisoformat(match[2])
            return SummaryName(start, end, int(match[3] or 0))
    return None
