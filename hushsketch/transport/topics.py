"""Looking at topics, creating them, and reading them up to a known end."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kafka import IsolationLevel, KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec

from hushsketch.support.errors import TransportError
from hushsketch.support.text import printable
from hushsketch.transport import clients
from hushsketch.transport.address import KafkaAddress
from hushsketch.transport.environment import Role

KEEP_FOREVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
DURABLE = KEEP_FOREVER | {"unclean.leader.election.enable": "false"}

_STALL_SECONDS = clients.TIMEOUT_SECONDS
_SPREADING_SECONDS = 5  # for every broker to hear of a new topic


class _CreationRefused(TransportError):
    def __init__(self, name: str, reason: str, cure: str = "ask its administrator") -> None:
        super().__init__(f"Kafka won't create topic {name} ({reason}); {cure}")
        self.reason = reason


@dataclass(frozen=True)
class TopicInfo:
    id: str  # differs once the topic has been deleted and made again
    partitions: tuple[TopicPartition, ...]


def ensure_topic(
    address: KafkaAddress,
    role: Role,
    partitions: int = 1,
    settings: Mapping[str, str] | None = None,
) -> TopicInfo:
    """Creates the topic unless it exists, in which case it is left as it is."""
    with clients.admin(address, role) as admin:
        return describe(admin, address.topic) or create(admin, address.topic, partitions, settings)


def find_topic(address: KafkaAddress, role: Role) -> TopicInfo | None:
    with clients.admin(address, role) as admin:
        return describe(admin, address.topic)


def describe(admin: KafkaAdminClient, name: str) -> TopicInfo | None:
    (found,) = admin.describe_topics([name])
    error = errors.for_code(found["error_code"])
    if error is errors.UnknownTopicOrPartitionError:
        return None
    if error is not errors.NoError:
        raise error(name)
    numbers = sorted(partition["partition_index"] for partition in found["partitions"])
    return TopicInfo(str(found.get("topic_id")), tuple(TopicPartition(name, n) for n in numbers))


def partitions_of(admin: KafkaAdminClient, address: KafkaAddress) -> tuple[TopicPartition, ...]:
    """Of a topic that must exist."""
    if (topic := describe(admin, address.topic)) is None:
        raise missing(address)
    return topic.partitions


def create(
    admin: KafkaAdminClient,
    name: str,
    partitions: int = 1,
    settings: Mapping[str, str] | None = None,
    replicas: int = -1,
) -> TopicInfo:
    """Losing a race to create the topic is no error. By default the broker chooses `replicas`."""
    _ask_to_create(admin, name, partitions, settings or {}, replicas)
    admin.wait_for_topics([name], clients.TIMEOUT_SECONDS * 1000)
    topic = describe(admin, name)
    if topic is None:
        raise clients.Unreachable(f"topic {name} was created but hasn't appeared; try again")
    return topic


def create_durable(admin: KafkaAdminClient, name: str) -> TopicInfo:
    """A service may forbid settings, as MSK Serverless does. Then its own must be as safe."""
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    needed = DURABLE | {"min.insync.replicas": str(max(1, replicas - 1))}
    if replicas < 3:
        needed["flush.messages"] = "1"  # too few copies to trust a record to memory
    try:
        return create(admin, name, 1, needed, replicas)
    except _CreationRefused as refusal:
        offered = _ask_to_create(admin, name, 1, KEEP_FOREVER, replicas, trial=True)
        if offered is not None and (lacking := _differences(offered, needed)):
            cure = f"so that it loses no record, have its administrator create it with {lacking}"
            raise _CreationRefused(name, refusal.reason, cure) from None
    return create(admin, name, 1, KEEP_FOREVER, replicas)


def _ask_to_create(
    admin: KafkaAdminClient,
    name: str,
    partitions: int,
    settings: Mapping[str, str],
    replicas: int,
    trial: bool = False,
) -> dict[str, str] | None:
    """All the settings that the new topic gets, or None if it exists already."""
    plan = {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
    (answer,) = admin.create_topics({name: plan}, validate_only=trial, raise_errors=False)["topics"]
    error = errors.for_code(answer["error_code"])
    if error is errors.NoError:
        return {key: entry["value"] for key, entry in answer.get("configs", {}).items()}
    if error is errors.TopicAlreadyExistsError:
        return None
    if issubclass(error, errors.RetriableError | errors.AuthorizationError):
        raise error(name)
    raise _CreationRefused(name, printable(answer.get("error_message") or error.__name__))


def require_kept(admin: KafkaAdminClient, name: str, needed: Mapping[str, str], risk: str) -> None:
    """`risk` says what a lost record would do."""
    settings = settings_of(admin, name)
    if "retention.ms" not in settings:
        raise TransportError(
            f"can't see the settings of topic {name}, to check that it is kept forever; ask "
            "Kafka's administrator to allow DescribeConfigs on it"
        )
    # A service lists no setting for a feature that it lacks, such as unclean elections.
    if wrong := _differences({**needed, **settings}, needed):
        raise TransportError(f"topic {name} can lose records, so {risk}; set {wrong} on it")


def _differences(settings: Mapping[str, str], needed: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={safe}" for key, safe in needed.items() if settings.get(key) != safe)


def settings_of(admin: KafkaAdminClient, name: str) -> dict[str, str]:
    """Empty if the broker won't tell.

    A broker that has yet to hear of a new topic gives no settings either, and kafka-python drops
    the error that tells the two apart. So it is asked again for a while.
    """
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    deadline = time.monotonic() + _SPREADING_SECONDS
    while True:
        described = admin.describe_configs([resource], config_filter="all")["topic"][name]
        if described or time.monotonic() > deadline:
            return {key: entry["value"] for key, entry in described.items()}
        time.sleep(0.1)


def log_starts(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, int]:
    return _offsets(admin, partitions, OffsetSpec.EARLIEST)


def log_ends(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, int]:
    """Past open transactions too, so that one producer's can't shut out others' records."""
    return _offsets(admin, partitions, OffsetSpec.LATEST)


