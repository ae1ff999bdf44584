import os
import secrets
import socket

from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.reading.sinks import arrivals_at, snapshot_of
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address

TERMS = {"privacy": "p1", "sketches": "s1", "time": "t1"}
HOUR = 3_600_000


def claim(window, release_id=None, previous=None, periods=None, tier=0):
    release_id = release_id or secrets.token_hex(16)
    return Claim(tier, window * HOUR, (window + 1) * HOUR, release_id, previous, periods)


def release(window, size=64, **fields):
    return Release(claim(window, **fields), os.urandom(size))


def run_of(windows, per):
    """Releases as one run makes them, with `per` windows in each budget period."""
    releases, previous = [], None
    for window in windows:
        releases.append(release(window, previous=previous, periods=(window // per,) * 2))
        previous = releases[-1].claim.release_id
    return releases


def raw_records(uri):
    """What a consumer with Kafka's default isolation sees."""
    address = parse_address(uri)
    partitions = list(topics.find_topic(address, "sink").partitions)
    with clients.consumer(address, "sink", isolation_level="read_uncommitted") as consumer:
        consumer.assign(partitions)
        return list(topics.read_until(consumer, consumer.end_offsets(partitions)))


def send(uri, records, partition=0):
    address = parse_address(uri)
    with clients.producer(address, "sink", enable_idempotence=False) as producer:
        for record in records:
            fields = (
                record._asdict() if isinstance(record, tuple) else {"key": b"k", "value": record}
            )
            producer.send(address.topic, partition=partition, **fields)


def payloads_in(uri):
    """What a sink holds now, as bytes and without repeats."""
    return list(dict.fromkeys(each.payload for each in snapshot_of(parse_address(uri)).scan()))


def arriving_payloads(uri):
    seen = set()
    for _, payload in arrivals_at(parse_address(uri)):
        if payload not in seen:
            seen.add(payload)
            yield payload


def admin(uri):
    return clients.admin(parse_address(uri), "sink")


def unused_socket():
    """Holds a loopback port, which refuses connections until `listen` is called."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held
