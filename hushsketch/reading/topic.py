"""Reads a topic sink. Its ledger lists what it holds.

A job writes each summary just after its claim, so records lie in the ledger's order, whatever the
order of their windows. A name's position in the ledger is its rank, and a search bisects on ranks.
Repeats and racing writers can mislead it; then it finds nothing, and the catalog reads everything.
"""

import contextlib
import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property, partial
from itertools import count, islice, takewhile
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from hushsketch.privacy.publication.claims import Claim
from hushsketch.reading.snapshot import Fetched, SummaryName, parse_name
from hushsketch.support.errors import FormatError, TransportError
from hushsketch.support.instants import from_millis
from hushsketch.transport import clients, ledger_format, topics
from hushsketch.transport.address import KafkaAddress
from hushsketch.transport.chunks import Joiner, digest_in
from hushsketch.transport.topic_sink import LEDGER_SUFFIX

_PROBE_BYTES = 1 << 14  # a broker sends at least one batch, whatever its size
_MOST_STRAYS = 100  # in a row, before a probe gives up
_NEAR_RANKS = 8  # so many summaries are cheaper to read past than to search past
_FEW_RANKS = 64  # up to this many are fetched one at a time, so as to fetch no others
_CHECK_SECONDS = 5
_PATIENCE_SECONDS = 120


