import threading
import time

import pytest

from hushsketch.support.errors import SetupError
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address
from hushsketch.transport.publisher import open_publisher
from tests.transport.support import TERMS, arriving_payloads, payloads_in, unused_socket


def uri_of(held):
    return f"kafka://127.0.0.1:{held.getsockname()[1]}/topic"


@pytest.mark.parametrize(
    "use",
    [
        payloads_in,
        lambda uri: next(arriving_payloads(uri)),
        lambda uri: open_publisher(uri, TERMS),
        lambda uri: open_publisher(uri, TERMS, wait=True, patience=0.1),
    ],
)
def test_a_closed_port_gets_a_short_error(use):
    with unused_socket() as held, pytest.raises(clients.Unreachable) as error:
        use(uri_of(held))
    assert "connection refused" in str(error.value)
    assert "hushsketch kafka" in str(error.value)


@pytest.mark.parametrize("client", [clients.admin, clients.consumer, clients.producer])
def test_a_silent_port_times_out_and_leaves_no_thread(client, monkeypatch):
    monkeypatch.setattr(clients, "_BOOTSTRAP_SECONDS", 0.3)
    before = set(threading.enumerate())
    with unused_socket() as held, pytest.raises(clients.Unreachable, match="answer as Kafka"):
        held.listen()
        with client(parse_address(uri_of(held)), "sink"):
            pass
    assert set(threading.enumerate()) <= before


def test_one_live_server_is_enough(broker, topic):
    with unused_socket() as held:
        uri = f"kafka://127.0.0.1:{held.getsockname()[1]},{broker.bootstrap}/{topic}"
        assert topics.find_topic(parse_address(uri), "source") is None


def test_an_existing_topic_is_left_as_it_is(broker, topic):
    address = parse_address(broker.uri(topic))
    created = topics.ensure_topic(address, "source", 3)
    assert len(created.partitions) == 3
    assert topics.ensure_topic(address, "source", 5) == created


def test_a_producer_that_cannot_deliver_still_closes(broker, topic):
    address = parse_address(broker.uri(topic))
    topics.ensure_topic(address, "source")
    with (
        pytest.raises(KeyboardInterrupt),
        clients.producer(address, "source", linger_ms=30_000) as producer,
    ):
        producer.send(topic, b"held back")
        raise KeyboardInterrupt
    deadline = time.monotonic() + 60
    while producer._sender.is_alive():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_tuning_reaches_the_clients_that_know_it_but_yields_to_callers(broker, monkeypatch):
    monkeypatch.setenv("HUSHSKETCH_KAFKA_SETTINGS", "client.rack=a, linger.ms=7,fetch.min.bytes=9")
    address = parse_address(broker.uri("unused"))
    with clients.consumer(address, "sink", fetch_min_bytes=2) as consumer:
        assert (consumer.config["client_rack"], consumer.config["fetch_min_bytes"]) == ("a", 2)
    with clients.producer(address, "sink") as producer:
        assert producer.config["linger_ms"] == 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("isolation.level=hunter2", "can set only batch.size"),
        ("hunter2", "NAME=VALUE"),
        ("linger.ms=hunter2", "whole number"),
        ("compression.type=hunter2", "gzip or snappy"),
        ("request.timeout.ms=90000", "delivery_timeout_ms"),
    ],
)
def test_bad_tuning_is_explained_but_not_shown(broker, monkeypatch, settings, message):
    monkeypatch.setenv("HUSHSKETCH_KAFKA_SETTINGS", settings)
    with (
        pytest.raises(SetupError, match=message) as error,
        clients.producer(parse_address(broker.uri("unused")), "sink"),
    ):
        pass
    assert "hunter2" not in str(error.value)
