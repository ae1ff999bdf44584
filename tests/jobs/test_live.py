"""Jobs on the wall clock, whose windows no record can steer."""

import contextlib
import io
import json
import os
import signal
import tracemalloc
from datetime import datetime, timedelta

import fastavro
import pandas as pd
import psutil
import pytest

from hushsketch import JobError, TransportError, load_job
from hushsketch.ingest.cells import KEPT_BYTES
from hushsketch.jobs.replay import replay
from hushsketch.jobs.run import run_job
from hushsketch.jobs.topic_feed import read_sealed
from hushsketch.operators.launch import Source
from hushsketch.pipeline.clock import SEAL_HEADER
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import from_millis, iso, now_millis, to_millis
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address
from tests.jobs.support import (
    NOISELESS,
    START,
    assert_same_state,
    events,
    hourly,
    hushsketch,
    job_file,
    listening_hosts,
    published,
    running,
    total,
    wait_for,
    with_argument,
    write_lines,
)

ENGINES = ["local", pytest.param("flink", marks=pytest.mark.flink)]
BAD_VALUES = [None, b"", b"\xff\xfe{}", b'{"k": "cut', b"[1, 2]"]
GZIP = {"compression_type": "gzip", "max_request_size": 1 << 28, "batch_size": 1 << 28}
MINUTE, DAY = 60_000, 86_400_000


def record(key, ahead_millis=0, **style):
    return json.dumps({"ts": now_millis() + ahead_millis, "k": key}, **style).encode()


def send(address, values, partition=0, **more):
    with clients.producer(address, "source") as producer:
        for value in values:
            producer.send(address.topic, value, b"", partition=partition, **more)


def closed_past(process, sink, moment):
    assert process.poll() is None, process.communicate()
    # By name, since decoding every summary five times a second would take half a core.
    ends = (datetime.fromisoformat(path.stem.split("-")[1]) for path in sink.glob("*.hush"))
    return any(to_millis(end) > moment for end in ends)


def add_partition(address):
    number = len(topics.find_topic(address, "source").partitions)
    with clients.admin(address, "source") as admin:
        admin.create_partitions({address.topic: number + 1})
    wait_for(lambda: len(topics.find_topic(address, "source").partitions) > number, "a partition")
    return number


@contextlib.contextmanager
def stalled(process, engine):
    """Freezes whatever parses records, as one slow record would."""
    job = psutil.Process(process.pid)
    parsers = with_argument(job.children(recursive=True), "beam_boot")
    parsers = [job] if engine == "local" else parsers
    assert parsers
    for parser in parsers:
        parser.suspend()
    try:
        yield
    finally:
        for parser in parsers:
            parser.resume()


