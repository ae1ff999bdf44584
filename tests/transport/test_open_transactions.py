import pytest

from hushsketch.shuffle import service
from hushsketch.support.errors import TransportError
from hushsketch.support.instants import from_millis, now_millis
from hushsketch.transport import clients, topics
from tests.shuffle.rounds import keys_in, small_round


def test_the_shuffler_names_a_transaction_that_holds_it_up(broker, topic, tmp_path, monkeypatch):
    source, closes = service.kafka_address(broker.uri(topic)), now_millis() - 10_000
    span = {"opens": from_millis(closes - 60_000), "closes": from_millis(closes)}
    round = small_round(**span | keys_in(tmp_path))
    topics.ensure_topic(source, "source", partitions=2)
    monkeypatch.setattr(topics, "_STALL_SECONDS", 0.5)
    with clients.producer(source, "source", transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"envelope", partition=1).get()
        with pytest.raises(TransportError, match="open at offset 0 of partition 1"):
            sink = broker.uri(f"{topic}-out")
            service.run_shuffler(round, source, sink, tmp_path / "state", tmp_path / "shuffler")
        producer.abort_transaction()