def stable_ends(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, int]:
    """Where each one's first open transaction begins, or else its end."""
    return _offsets(admin, partitions, OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)


def offsets_at(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition], millis: int
) -> dict[TopicPartition, int]:
    """No later than the first record stamped from `millis` on, in each partition that has one."""
    try:
        found = _offsets(admin, partitions, millis)
    except errors.InvalidRecordError:  # the broker won't inflate a record on the way
        return dict.fromkeys(partitions, 0)
    return {partition: offset for partition, offset in found.items() if offset >= 0}


def by_number(offsets: Mapping[TopicPartition, int]) -> dict[int, int]:
    return {partition.partition: offset for partition, offset in offsets.items()}


def _offsets(
    admin: KafkaAdminClient,
    partitions: Iterable[TopicPartition],
    spec: int,
    isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
) -> dict[TopicPartition, int]:
    found = admin.list_partition_offsets(dict.fromkeys(partitions, spec), isolation)
    return {partition: entry.offset for partition, entry in found.items()}


def read_until(consumer: KafkaConsumer, ends: Mapping[TopicPartition, int]) -> Iterator[Any]:
    """Records of assigned partitions, until each has been read at least as far as its end.

    Progress is judged by position, since an end may follow a transaction marker or an aborted
    record, and those are never delivered.
    """
    before, deadline = None, 0.0
    while True:
        positions = {p: consumer.position(p, clients.TIMEOUT_SECONDS * 1000) for p in ends}
        if all(at is not None and at >= ends[p] for p, at in positions.items()):
            return
        if positions != before:
            before, deadline = positions, time.monotonic() + _STALL_SECONDS
        elif time.monotonic() > deadline:
            raise errors.KafkaTimeoutError()
        for records in consumer.poll(timeout_ms=100).values():
            yield from records


def place_of(record: Any) -> str:
    return f"topic {record.topic}, partition {record.partition}, offset {record.offset}"


def missing(address: KafkaAddress) -> TransportError:
    return TransportError(
        f"there is no topic {address.topic} at {address.servers}; check the name, or run the job "
        "that writes it"
    )
