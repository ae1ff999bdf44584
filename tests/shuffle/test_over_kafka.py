import gc
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import hushsketch as hs
from hushsketch.cli.main import main
from hushsketch.core.summary import encode
from hushsketch.shuffle import Round, make_envelope, service
from hushsketch.shuffle import shuffler as shuffling
from hushsketch.shuffle.analyzer import summarise
from hushsketch.shuffle.chunk import Chunk
from hushsketch.support.errors import InputError, JobError, TransportError
from hushsketch.support.instants import from_millis, now_millis
from hushsketch.transport import clients, topics
from hushsketch.transport.publisher import Publisher
from tests.shuffle.rounds import VECTOR, keys_in, rows_of, small_round, tally_of


@pytest.fixture
def past(broker, topic, tmp_path, monkeypatch):
    """A round that has closed, on a topic where senders set the time, so no test waits."""
    monkeypatch.setattr(shuffling, "CHUNK_BYTES", 5200)
    monkeypatch.chdir(tmp_path)
    closes, keys = now_millis() - 10_000, keys_in(tmp_path)
    source, sink = (service.kafka_address(broker.uri(topic + end)) for end in ("-in", "-out"))
    topics.ensure_topic(source, "source", partitions=3)

    def plan(**changes):
        span = {"opens": from_millis(closes - 60_000), "closes": from_millis(closes)}
        return small_round(**span | keys | changes)

    def send(round, names, stamp=closes - 1, label=None):
        with clients.producer(source, "source") as producer:
            for name in names:
                envelope, headers = make_envelope(round, name, VECTOR, label), [("os", b"phone")]
                producer.send(source.topic, envelope, name.encode(), headers, timestamp_ms=stamp)

    def shuffle(round, state="state"):
        return service.run_shuffler(round, source, sink, state, "shuffler")

    return SimpleNamespace(
        closes=closes, source=source, sink=sink, plan=plan, send=send, shuffle=shuffle
    )


def records_in(address):
    partitions = list(topics.find_topic(address, "sink").partitions)
    with clients.consumer(address, "sink") as consumer:
        consumer.assign(partitions)
        return list(topics.read_until(consumer, consumer.end_offsets(partitions)))


def crash_after(monkeypatch, writes):
    publish, left = Publisher.publish, iter(range(writes))

    def failing(self, release):
        if next(left, None) is None:
            monkeypatch.setattr(Publisher, "publish", publish)
            raise KeyboardInterrupt
        return publish(self, release)

    monkeypatch.setattr(Publisher, "publish", failing)


def test_the_shuffler_counts_what_it_drops_and_passes_on_no_metadata(past):
    round = past.plan()
    past.send(round, "abcdeaa")
    past.send(round, "f", past.closes)
    past.send(past.plan(seed=1), "g")
    with clients.producer(past.source, "source") as producer:
        for value in (None, b"\xff{", bytes(900_000)):
            producer.send(past.source.topic, value, b"h", timestamp_ms=past.closes - 1)
    started = now_millis()
    counts = {"accepted": 5, "repeated": 2, "late": 1, "malformed": 2, "oversized": 1}
    assert past.shuffle(round).verdicts == counts | {"other round": 1}

    records = records_in(past.sink)
    assert len({record.key for record in records}) == 1
    minutes = range(started - started % 60_000, now_millis() + 1, 60_000)  # of publication
    assert all(not record.headers and record.timestamp in minutes for record in records)
    rows = rows_of([Chunk.from_bytes(record.value) for record in records])
    assert rows == sorted(rows) and len(rows) == 5 * round.slots
    assert past.shuffle(round).sent is None
    assert len(records_in(past.sink)) == len(records)


@pytest.mark.parametrize("writes", [0, 2])
def test_a_restart_sends_the_same_output_though_another_client_came(past, monkeypatch, writes):
    round = past.plan(top_up=True)
    past.send(round, "ab")
    crash_after(monkeypatch, writes)
    with pytest.raises(KeyboardInterrupt):
        past.shuffle(round)
    with pytest.raises(TransportError, match="only part" if writes else "none"):
        service.await_output(round, past.sink, 0)
    past.send(round, "c")
    manifest = past.shuffle(round).sent
    assert (manifest.clients, manifest.envelopes) == (2, 5)
    assert len({record.value for record in records_in(past.sink)}) == manifest.chunks
    assert service.await_output(round, past.sink, 0) == manifest


