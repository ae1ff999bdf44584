"""Finds summaries in a topic, by the names in their keys.

A job writes them in the order of their ends, so a search bisects. But a backfill or a second run
can leave them in any order, which no sample of records is sure to show. The ledger lists all that
was published, so every search is checked against it. Without a ledger, the whole topic is read.
"""

import contextlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from kafka import KafkaConsumer

from hushsketch.privacy.publication.claims import Claim
from hushsketch.reading.index import Fetched, NamedSpan, named_span
from hushsketch.reading.ordered_log import OrderedLog
from hushsketch.summary.spans import Gap
from hushsketch.support.errors import FormatError, TransportError
from hushsketch.support.instants import from_millis
from hushsketch.transport import clients, ledger_format, topics
from hushsketch.transport.address import KafkaAddress
from hushsketch.transport.chunks import Joiner, digest_in
from hushsketch.transport.topic_payloads import place_of, readable_offsets
from hushsketch.transport.topic_sink import LEDGER_SUFFIX

_FEW_RECORDS = 64  # up to this many are fetched one at a time, so as to fetch no others
_NEAR_RECORDS = 8
_PROBE_BYTES = 1 << 14  # a broker sends at least one batch, whatever its size
_READ_AHEAD_BYTES = 8 << 20
_READ_AHEAD_RECORDS = 500
_TICK = timedelta(microseconds=1)


