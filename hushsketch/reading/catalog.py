"""What is known of a sink so far. It reads more as questions need it, and keeps only headings."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from hushsketch.reading.folder_index import FolderIndex
from hushsketch.reading.index import Fetched, SinkIndex
from hushsketch.reading.strays import Sieve
from hushsketch.summary.searched import SearchedSummaries
from hushsketch.summary.spans import EARLIEST, LATEST, Gap, PublishedSpan
from hushsketch.summary.stored import OneJob, Stored, by_tier
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import FormatError, TransportError
from hushsketch.support.text import printable
from hushsketch.transport.address import KafkaAddress

# A sink within both of these is read at once, and is not needed again.
_SMALL_SIZE = 100
_SMALL_BYTES = 16 << 20
_KEPT_BYTES = 2 * _SMALL_BYTES


class Catalog:
    def __init__(self, address: KafkaAddress | Path) -> None:
        self._index = _index_of(address)
        self._sieve, self._job = Sieve(address), OneJob()
        self._known: list[Stored] = []
        self._places: set[str] = set()
        self._searched: list[tuple[datetime, datetime, bool]] = []
        self._is_complete = False
        self._is_misnamed = False
        self._payloads = OrderedDict[str, bytes]()  # by place, the last used last
        self._kept_bytes = 0
        self._lock = threading.RLock()

    def summaries(self) -> Summaries:
        if self._index.size <= _SMALL_SIZE:
            self._is_complete = self._admit(self._index.scan(), _SMALL_BYTES)
        if not self._is_complete:
            self._admit(self._index.edges())
            if self._is_misnamed or not (self._index.outer_ends() and self._dated_windows()):
                self._scan()
        if self._sieve.unreported and not self._known:
            raise FormatError(self._sieve.unreported[0])
        self._sieve.report()
        return Summaries(*by_tier(self._known)) if self._is_complete else SearchedSummaries(self)

    def overlapping(self, first: datetime, last: datetime, reaching: bool) -> list[Stored]:
        with self._lock:
            if not self._is_complete and not any(
                start <= first and last <= end and reached >= reaching
                for start, end, reached in self._searched
            ):
                self._search(first, last, reaching)
                self._sieve.report()
            return [stored for stored in self._known if stored.overlaps(first, last)]

    def newest(self, count: int, first: datetime, last: datetime) -> list[Stored]:
        with self._lock:
            windows, (oldest, newest) = self._dated_windows(), self.extent()
            length = max(window.end - window.start for window in windows)
            anchor = min(last, newest)
            reach = length * min(count, (newest - oldest) // length + 1)
            while True:
                is_all = reach > anchor - max(first, oldest)
                start = first if is_all else anchor - reach
                near = by_tier(self.overlapping(start, last, reaching=False))[0]
                found = [stored for stored in near if stored.lies_within(first, last)]
                if is_all or len(found) >= count:
                    return found[-count:]
                reach *= 2

    def extent(self) -> Gap:
        with self._lock:
            windows = self._dated_windows()
            first, last = self._index.outer_ends() or (LATEST, EARLIEST)
            # The oldest and the newest that are named may have turned out to be damaged.
            start = windows[0].start if windows[0].end <= first else first
            return start, max(windows[-1].end, last)

    def _search(self, first: datetime, last: datetime, reaching: bool) -> None:
        if len(self._searched) >= self._index.most_searches or (first, last) == (EARLIEST, LATEST):
            return self._scan()
        self._admit(self._index.search(first, last, reaching))
        if self._is_misnamed or self._index.has_missed(first, last, reaching):
            self._scan()
        self._searched.append((first, last, reaching))

    def _scan(self) -> None:
        self._is_complete = self._admit(self._index.scan())

    def _admit(self, found: Iterable[Fetched], most_bytes: float = float("inf")) -> bool:
        """Whether all of it came within so many bytes."""
        for place, payload, named, again in found:
            if (most_bytes := most_bytes - len(payload)) < 0:
                return False
            if place not in self._places and (stored := self._sieve.sound(place, payload)):
                heading = stored.heading
                if named and named != (heading.start, heading.end, not heading.tier):
                    self._is_misnamed = True
                if self._job.is_new(stored):
                    self._keep(place, payload)
                    stored.let_go(partial(self._payload, place, stored.checksum, again))
                    self._known.append(stored)
            self._places.add(place)
        return True

    def _dated_windows(self) -> list[PublishedSpan]:
        return sorted(span for stored in self._known if (span := stored.span) and not span.tier)

    def _payload(
        self, place: str, checksum: bytes, again: Callable[[], Iterator[Fetched]]
    ) -> bytes:
        with self._lock:
            payload = self._payloads.get(place)
            for each in again() if payload is None else ():
                self._keep(each.place, each.payload)
                payload = each.payload if each.place == place else payload
            if payload is None or not payload.endswith(checksum):
                raise TransportError(
                    f"{printable(place)} has been removed or changed since the sink was read; "
                    "read it again"
                )
            self._keep(place, payload)
            return payload

    def _keep(self, place: str, payload: bytes) -> None:
        self._kept_bytes += len(payload) - len(self._payloads.pop(place, b""))
        self._payloads[place] = payload
        while self._kept_bytes > _KEPT_BYTES and len(self._payloads) > 1:
            self._kept_bytes -= len(self._payloads.popitem(last=False)[1])


def _index_of(address: KafkaAddress | Path) -> SinkIndex:
    if isinstance(address, Path):
        return FolderIndex(address)
    from hushsketch.reading.topic_index import TopicIndex  # a folder needs no Kafka client

    return TopicIndex(address)
