"""Batches and seals from a topic, for the local engine. KafkaFeed.java does the same for Flink."""

import contextlib
import logging
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from kafka import Deserializer, KafkaConsumer, TopicPartition, errors

from hushsketch.config.input import InputConfig
from hushsketch.config.job import Job
from hushsketch.ingest.batch import Records
from hushsketch.ingest.cells import KEPT_BYTES
from hushsketch.ingest.key_and_headers import records_of
from hushsketch.jobs.prober import Prober
from hushsketch.operators.dropped import Place, offsets_to_read
from hushsketch.operators.launch import Source
from hushsketch.pipeline.clock import SEAL_HEADER, logged_seal
from hushsketch.pipeline.intake import with_horizon
from hushsketch.pipeline.seals import PartitionSeals, TopicSeals
from hushsketch.support.errors import JobError
from hushsketch.transport import clients
from hushsketch.transport.address import KafkaAddress
from hushsketch.transport.sampling import Trim

_log = logging.getLogger("hushsketch")

_POLL_MILLIS = 100
# Kafka's own limits count compressed bytes, so polls are small and a batch takes several.
_RECORDS_PER_POLL = 250
_POLLS_PER_BATCH = 40
_HELD_BYTES = 64 << 20
_VALUES_ONLY = InputConfig()


def read_sealed(
    address: KafkaAddress, source: Source, job: Job, seals: TopicSeals | None = None
) -> Iterator[tuple[Records | None, int]]:
    """Yields (batch, its seal), and after each poll (None, the seal of the whole topic)."""
    clock, seals = source.clock, seals or TopicSeals(source.clock, source.starts)
    config, readers = job.input, dict[TopicPartition, PartitionReader]()
    trim = Trim(KEPT_BYTES, {SEAL_HEADER, *config.headers})
    trimmed = {"key_deserializer": trim if config.key else _NoKey(), "value_deserializer": trim}
    with (
        contextlib.closing(Prober(address, clock)) as prober,
        clients.consumer(address, "source", auto_offset_reset="none", **trimmed) as consumer,
    ):
        while seals.sealed < clock.end:
            idle = not readers or _held_bytes(readers) >= _HELD_BYTES
            for probe in prober.taken(_POLL_MILLIS / 1000 if idle else 0):
                for warning in seals.follow(probe):
                    _log.warning(warning)
            if len(readers) < len(seals.partitions):
                places = {TopicPartition(address.topic, n): p for n, p in seals.partitions.items()}
                consumer.assign(list(places))
                for partition in places.keys() - readers.keys():
                    readers[partition] = PartitionReader(places[partition], not clock.live, config)
                    consumer.seek(partition, places[partition].offset)
            try:
                if readers:
                    _poll(consumer, readers)
                for partition, reader in readers.items():
                    yield from reader.batches()
                    reader.advance(consumer.position(partition) or 0)
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
                awaited = {each.partition: reader.awaited for each, reader in readers.items()}
                for number, offset in offsets_to_read(address, job, clock, awaited).items():
                    consumer.seek(TopicPartition(address.topic, number), offset)
            yield None, seals.sealed


class _NoKey(Deserializer):
    def deserialize(self, topic: str, headers: list[Any], data: bytes | None) -> None:
        return None


class PartitionReader:
    """Turns one partition's records into batches. Those that no probe covers yet wait here."""

    def __init__(
        self, seals: PartitionSeals, seals_in_log: bool, config: InputConfig = _VALUES_ONLY
    ) -> None:
        self._config = config
        self.seals = seals
        self.held_bytes = 0
        self._seals_in_log = seals_in_log
        self._held: deque[Any] = deque()

    @property
    def is_waiting(self) -> bool:
        return bool(self._held) and not self.seals.covers(self._held[-1].offset)

    @property
    def awaited(self) -> Place:
        offset = max(self.seals.offset, self._held[-1].offset + 1 if self._held else 0)
        return Place(offset, self.seals.sealed)

    def hold(self, records: list[Any]) -> None:
        self._held.extend(records)
        self.held_bytes += sum(map(_size, records))

    def batches(self) -> Iterator[tuple[Records, int]]:
        for (sealed, horizon), group in groupby(self._covered(), key=lambda event: event[0]):
            records = records_of(self._config, [record for _, record in group])
            yield with_horizon(records, horizon), sealed

    def advance(self, position: int) -> None:
        """Only the consumer's position moves past transaction markers."""
        self.seals.advance(self._held[0].offset if self._held else position)

    def _covered(self) -> Iterator[tuple[tuple[int, int], Any]]:
        held, seals = self._held, self.seals
        while held and seals.covers(held[0].offset):
            record = held.popleft()
            self.held_bytes -= _size(record)
            if not seals.take(record.offset, record.timestamp):
                continue
            if self._seals_in_log and (seal := logged_seal(record)) is not None:
                seals.seal(seal)
            else:
                yield (seals.sealed, seals.horizon), record


def _size(record: Any) -> int:
    size = len(record.value or b"") + len(record.key or b"")
    return size + sum(len(value or b"") for _, value in record.headers) if record.headers else size


def _held_bytes(readers: dict[TopicPartition, PartitionReader]) -> int:
    return sum(reader.held_bytes for reader in readers.values())


def _poll(consumer: KafkaConsumer, readers: dict[TopicPartition, PartitionReader]) -> None:
    for partition, reader in readers.items():
        (consumer.pause if reader.is_waiting else consumer.resume)(partition)
    for number in range(_POLLS_PER_BATCH):
        if _held_bytes(readers) >= _HELD_BYTES:
            return
        try:
            polled = consumer.poll(0 if number else _POLL_MILLIS, _RECORDS_PER_POLL)
        except MemoryError:
            raise _out_of_memory(readers) from None
        for partition, records in polled.items():
            readers[partition].hold(records)
        if sum(map(len, polled.values())) < _RECORDS_PER_POLL:
            return


def _out_of_memory(readers: dict[TopicPartition, PartitionReader]) -> JobError:
    places = ", or ".join(
        f"offset {reader.seals.offset} of partition {partition.partition}"
        for partition, reader in readers.items()
        if reader.seals.pending
    )
    return JobError(
        f"a compressed batch of topic {next(iter(readers)).topic}"
        f"{f', from {places} on,' if places else ''} inflates to more than memory can hold; "
        "allow more, use the Flink engine, or drop the batch with kafka-delete-records.sh"
    )