@pytest.mark.parametrize("engine", ENGINES)
def test_neither_records_nor_a_stall_nor_partitions_steer_the_windows(
    broker, topic, tmp_path, engine
):
    source, sink = parse_address(broker.uri(topic)), tmp_path / "out"
    topics.ensure_topic(source, "source", partitions=3)
    with clients.producer(source, "source") as producer:
        for stamp in (-DAY, -DAY, 30 * MINUTE, -DAY):  # of this history, only the third is read
            value = record("before the job", -MINUTE)
            producer.send(topic, value, partition=0, timestamp_ms=now_millis() + stamp)
    window, grace, margin = 2000, 6000, 3000
    time = {"field": "ts", "start": iso(START), "window": "2s", "grace": "6s", "max_ahead": "2m"}
    job = job_file(tmp_path / "job.yaml", source, sink, time=time)

    with (
        running("run", job, "--engine", engine, "--parallelism", 2) as process,
        clients.producer(source, "source", transactional_id=topic) as transaction,
    ):
        transaction.init_transactions()
        wait_for(lambda: closed_past(process, sink, 0), "windows without any input")
        family = psutil.Process(process.pid).children(recursive=True)
        assert listening_hosts([psutil.Process(process.pid), *family]) <= {"127.0.0.1"}

        with stalled(process, engine):
            transaction.begin_transaction()
            transaction.send(topic, record("aborted"), partition=1).get()
            transaction.abort_transaction()
            transaction.begin_transaction()
            transaction.send(topic, record("committed", 2000), partition=2).get()
            send(source, [None], headers=[(SEAL_HEADER, (2**62).to_bytes(8))])  # a forged seal
            send(source, [record("ahead", DAY), *[record("honest", 2000)] * 10])
            send(source, [record("a", 2000), *BAD_VALUES, record("pretty", 2000, indent=2)])
            added = add_partition(source)
            send(source, [record("new partition", 2000)], added)
            send(source, [record("ahead until the stall ends", 2 * MINUTE + 8000)])
            stamp, late = now_millis(), record("late")
            wait_for(lambda: now_millis() > stamp + window + grace + margin, "its seal's time")
            for partition in (0, 1, added, add_partition(source)):
                send(source, [late] * 5, partition)
        sent = now_millis()
        warning = next(line for line in process.stderr if "transaction" in line)
        assert "offset 0 of partition 2" in warning and "commit or abort" in warning
        transaction.commit_transaction()
        wait_for(lambda: closed_past(process, sink, sent - grace), "a seal behind every record")

        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors
    wait_for(lambda: not any(map(is_alive, family)), "the job's processes to end", seconds=30)
    summaries = [summary for _, summary in sorted(published(sink).items())]
    assert summaries[-1].end - summaries[0].start == len(summaries) * timedelta(seconds=2)
    assert sum(map(total, summaries)) == 14
    counts = next(line for line in output.splitlines() if line.startswith("Records"))
    assert "43 read" in counts and "21 late" in counts and "2 stamped too far ahead" in counts


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def feed_of(tmp_path, source, backfill=False, **time):
    job = load_job(job_file(tmp_path / "job.yaml", source, tmp_path / "out", time=time))
    return read_sealed(source, Source.check(Design.of(job), backfill), job)


@pytest.mark.parametrize(
    ("field", "backfill", "expected"),
    [("ts", False, "bcF"), (None, False, "cF"), ("ts", True, "abacaF"), (None, True, "abacaF")],
)
def test_history_is_read_from_where_it_counts(broker, topic, tmp_path, field, backfill, expected):
    source, start = parse_address(broker.uri(topic)), now_millis() - 10 * DAY - 60 * MINUTE
    opens = start + 10 * DAY
    topics.ensure_topic(source, "source")
    stamps = {"a": opens - 60 * MINUTE - 1, "b": opens - 60 * MINUTE, "c": opens}
    with clients.producer(source, "source") as producer:
        for name in "abaca":
            producer.send(topic, name.encode(), timestamp_ms=stamps[name])
    feed = feed_of(tmp_path, source, backfill, field=field, start=from_millis(start), window="1d")
    send(source, [b"F"], timestamp_ms=1)  # not history, so its Kafka timestamp doesn't matter
    found = b""
    with contextlib.closing(feed):
        while b"F" not in found:
            batch, _ = next(feed)
            found += batch.data[: len(batch.lengths)].tobytes() if batch else b""
    assert found.decode() == expected


def test_a_topic_that_is_made_again_stops_the_local_engine(broker, topic, tmp_path):
    source = parse_address(broker.uri(topic))
    topics.ensure_topic(source, "source")
    feed = feed_of(tmp_path, source, window="1h")
    next(sealed for _, sealed in feed if sealed > 0)
    with clients.admin(source, "source") as admin:
        admin.delete_topics([topic])
        wait_for(lambda: topics.describe(admin, topic) is None, "the topic to go")
    topics.ensure_topic(source, "source")
    with pytest.raises(JobError, match="deleted and made again"):
        list(feed)


