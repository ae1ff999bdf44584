"""The protocol over Kafka: sending envelopes, running the shuffler, and awaiting its output."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kafka import errors

from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.privacy.publication.ledger import Outcome
from hushsketch.shuffle.analyzer import belongs, require_output
from hushsketch.shuffle.chunk import CHUNK_BYTES, Chunk, Manifest
from hushsketch.shuffle.outbox import Outbox
from hushsketch.shuffle.round import Round
from hushsketch.shuffle.shuffler import Shuffler, Verdict
from hushsketch.support.errors import FormatError, JobError, TransportError
from hushsketch.support.instants import now_millis, to_millis
from hushsketch.transport import clients, topics
from hushsketch.transport.address import KafkaAddress, Location, parse_address
from hushsketch.transport.publisher import Publisher, open_publisher

_GRACE_MS = 2000  # lets a broker finish appending what it stamped just before the deadline
_SPARE_RETENTION_MS = 7 * 24 * 3600 * 1000
_RECORD_BYTES = CHUNK_BYTES + 4096
_LEDGER_TERMS = {"content": "shuffled messages"}
_TIMEOUT_MS = clients.TIMEOUT_SECONDS * 1000


@dataclass(frozen=True)
class ShuffleReport:
    verdicts: Mapping[Verdict, int]  # on the envelopes that the topic holds now
    sent: Manifest | None  # None if an earlier run had sent everything


def open_round(round: Round, envelopes: Location) -> topics.TopicInfo:
    """Create the clients' topic, unless it exists."""
    settings = {
        "message.timestamp.type": "LogAppendTime",  # the broker's clock says who is late
        "compression.type": "uncompressed",  # no client's choice of codec can stop the shuffler
        "retention.ms": str(max(0, window(round)[1] - now_millis()) + _SPARE_RETENTION_MS),
    }
    return topics.ensure_topic(kafka_address(envelopes), "source", settings=settings)


def send_envelopes(topic: Location, envelopes: Iterable[tuple[str, bytes]]) -> None:
    """Each pair is a client's id and its envelope."""
    address = kafka_address(topic)
    if topics.find_topic(address, "source") is None:
        raise TransportError(f"there is no topic {address}; check it, or start the shuffler first")
    with clients.producer(address, "source") as producer:
        for client, envelope in envelopes:
            producer.send(address.topic, envelope, client.encode()).get(clients.TIMEOUT_SECONDS)


def run_shuffler(
    round: Round,
    source: Location,
    sink: Location,
    state: str | os.PathLike[str],
    key_file: str | os.PathLike[str] | None = None,
) -> ShuffleReport:
    """Wait for the deadline, and send the round's one output. Safe to stop and run again.

    Two outputs would differ by a late client or by topped-up noise, and their difference would
    expose it. So the output is on disk before the ledger is asked, and a rerun sends those bytes.
    """
    source, sink = kafka_address(source), kafka_address(sink)
    if source.topic == sink.topic and source.servers == sink.servers:
        raise JobError("the analyzer must not read the clients' topic; give --sink another one")
    shuffler, outbox = Shuffler(round, key_file), Outbox(state, round)
    open_round(round, source)
    with open_publisher(sink, _LEDGER_TERMS) as publisher:
        _require_usable(sink)
        while (wait := window(round)[1] + _GRACE_MS - now_millis()) > 0:
            time.sleep(min(wait / 1000, 10))
        _collect(shuffler, source)
        with outbox.lock:
            if not outbox.filled:
                if any(claim.start == window(round)[0] for claim in publisher.claims()):
                    raise _claimed(sink)
                outbox.fill(shuffler.close())
            return ShuffleReport(shuffler.verdicts, _send(round, outbox, publisher, sink))