class TopicSnapshot:
    """It holds no connection between calls, so it needs no closing and survives a fork."""

    one_place_per_name = False

    def __init__(self, address: KafkaAddress) -> None:
        self._address = address
        self._offsets = {key: held for key, held in _readable_offsets(address).items() if held}
        self._probed: dict[int, int] = {}  # ranks, by offset
        self.size = sum(map(len, self._offsets.values()))
        self._fetches_left = max(20, self.size // 200)  # after these, one scan is cheaper

    def scan(self) -> Iterator[Fetched]:
        for partition, offsets in self._offsets.items():
            yield from self._read_on(partition, offsets.start, 8 << 20)

    def names(self) -> Collection[SummaryName]:
        return self._ranks.keys()

    def edges(self) -> Iterator[Fetched]:
        with self._consumer(_PROBE_BYTES) as prober:
            (offsets,) = self._offsets.values()
            named = (r for r in self._records_from(prober, offsets.start) if _name_in_key(r))
            yield from islice(self._joined(named), 1)
            yield from self._read_ranks(prober, len(self._ranks) - 1, len(self._ranks) - 1)

    def fetch(self, names: Collection[SummaryName]) -> Iterator[Fetched]:
        self._fetches_left -= 1
        if self._fetches_left >= 0:
            with self._consumer(_PROBE_BYTES) as prober:
                for first, last in _runs(self._ranks[name] for name in names):
                    yield from self._read_ranks(prober, first, last)

    @cached_property
    def _ranks(self) -> dict[SummaryName, int]:
        """Empty without a whole ledger. A copied sink may have none, or a reader no right to it."""
        address = KafkaAddress(self._address.servers, self._address.topic + LEDGER_SUFFIX)
        with contextlib.suppress(TransportError, FormatError, OverflowError):
            (partition, offsets), *others = _readable_offsets(address).items()
            if len(self._offsets) == 1 and not (others or offsets.start):
                with self._consumer(1 << 20) as consumer:
                    claimed = map(_name_in_claim, _records(consumer, partition, offsets))
                    distinct = dict.fromkeys(filter(None, claimed))
                    return {name: rank for rank, name in enumerate(distinct)}
        return {}

    def _read_ranks(self, prober: KafkaConsumer, first: int, last: int) -> Iterator[Fetched]:
        start, is_few = self._search(prober, first), last - first < _FEW_RANKS
        with contextlib.nullcontext(prober) if is_few else self._consumer(8 << 20) as consumer:
            records = self._records_from(consumer, start)
            yield from self._joined(takewhile(lambda r: (self._rank_of(r) or 0) <= last, records))

    def _search(self, prober: KafkaConsumer, rank: int) -> int:
        """The offset after the last record of a lower rank."""
        (offsets,) = self._offsets.values()
        low, high, below, above = offsets.start - 1, offsets.stop, -1, len(self._ranks)
        guess = rank  # which is right if every summary took one record
        for step in count(1):
            if high - low <= 1:
                break
            guess = min(max(guess, low + 1), high - 1)
            if (found := self._rank_at(prober, guess)) < rank:
                low, below = guess, found
            else:
                high, above = guess, found
            # Summaries are of like sizes, so interpolate. Halving at times bounds the worst case.
            share = (rank - 0.5 - below) / (above - below) if step % 4 else 0.5
            guess = low + round((high - low) * share)
        return high

    def _rank_at(self, prober: KafkaConsumer, offset: int) -> int:
        """Of the first summary from this offset on, or past all ranks if there is none near."""
        if offset not in self._probed:
            near = map(self._rank_of, islice(self._records_from(prober, offset), _MOST_STRAYS))
            self._probed[offset] = next((r for r in near if r is not None), len(self._ranks))
        return self._probed[offset]

    def _rank_of(self, record: Any) -> int | None:
        name = _name_in_key(record)
        return self._ranks.get(name) if name else None

    def _records_from(self, consumer: KafkaConsumer, start: int) -> Iterator[Any]:
        ((partition, offsets),) = self._offsets.items()
        return _records(consumer, partition, range(start, offsets.stop))

    def _read_on(
        self, partition: TopicPartition, start: int, fetch_bytes: int = 2 << 20
    ) -> Iterator[Fetched]:
        with self._consumer(fetch_bytes) as consumer:
            offsets = range(start, self._offsets[partition].stop)
            yield from self._joined(_records(consumer, partition, offsets))

    def _joined(self, records: Iterable[Any]) -> Iterator[Fetched]:
        joiner, starts = Joiner(), dict[bytes, int]()  # where each summary's chunks begin
        for record in records:
            digest = digest_in(record.headers)
            start = starts.setdefault(digest, record.offset) if digest else record.offset
            if payload := joiner.add(record.value, record.headers):
                starts.pop(digest or b"", None)
                partition = TopicPartition(record.topic, record.partition)
                again = partial(self._read_on, partition, start)
                yield Fetched(topics.place_of(record), payload, _name_in_key(record), again)

    def _consumer(self, fetch_bytes: int) -> AbstractContextManager[KafkaConsumer]:
        return clients.consumer(
            self._address,
            "sink",
            fetch_max_wait_ms=10,
            retry_backoff_ms=10,
            max_partition_fetch_bytes=fetch_bytes,
        )


def follow_topic(address: KafkaAddress) -> Iterator[tuple[str, bytes]]:
    """Starts again from the beginning after an outage, or when the topic changes shape."""
    topics.find_topic(address, "sink")  # a wrong address fails at once
    last_contact = time.monotonic()
    while True:
        try:
            with (
                clients.admin(address, "sink") as admin,
                clients.consumer(address, "sink", fetch_max_wait_ms=500) as consumer,
            ):
                while (topic := topics.describe(admin, address.topic)) is None:
                    last_contact = time.monotonic()
                    time.sleep(0.5)
                consumer.assign(topic.partitions)
                joiner = Joiner()
                while topics.describe(admin, address.topic) == topic:
                    for record in _poll_a_while(consumer):
                        if payload := joiner.add(record.value, record.headers):
                            yield topics.place_of(record), payload
                    last_contact = time.monotonic()
        except clients.Unreachable:
            if time.monotonic() > last_contact + _PATIENCE_SECONDS:
                raise
            time.sleep(0.5)


def _poll_a_while(consumer: KafkaConsumer) -> Iterator[Any]:
    deadline = time.monotonic() + _CHECK_SECONDS
    while time.monotonic() < deadline:
        for records in consumer.poll(timeout_ms=500).values():
            yield from records


def _readable_offsets(address: KafkaAddress) -> dict[TopicPartition, range]:
    with clients.admin(address, "sink") as admin:
        partitions = topics.partitions_of(admin, address)
        starts, written, ends = (
            offsets(admin, partitions)
            for offsets in (topics.log_starts, topics.log_ends, topics.stable_ends)
        )
    for partition, end in ends.items():
        if end < written[partition]:
            logging.getLogger("hushsketch").warning(
                f"an open transaction at topic {address.topic}, partition {partition.partition}, "
                f"offset {end} hides any later summaries; have its producer commit or abort"
            )
    return {each: range(starts[each], ends[each]) for each in partitions}


def _records(consumer: KafkaConsumer, partition: TopicPartition, offsets: range) -> Iterator[Any]:
    consumer.assign([partition])
    consumer.seek(partition, offsets.start)
    records = topics.read_until(consumer, {partition: offsets.stop})
    return takewhile(lambda record: record.offset < offsets.stop, records)


def _runs(ranks: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of ranks that lie near one another."""
    runs: list[tuple[int, int]] = []
    for rank in sorted(ranks):
        is_near = runs and rank - runs[-1][1] <= _NEAR_RANKS
        runs.append((runs.pop()[0] if is_near else rank, rank))
    return runs


def _name_in_key(record: Any) -> SummaryName | None:
    return parse_name((record.key or b"").partition(b" ")[0].decode("latin-1"))


def _name_in_claim(record: Any) -> SummaryName | None:
    claim = ledger_format.decode(record.value or b"", "", checksummed=True)
    if isinstance(claim, Claim) and claim.start is not None and claim.end is not None:
        return SummaryName(from_millis(claim.start), from_millis(claim.end), claim.tier)
    return None