@pytest.mark.flink
def test_a_savepoint_keeps_to_its_topic_until_a_cutover(broker, topic, tmp_path, private_state):
    old, new = (parse_address(broker.uri(topic + side)) for side in ("-old", "-new"))
    sink = tmp_path / "out"
    time = {"field": "ts", "window": "1s", "grace": "4s", "max_ahead": "1s"}
    privacy = {**NOISELESS, "unit": {"field": "k", "max_events": 3, "per": "forever"}}

    def job(source, **more):
        return job_file(tmp_path / "job.yaml", source, sink, time=time, privacy=privacy, **more)

    def deliver(process, source, keys):
        with clients.producer(source, "source") as producer:
            values = [record(key) for key in keys]
            for value in values:
                producer.send(source.topic, value)
        sent = now_millis()
        wait_for(lambda: closed_past(process, sink, sent), "the records' window")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
        return values

    for source in (old, new):
        topics.ensure_topic(source, "source")
    with running("run", job(old)) as process:
        next(line for line in process.stderr if "the first window" in line)
        first = now_millis() + 1000
        wait_for(lambda: now_millis() > first, "the first window")
        send(new, deliver(process, old, "aab"))  # as a mirror would
    saved = max(private_state.glob("*/checkpoints/*/chk-*/_metadata"), key=os.path.getmtime).parent

    refusal = hushsketch("run", job(new), "--from-savepoint", saved, status=2).stderr
    assert old.topic in refusal and new.topic in refusal and "source_cutover" in refusal
    cutover = iso(from_millis(now_millis() // 1000 * 1000 + 1000))
    with running("run", job(new, source_cutover=cutover), "--from-savepoint", saved) as process:
        wait_for(lambda: now_millis() > to_millis(datetime.fromisoformat(cutover)), "the cutover")
        deliver(process, new, "aaac")
    summaries = published(sink).values()
    kept = sum(each["keys"].count(list("abc")).bounded.value for each in summaries)
    assert kept.tolist() == [3, 1, 1]


@pytest.fixture(scope="module")
def inflating(broker):
    """400 MB in 0.4 MB of gzip, in values, a key and a header, among 11 good records."""
    source, big = parse_address(broker.uri("inflating")), b" " * 40_000_000
    topics.ensure_topic(source, "source")
    good = json.dumps({"ts": int(START.timestamp()), "k": "good"}).encode()
    forms = [{"value": good + big}] * 8 + [{"key": big}, {"key": b"", "headers": [("h", big)]}]
    with clients.producer(source, "source", linger_ms=10_000, **GZIP) as producer:
        producer.send(source.topic, good)
        for form in forms:  # each shares a batch with a good one
            producer.send(source.topic, partition=0, **form)  # or it hashes the key, in Python
            sent = producer.send(source.topic, good)
            producer.flush()
            sent.get()
    return source


def test_inflating_records_take_little_memory_on_the_local_engine(inflating, tmp_path):
    feed = feed_of(tmp_path, inflating, backfill=True, **hourly(1))
    tracemalloc.start()
    try:
        lengths = [length for batch, _ in feed if batch for length in batch.lengths]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(lengths) == 21 and lengths.count(KEPT_BYTES) == 8
    assert peak < 300e6


def with_heap(sizes):
    """And with the collector that users get."""
    return {"JVM_ARGS": f"{os.environ['JVM_ARGS']} -XX:-UseSerialGC -XX:+UseParallelGC {sizes}"}


@pytest.mark.flink
def test_inflating_records_are_skipped_within_a_small_heap(inflating, tmp_path):
    job = job_file(tmp_path / "job.yaml", inflating, tmp_path / "out", time=hourly(1))
    result = hushsketch("run", job, "--backfill", env=with_heap("-Xmx384m -Xmn48m"))
    assert "21 read, 8 skipped (too large), 2 skipped (empty)" in result.stdout
    assert "restarting" not in result.stderr
    assert [total(each) for each in published(tmp_path / "out").values()] == [11]


@pytest.mark.flink
def test_a_record_that_outgrows_the_heap_stops_the_job_with_its_place(broker, topic, tmp_path):
    source = parse_address(broker.uri(topic))
    topics.ensure_topic(source, "source", partitions=2)
    with clients.producer(source, "source", **GZIP) as producer:
        producer.send(topic, bytes(150_000_000), partition=1).get()
    job = job_file(tmp_path / "job.yaml", source, tmp_path / "out", time=hourly(1))
    small = with_heap("-Xms160m -Xmx160m -Xmn32m")
    errors = hushsketch("run", job, "--backfill", env=small, status=2).stderr
    assert "from offset 0 of partition 1 on" in errors and "JVM_ARGS=-Xmx" in errors


def test_a_backfill_counts_the_whole_backlog_and_exits(broker, topic, tmp_path):
    data = write_lines(tmp_path / "data.jsonl", events(20_000, 10)[::-1])
    sink = broker.uri(f"{topic}-private")
    job = job_file(tmp_path / "job.yaml", broker.uri(topic), sink, time=hourly(10))
    with pytest.raises(TransportError, match="no topic"):
        run_job(load_job(job), "local", backfill=True)
    replay(load_job(job), data, partitions=2)
    with pytest.raises(JobError, match="--backfill"):
        run_job(load_job(job), "local")
    run_job(load_job(job), "local", backfill=True)
    assert "nothing to do" in hushsketch("run", job).stderr
    run_job(load_job(job, source=str(data), sink=str(tmp_path / "file")), "local")
    assert_same_state(sink, tmp_path / "file")


def test_replay_keeps_a_record_far_ahead_from_making_others_late(broker, topic, tmp_path):
    records = events(300, 3)
    data = write_lines(tmp_path / "data.jsonl", [records[-1], {"k": "no time"}, *records[:-1]])
    time_section = hourly(4, clock="replay")
    sink = broker.uri(f"{topic}-private")
    job = job_file(tmp_path / "job.yaml", broker.uri(topic), sink, time=time_section)
    with (
        running("query", sink, "keys", "total", "--follow", "--json") as follower,
        running("run", job, "--engine", "local") as process,
    ):
        assert "301 records" in hushsketch("replay", job, data, "--speed", 20_000).stdout
        output, _ = process.communicate(timeout=120)
        followed = [json.loads(follower.stdout.readline()) for _ in range(4)]
    assert "301 read, 1 skipped" in output and "4 published" in output
    assert sum(answer["value"] for answer in followed) == 300


@pytest.mark.flink
def test_a_backlog_of_framed_avro_on_flink_gives_the_sketches_of_the_same_events_in_parquet(
    broker, topic, tmp_path
):
    hours = 130  # more than one checkpoint's worth
    records, source = events(2000, hours)[::-1], parse_address(broker.uri(topic))
    types = {"ts": "long", "k": "string", "user": "long", "x": "long"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Event", "fields": fields}
    (tmp_path / "event.avsc").write_text(json.dumps(schema))

    def framed(event):
        fastavro.schemaless_writer(body := io.BytesIO(), schema, event)
        return b"\0" + (42).to_bytes(4) + body.getvalue()

    topics.ensure_topic(source, "source", partitions=2)
    send(source, [b"\0 not Avro", *map(framed, records[::2])])
    send(source, map(framed, records[1::2]), partition=1)
    avro = {"format": "avro", "avro_schema": str(tmp_path / "event.avsc"), "framing": "confluent"}
    avro["schema_ids"] = [42]
    sink, time = broker.uri(f"{topic}-private"), hourly(hours)
    job = job_file(tmp_path / "avro.yaml", source, sink, time=time, input=avro)
    assert "2,001 read, 1 skipped" in hushsketch("run", job, "--backfill").stdout

    pd.DataFrame(records).to_parquet(data := tmp_path / "events.parquet")
    run_job(load_job(job_file(tmp_path / "file.yaml", data, tmp_path / "file", time=time)), "local")
    assert_same_state(sink, tmp_path / "file")