def await_output(round: Round, source: Location, patience: float) -> Manifest:
    """Return once the topic holds the round's whole output, or raise `patience` seconds after
    the later of the deadline and the last chunk."""
    address = kafka_address(source)
    give_up = max(window(round)[1] + _GRACE_MS, now_millis()) / 1000 + patience
    while (topic := topics.find_topic(address, "source")) is None:
        if time.time() > give_up:
            raise topics.missing(address)
        time.sleep(1)
    manifest, seen = None, set()
    with clients.consumer(address, "source") as consumer:
        consumer.assign(topic.partitions)
        while True:
            ends = consumer.end_offsets(list(topic.partitions), _TIMEOUT_MS)
            for record in topics.read_until(consumer, ends):
                if (chunk := chunk_of(round, record.value)) is None:
                    continue
                manifest = manifest or chunk.manifest
                if chunk.manifest == manifest:
                    seen.add(chunk.index)
                    give_up = time.time() + patience
                if len(seen) == manifest.chunks:
                    require_output(round, manifest)
                    return manifest
            if time.time() > give_up:
                raise TransportError(
                    f"{address} holds {'only part' if seen else 'none'} of this round's shuffled "
                    "messages; check the round file, and run the shuffler"
                )
            time.sleep(0.5)


def chunk_of(round: Round, value: bytes | None) -> Chunk | None:
    """None for any record that isn't one of this round's chunks."""
    try:
        chunk = Chunk.from_bytes(value or b"")
    except FormatError:
        return None
    return chunk if belongs(round, chunk) else None


def claim_for(round: Round, manifest: Manifest) -> Claim:
    return Claim(0, *window(round), manifest.output, None, None)


def window(round: Round) -> tuple[int, int]:
    if round.opens is None or round.closes is None:
        raise JobError("a round over Kafka needs a deadline; plan it with `closes`")
    return to_millis(round.opens), to_millis(round.closes)


def kafka_address(uri: Location) -> KafkaAddress:
    address = parse_address(uri)
    if not isinstance(address, KafkaAddress):
        raise JobError(f"{address} is not a topic; write kafka://HOST:PORT/TOPIC")
    return address


def _collect(shuffler: Shuffler, source: KafkaAddress) -> None:
    partitions = list(open_round(shuffler.round, source).partitions)
    with clients.consumer(source, "source") as consumer, clients.admin(source, "source") as admin:
        consumer.assign(partitions)
        ends = topics.log_ends(admin, partitions)
        try:
            for record in topics.read_until(consumer, ends):
                shuffler.offer(record.key, record.value, record.timestamp)
        except errors.KafkaTimeoutError:
            for partition, stable in topics.stable_ends(admin, partitions).items():
                if stable < ends[partition]:
                    raise TransportError(
                        f"a transaction is open at offset {stable} of partition "
                        f"{partition.partition} of topic {source.topic}; run the shuffler again "
                        "once its producer has committed, aborted or timed out"
                    ) from None
            raise


def _send(
    round: Round, outbox: Outbox, publisher: Publisher, sink: KafkaAddress
) -> Manifest | None:
    manifest = None
    for chunk in outbox.unsent():
        manifest = chunk.manifest
        release = Release(claim_for(round, manifest), chunk.to_bytes())
        if publisher.publish(release) is not Outcome.PUBLISHED:
            raise _claimed(sink)
    outbox.mark_sent()
    return manifest


def _require_usable(sink: KafkaAddress) -> None:
    with clients.admin(sink, "sink") as admin:
        settings = topics.settings_of(admin, sink.topic)
    if "compact" in settings.get("cleanup.policy", ""):
        raise TransportError(
            f"compaction would drop messages from topic {sink.topic}; set cleanup.policy=delete"
        )
    limit = settings.get("max.message.bytes")
    if limit is not None and int(limit) < _RECORD_BYTES:
        raise TransportError(
            f"topic {sink.topic} takes records of only {int(limit):,} bytes; "
            f"raise its max.message.bytes to {_RECORD_BYTES:,}"
        )


def _claimed(sink: KafkaAddress) -> TransportError:
    return TransportError(
        f"another shuffler has claimed this round in {sink}, and a second output would leak; "
        "if that one stopped early, run it again with its own --state folder"
    )
