"""A Kafka topic as a sink, with its ledger in a second topic."""

import contextlib
import time
from collections.abc import Callable

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from hushsketch.core.attachment import Attachment
from hushsketch.privacy.publication.claims import Release
from hushsketch.support.errors import JobError, TransportError
from hushsketch.transport import chunks, clients, topics
from hushsketch.transport.address import KafkaAddress
from hushsketch.transport.attachments import TOPIC_SUFFIX, fetch_attachment
from hushsketch.transport.sink import T, ledger_lost, window_name, written_at

LEDGER_SUFFIX = ".ledger"
_LONGEST_NAME = 249 - len(LEDGER_SUFFIX)
_LARGEST_RECORD = 1_045_000  # Azure Event Hubs hangs up on a request of over 1,046,528 bytes
_RECORD_OVERHEAD = 512
_TIMEOUT_MS = clients.TIMEOUT_SECONDS * 1000


class _Connection:
    """Clients that are dropped together after any failure."""

    def __init__(self, address: KafkaAddress) -> None:
        self._chunk_bytes: dict[str, int] = {}  # by topic
        with contextlib.ExitStack() as stack:
            self.admin: KafkaAdminClient = stack.enter_context(clients.admin(address, "sink"))
            self.consumer: KafkaConsumer = stack.enter_context(
                clients.consumer(
                    address,
                    "sink",
                    auto_offset_reset="none",
                    isolation_level="read_uncommitted",
                    fetch_max_wait_ms=1,
                )
            )
            # Repeats do no harm, and a failure is retried from the top with new clients.
            self.producer: KafkaProducer = stack.enter_context(
                clients.producer(address, "sink", flush=False, enable_idempotence=False, retries=0)
            )
            self.close = stack.pop_all().close
        self.ledger_checked = False

    def ensure_durable(self, topic: str) -> None:
        """A lost summary is never published again, so it needs all the care that its claim does."""
        if topics.describe(self.admin, topic) is None:
            topics.create_durable(self.admin, topic)

    def send_in_chunks(self, topic: str, name: str, content: bytes) -> None:
        if topic not in self._chunk_bytes:
            allowed = topics.settings_of(self.admin, topic).get("max.message.bytes")
            limit = min(int(allowed or _LARGEST_RECORD), _LARGEST_RECORD)
            self._chunk_bytes[topic] = max(limit - _RECORD_OVERHEAD, _RECORD_OVERHEAD)
        for record in chunks.split(name, content, self._chunk_bytes[topic]):
            self.send(topic, **record._asdict())

    def send(self, topic: str, **record: object) -> None:
        sent = self.producer.send(topic, partition=0, timestamp_ms=written_at(), **record)
        sent.get(clients.TIMEOUT_SECONDS)


class TopicSink:
    checksummed = True

    def __init__(self, address: KafkaAddress, patience: float, wait: bool) -> None:
        if len(address.topic) > _LONGEST_NAME or address.topic.endswith(LEDGER_SUFFIX):
            raise JobError(
                f"a sink's ledger is named by adding {LEDGER_SUFFIX}; choose a topic of at most "
                f"{_LONGEST_NAME} characters that doesn't end that way"
            )
        self._address = address
        self._ledger = TopicPartition(address.topic + LEDGER_SUFFIX, 0)
        self.ledger_name = f"topic {self._ledger.topic}"
        self._ledger_id: str | None = None
        self._connection: _Connection | None = None
        self._patience, self._expected_up = patience, wait

    @property
    def _kafka(self) -> _Connection:
        if self._connection is None:
            self._connection = _Connection(self._address)
            self._expected_up = True
        return self._connection

    def ledger_place(self, number: int) -> str:
        return f"offset {number}"

    def used(self) -> bool:
        """An end offset also remembers records that retention has removed."""
        topic = topics.describe(self._kafka.admin, self._address.topic)
        if topic is None:
            return False
        return any(self._kafka.consumer.end_offsets(list(topic.partitions), _TIMEOUT_MS).values())

    def read_ledger(self, start: int) -> list[bytes]:
        if not self._check_ledger():
            return []
        consumer = self._kafka.consumer
        end = consumer.end_offsets([self._ledger], _TIMEOUT_MS)
        if end[self._ledger] < start:
            raise ledger_lost(self.ledger_name, "was cut short while in use")
        if consumer.position(self._ledger, _TIMEOUT_MS) != start:
            consumer.seek(self._ledger, start)
        try:
            records = list(topics.read_until(consumer, end))
        except errors.OffsetOutOfRangeError:
            raise ledger_lost(self.ledger_name, "has lost its first records") from None
        if [r.offset for r in records] != list(range(start, consumer.position(self._ledger))):
            raise ledger_lost(self.ledger_name, "has gaps")
        return [record.value or b"" for record in records]

    def append_ledger(self, record: bytes) -> None:
        if self._ledger_id is None:
            self._kafka.ensure_durable(self._address.topic)
            topics.create_durable(self._kafka.admin, self._ledger.topic)
            self._check_ledger()
        self._kafka.send(self._ledger.topic, value=record)

    def write(self, release: Release) -> None:
        self._kafka.ensure_durable(self._address.topic)
        self._kafka.send_in_chunks(self._address.topic, window_name(release.claim), release.summary)

    def attach(self, attachment: Attachment) -> None:
        """In a topic of its own, since the sink's may be given a retention."""
        kafka, topic = self._kafka, self._address.topic + TOPIC_SUFFIX
        kafka.ensure_durable(topic)
        risk = "summaries could lose their candidates"
        topics.require_kept(kafka.admin, topic, topics.DURABLE, risk)
        if fetch_attachment(self._address, attachment.digest) is None:
            kafka.send_in_chunks(topic, attachment.digest, attachment.to_bytes())

    def retrying(self, step: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                with clients.explained(self._address):
                    return step()
            except clients.Unreachable:
                self.close()
                if not self._expected_up or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _check_ledger(self) -> bool:
        """Whether the ledger exists. One that can't keep the rules is refused."""
        kafka = self._kafka
        topic = topics.describe(kafka.admin, self._ledger.topic)
        if self._ledger_id is not None and (topic is None or topic.id != self._ledger_id):
            raise ledger_lost(self.ledger_name, "was deleted while in use")
        if topic is None:
            return False
        if len(topic.partitions) != 1:
            raise TransportError(
                f"the ledger {self.ledger_name} has {len(topic.partitions)} partitions, but claims "
                "need one order; use a new sink, whose ledger has one partition"
            )
        if not kafka.ledger_checked:
            risk = "a window could be published twice"
            topics.require_kept(kafka.admin, self._ledger.topic, topics.DURABLE, risk)
            kafka.consumer.assign([self._ledger])
            kafka.consumer.seek(self._ledger, 0)
            kafka.ledger_checked = True
        self._ledger_id = topic.id
        return True
