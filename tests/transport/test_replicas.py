"""Sinks on a cluster of two brokers whose defaults are one replica and unclean elections."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from hushsketch.privacy.publication.ledger import Outcome
from hushsketch.runtime.broker import LocalBroker
from hushsketch.transport import topics
from hushsketch.transport.publisher import open_publisher
from tests.jobs.standalone import free_port
from tests.jobs.support import wait_for
from tests.transport.support import TERMS, admin, release


def test_summaries_are_as_durable_as_their_ledger(broker_jars, topic, tmp_path):
    controller, ports = f"127.0.0.1:{free_port()}", {1: free_port(), 2: free_port()}
    brokers = []
    for node, port in ports.items():
        (storage := tmp_path / str(node) / "kafka-data").mkdir(parents=True)
        meta = f"version=1\nnode.id={node}\ncluster.id=hushsketch-replicas-Aw\n"
        (storage / "meta.properties").write_text(meta)
        settings = {
            "node.id": str(node),
            "process.roles": "broker" + ",controller" * (node == 1),
            "listeners": f"CLIENT://127.0.0.1:{port}" + f",CONTROLLER://{controller}" * (node == 1),
            "controller.quorum.voters": f"1@{controller}",
            "broker.session.timeout.ms": "60000",
            "unclean.leader.election.enable": "true",
        }
        brokers.append(LocalBroker(port, data=storage.parent, settings=settings))
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        list(pool.map(stack.enter_context, brokers))
        sink = brokers[0].uri(topic)
        client = stack.enter_context(admin(sink))
        wait_for(lambda: len(client.describe_cluster()["brokers"]) == 2, "both brokers")
        with open_publisher(sink, TERMS) as publisher:
            assert publisher.publish(release(0)) is Outcome.PUBLISHED
        for found in client.describe_topics([topic, f"{topic}.ledger"]):
            assert len(found["partitions"][0]["replica_nodes"]) == 2
            settings = topics.settings_of(client, found["name"])
            assert settings["unclean.leader.election.enable"] == "false"
            assert settings["flush.messages"] == "1"


def test_a_broker_that_has_yet_to_hear_of_a_topic_is_asked_again(broker, topic, monkeypatch):
    with admin(broker.uri(topic)) as client:
        describe = client.describe_configs

        def before_it_has_heard(*resources, **options):
            answer = describe(*resources, **options)
            topics.create_durable(client, topic)
            return answer

        monkeypatch.setattr(client, "describe_configs", before_it_has_heard)
        assert topics.settings_of(client, topic)["retention.ms"] == "-1"