class TopicIndex:
    """It holds no connection between calls, so it needs no closing and survives a fork."""

    def __init__(self, address: KafkaAddress) -> None:
        self._address = address
        offsets = readable_offsets(address)
        self._logs = [OrderedLog(*each, _span_in_key) for each in offsets.items() if each[1]]
        self._tail = 0  # from here on, `edges` gives everything
        self._outer_ends: Gap | None = None
        self._claimed: list[NamedSpan] = []  # in the ledger's order
        self._found: set[NamedSpan | None] = set()
        self.size = sum(map(len, offsets.values()))
        self.most_searches: float = max(20, self.size // 200)

    def scan(self) -> Iterator[Fetched]:
        with self._consumer() as consumer:
            for log in self._logs:
                records = log.records(consumer, log.offsets[0], log.offsets.stop)
                yield from self._joined(log, records)

    def edges(self) -> Iterator[Fetched]:
        if len(self._logs) != 1 or not (claimed := self._read_ledger()):
            return
        (log,), self._claimed = self._logs, claimed
        with self._consumer(_PROBE_BYTES) as consumer:
            self._tail = log.in_order_until(consumer)
            if (first := log.end_at(consumer, log.offsets[0])) is None:
                return
            ends = [span.end for span in claimed]
            if log.offsets[0] and first in ends:  # retention has taken what was published before
                ends = ends[ends.index(first) :]
            oldest, newest = min(ends), max(ends)
            yield from self._read(consumer, self._tail, log.offsets.stop)
            for end in (oldest, newest):
                yield from self._ending(consumer, end - _TICK, end)
        found = {span.end for span in self._found if span}
        if oldest in found and newest in found:
            self._outer_ends = min(found), max(found)

    def outer_ends(self) -> Gap | None:
        return self._outer_ends

    def search(self, first: datetime, last: datetime, reaching: bool) -> Iterator[Fetched]:
        oldest, newest = self._outer_ends or (last, last)
        with self._consumer(_PROBE_BYTES) as consumer:
            yield from self._ending(consumer, first, last)
            if reaching:
                ends = {
                    span.end
                    for span in self._claimed
                    if not span.is_window and span.start < last < span.end
                }
                # Sliding spans end with every window, and are cheaper to read than to search for.
                for start, end in _runs(ends, (newest - oldest) / self.size * _NEAR_RECORDS):
                    yield from self._ending(consumer, start - _TICK, end)

    def has_missed(self, first: datetime, last: datetime, reaching: bool) -> bool:
        wanted = (span for span in self._claimed if span.is_wanted(first, last, reaching))
        return not self._found.issuperset(wanted)

    def _ending(
        self, consumer: KafkaConsumer, first: datetime, last: datetime
    ) -> Iterator[Fetched]:
        """What ends after `first`, up to the end of the window that holds `last`."""
        (log,) = self._logs
        start = log.first_after(consumer, first, log.offsets[0], self._tail)
        stop = log.first_after(consumer, last - _TICK, start, self._tail)
        if end := log.end_at(consumer, stop):
            stop = log.first_after(consumer, end, stop, self._tail)
        # The tail may begin among one summary's chunks.
        return self._read(consumer, start, stop if stop < self._tail else log.offsets.stop)

    def _read_ledger(self) -> list[NamedSpan]:
        """Nothing, unless it is whole. A copied sink may have none, or a reader no right to it."""
        address = KafkaAddress(self._address.servers, self._address.topic + LEDGER_SUFFIX)
        with contextlib.suppress(TransportError, FormatError, OverflowError):
            (partition, offsets), *others = readable_offsets(address).items()
            if not (others or offsets.start):
                with self._consumer(1 << 20) as consumer:
                    consumer.assign([partition])
                    records = topics.read_until(consumer, {partition: offsets.stop})
                    records = (record for record in records if record.offset in offsets)
                    return list(filter(None, map(_span_of_claim, records)))
        return []

    def _read(self, prober: KafkaConsumer, start: int, stop: int) -> Iterator[Fetched]:
        (log,) = self._logs
        is_few = stop - start <= _FEW_RECORDS
        with contextlib.nullcontext(prober) if is_few else self._consumer() as consumer:
            yield from self._joined(log, log.records(consumer, start, stop))

    def _again(self, log: OrderedLog, start: int, stop: int) -> Iterator[Fetched]:
        """Reads on for a while past `stop`, since summaries tend to be opened in order."""
        with self._consumer(_READ_AHEAD_BYTES // 4) as consumer:
            records = log.records(consumer, start, log.offsets.stop)
            yield from self._joined(log, _until_a_while_after(records, stop))

    def _joined(self, log: OrderedLog, records: Iterable[Any]) -> Iterator[Fetched]:
        joiner, starts = Joiner(), dict[bytes | None, int]()
        for record in records:
            digest = digest_in(record.headers)
            starts.setdefault(digest, record.offset)
            payload = joiner.add(record.value, record.headers)
            start = starts.pop(digest) if payload or digest is None else 0
            if payload:
                place = place_of(record.topic, record.partition, record.offset)
                again = partial(self._again, log, start, record.offset + 1)
                yield Fetched(place, payload, named := _span_in_key(record), again)
                self._found.add(named)  # only now, so that one that was refused is sought again

    def _consumer(self, fetch_bytes: int = 8 << 20) -> AbstractContextManager[KafkaConsumer]:
        return clients.consumer(
            self._address,
            "sink",
            fetch_max_wait_ms=10,
            retry_backoff_ms=10,
            max_partition_fetch_bytes=fetch_bytes,
        )


def _runs(moments: Iterable[datetime], near: timedelta) -> list[Gap]:
    """The first and last of each run of moments that lie near one another."""
    runs: list[Gap] = []
    for moment in sorted(moments):
        is_near = runs and moment - runs[-1][1] <= near
        runs.append((runs.pop()[0] if is_near else moment, moment))
    return runs


def _until_a_while_after(records: Iterable[Any], stop: int) -> Iterator[Any]:
    ahead = 0
    for record in records:
        ahead += len(record.value or b"") * (record.offset >= stop)
        if ahead > _READ_AHEAD_BYTES or record.offset >= stop + _READ_AHEAD_RECORDS:
            return
        yield record


def _span_in_key(record: Any) -> NamedSpan | None:
    return named_span((record.key or b"").partition(b" ")[0].decode("latin-1"))


def _span_of_claim(record: Any) -> NamedSpan | None:
    claim = ledger_format.decode(record.value or b"", "", checksummed=True)
    if isinstance(claim, Claim) and claim.start is not None and claim.end is not None:
        return NamedSpan(from_millis(claim.start), from_millis(claim.end), not claim.tier)
    return None