def test_a_rival_or_a_shuffler_that_lost_its_state_sends_nothing(past, monkeypatch):
    round = past.plan(top_up=True)
    crash_after(monkeypatch, 0)
    with pytest.raises(KeyboardInterrupt):
        past.shuffle(round, "rival")
    manifest = past.shuffle(round).sent
    for state in ("rival", "lost"):
        with pytest.raises(TransportError, match="another shuffler has claimed"):
            past.shuffle(round, state)
    assert len(records_in(past.sink)) == manifest.chunks


def test_the_analyzer_learns_that_a_round_was_withheld(past):
    round = past.plan()
    past.send(round, "ab")
    past.shuffle(round)
    assert rows_of([Chunk.from_bytes(record.value) for record in records_in(past.sink)]) == []
    with pytest.raises(InputError, match="withheld"):
        service.await_output(round, past.sink, 0)


@pytest.mark.parametrize(
    "setting", [{"max.message.bytes": "100000"}, {"cleanup.policy": "compact"}]
)
def test_a_sink_that_would_lose_messages_is_refused(past, setting):
    topics.ensure_topic(past.sink, "sink", settings=setting)
    with pytest.raises(TransportError, match=next(iter(setting))):
        past.shuffle(past.plan())


def test_a_round_needs_a_deadline_and_two_topics(past, tmp_path):
    for round, sink, message in [
        (small_round(), past.sink, "deadline"),
        (past.plan(), past.source, "must not read"),
        (past.plan(), tmp_path, "not a topic"),
    ]:
        with pytest.raises(JobError, match=message):
            service.run_shuffler(round, past.source, sink, tmp_path, tmp_path / "shuffler")


def test_the_shuffler_waits_for_the_deadline(past):
    topics.ensure_topic(past.sink, "sink", 1, {"message.timestamp.type": "LogAppendTime"})
    closes = now_millis() + 1000
    past.shuffle(past.plan(closes=from_millis(closes)))
    assert records_in(past.sink)[0].timestamp >= closes


def test_on_the_shufflers_own_topic_the_brokers_clock_says_who_is_late(past, broker, topic):
    round, address = past.plan(), service.kafka_address(broker.uri(topic))
    service.open_round(round, address)
    with clients.producer(address, "source") as producer:
        producer.send(topic, make_envelope(round, "a", VECTOR), b"a", timestamp_ms=past.closes - 1)
    report = service.run_shuffler(round, address, past.sink, "state", "shuffler")
    assert +report.verdicts == {"late": 1}


@pytest.fixture
def command(capsys):
    def run(line, *more):
        code, (out, err) = main(["shuffle", *line.split(), *more]), capsys.readouterr()
        return out.strip() if code == 0 else pytest.fail(err)

    return run


def test_the_commands_plan_a_round_and_send_to_it(past, command):
    settings = "--kernel=gaussian --dimension=3 --epsilon=8 --delta=1e-6 --min-clients=500"
    keys = f"--shuffler-key={command('keygen new.pem')} --trust-shuffler"
    Path("round.json").write_text(command(f"round poll {settings} {keys} --closes=1h --labels x y"))
    command(f"send round.json --to {past.source} --client=a --vector=-1,0,0 --label=x")
    (record,) = records_in(past.source)
    shuffler = shuffling.Shuffler(Round.load("round.json"), "new.pem")
    assert shuffler.offer(record.key, record.value, record.timestamp) == "accepted"


@pytest.fixture
def no_late_calls(caplog):
    """Once Flink's JVM is gone, collecting its objects must not try to reach it."""
    yield
    gc.collect()
    logged = [*caplog.get_records("call"), *caplog.records]
    assert not [record for record in logged if record.name.startswith("py4j")]


@pytest.mark.flink
def test_flink_publishes_the_summary_of_each_chunk_once(
    past, command, broker, topic, no_late_calls
):
    round, sink = past.plan(labels=["x", "y"]), broker.uri(topic)
    Path("round.json").write_text(round.to_json())
    past.send(round, "abcde", label="y")
    route = f"round.json --source {past.source} --sink {past.sink}"
    assert json.loads(command(f"shuffler {route} --key=shuffler --state=s --json"))["accepted"] == 5
    values = [record.value for record in records_in(past.sink)]
    with clients.producer(past.sink, "sink") as producer:
        for value in (values[0], b"junk", None):
            producer.send(past.sink.topic, value, b"key")

    command(
        f"analyzer round.json --source {past.sink} --sink {sink} --key=analyzer --parallelism=2"
    )

    tally = tally_of(round, map(Chunk.from_bytes, values), "analyzer")
    assert [record.value for record in records_in(service.kafka_address(sink))] == [
        encode(summarise(round, tally))
    ]
    summary = hs.read(sink).latest()
    assert (summary.end, summary["density"].labels) == (round.closes, ("x", "y"))
    assert abs(summary["density"].density(VECTOR).value) <= 1
