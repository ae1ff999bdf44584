"""A run resumes its saved state or refuses, and publishes no window that has lost records."""

import json
import re
import shutil
import signal
from datetime import timedelta
from pathlib import Path

import pytest

import hushsketch as hs
from hushsketch.jobs import local
from hushsketch.jobs.local_state import LocalState
from hushsketch.jobs.run import run_job
from hushsketch.operators.dropped import Place, offsets_to_read
from hushsketch.pipeline.clock import Clock
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import JobError
from hushsketch.support.instants import from_millis, iso, now_millis, to_millis
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address
from hushsketch.transport.folder_sink import FolderSink
from hushsketch.transport.sampling import Trim, sample_topic
from tests.jobs.support import (
    NOISELESS,
    START,
    assert_same_state,
    hourly,
    hushsketch,
    in_process,
    job_file,
    published,
    running,
    total,
    wait_for,
)
from tests.jobs.test_local_recovery import GOLDEN, SMALL, interrupt, small_job
from tests.jobs.windowed_log import WindowedLog

LOCAL = ("--engine", "local")
FOREVER = {**NOISELESS, "unit": {"field": "user", "max_events": 3, "per": "forever"}}
# Ten people an hour, each of whom comes once, and one who has spent her bound in the first.
RECORDS = [
    {"ts": int(START.timestamp()) + 300 * n, "k": "a", "user": n if n % 12 > 1 else 0}
    for n in range(12 * 8)
    for _ in range(2 if n == 0 else 1 if n % 12 else 0)
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job_of(source, time, privacy=NOISELESS):
    return job_file(Path("job.yaml"), source, "sink", time=time, privacy=privacy, sketches=SMALL)


def totals_by_hour(tier=0):
    found = published("sink").items()
    return {start.hour: total(each) for (own, start), each in found if own == tier}


def advised(refusal):
    return re.search(r"`(--skip-until) (\S+)`", refusal).groups()


@pytest.mark.parametrize("engine", ["local", pytest.param("flink", marks=pytest.mark.flink)])
def test_a_run_outlives_a_new_end_a_respelt_source_and_dropped_records(broker, topic, engine):
    source, flags = broker.uri(topic), ("--engine", engine, "--parallelism", 2)
    log = WindowedLog(source, RECORDS, partitions=2)
    log.advance_to(1.5)
    job = job_of(source, hourly(3, clock="replay", rollups=["2h"]), FOREVER)
    with running("run", job, *flags) as process:
        assert "published" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.wait(60)
    job = job_of(source, hourly(1, clock="replay", rollups=["2h"]), FOREVER)
    assert "set it back to 2024-03-01T03" in hushsketch("run", job, *flags, status=2).stderr
    log.advance_to(2.5)
    log.drop_all()
    log.advance_to(8)

    respelt = source.replace("127.0.0.1", "localhost")
    job = job_of(respelt, hourly(6, clock="replay", rollups=["2h"]), FOREVER)
    refusal = hushsketch("run", job, *flags, status=2).stderr
    assert "the windows from 2024-03-01T01:00:00Z to 2024-03-01T03:00:00Z" in refusal
    early = ("--skip-until", "2024-03-01T02:00:00Z")
    if engine == "local":
        assert "dropped unread" in in_process("run", job, *flags, *early, status=2).stderr
    assert totals_by_hour() == {0: 13}
    hushsketch("run", job, *flags, *advised(refusal))
    assert totals_by_hour() == {0: 13, 3: 10, 4: 10, 5: 10} and totals_by_hour(1) == {4: 20}


def test_a_live_run_without_a_unit_loses_no_window_to_a_stop(broker, topic, private_state):
    source, time = parse_address(broker.uri(topic)), {"field": "ts", "window": "1s"}
    topics.ensure_topic(source, "source")
    interrupt(hs.load_job(job_of(source, time)), local, "publish_pending", 1)
    with LocalState.open(next(private_state.glob("*/local.sqlite"))) as state:
        ((_, _, first, *_),) = state.position["partitions"]
    with clients.producer(source, "source") as producer:
        for second in (0, 1, 1):
            producer.send(topic, json.dumps({"ts": first + 1000 * second, "k": "a"}).encode())
    wait_for(lambda: now_millis() > first + 2000, "the windows to be over")
    run_job(hs.load_job(job_of(source, time | {"end": iso(from_millis(first + 2000))})), "local")
    assert [total(each) for each in hs.read("sink")] == [1, 2]


def loaded(broker, topic, stamped, dropped, records=RECORDS):
    """Eight hours of records, of which the broker has dropped the first."""
    source = parse_address(broker.uri(topic))
    (partition,) = topics.ensure_topic(source, "source", 1, topics.KEEP_FOREVER).partitions
    with clients.producer(source, "source") as producer:
        for record in records:
            stamp = record["ts"] * 1000 if stamped else None
            producer.send(topic, json.dumps(record).encode(), timestamp_ms=stamp)
    with clients.admin(source, "source") as admin:
        admin.delete_records({partition: dropped})
    return source


@pytest.mark.parametrize("field", ["ts", None])
def test_a_backfill_stops_only_if_the_deleted_start_may_hold_its_windows(broker, topic, field):
    source = loaded(broker, topic, stamped=True, dropped=18)
    job = job_of(source, hourly(6, field=field))
    refusal = in_process("run", job, *LOCAL, "--backfill", status=2).stderr
    assert "from 2024-03-01T00:00:00Z to 2024-03-01T03:00:00Z" in refusal and not totals_by_hour()
    in_process("run", job, *LOCAL, "--backfill", *advised(refusal))
    assert totals_by_hour() == {3: 11, 4: 11, 5: 11}

    shutil.rmtree("sink")
    job = job_of(source, hourly(6, field=field, start=iso(START + timedelta(hours=4))))
    in_process("run", job, *LOCAL, "--backfill")
    assert totals_by_hour() == {4: 11, 5: 11}


def test_one_units_stale_records_hide_no_loss(broker, topic):
    stale = [RECORDS[0] | {"ts": RECORDS[0]["ts"] - 48 * 3600, "user": "one"}] * 50
    source = loaded(broker, topic, True, 18, RECORDS[:18] + stale + RECORDS[18:])
    job = hs.load_job(job_of(source, hourly(6)), privacy=NOISELESS | {"unit": {"field": "user"}})
    clock, address = Clock.for_stream(Design.of(job), backfill=True), parse_address(job.source)
    with pytest.raises(hs.JobError, match="dropped unread"):
        offsets_to_read(address, job, clock, {0: Place(0, clock.first)})
    # Without a unit the stale records outvote the rest, but a reader that has begun always stops.
    job = hs.load_job(job_of(source, hourly(6)), privacy=NOISELESS)
    with pytest.raises(hs.JobError, match="dropped unread"):
        offsets_to_read(address, job, clock, {0: Place(5, clock.first)})


def test_the_operator_may_know_where_loaded_history_was_cut(broker, topic):
    job = job_of(loaded(broker, topic, stamped=False, dropped=18), hourly(4))
    run = ("run", job, *LOCAL, "--backfill")
    assert advised(in_process(*run, status=2).stderr)[1] == "2024-03-01T04:00:00Z"
    in_process(*run, "--skip-until", "2024-03-01T01:00:00Z", status=2)
    assert "at most" in in_process(*run, "--skip-until", "2042-03-01T02:00:00Z", status=2).stderr
    assert "offset" in in_process(*run, "--skip-until", "2024-03-01T02:00:00", status=2).stderr
    in_process(*run, "--skip-until", "2024-03-01T02:00:00Z")
    assert totals_by_hour() == {2: 11, 3: 11}


def test_compaction_and_transaction_markers_are_not_drops(broker, topic):
    source = parse_address(broker.uri(topic))
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topics.ensure_topic(source, "source", 1, eager)
    with clients.producer(source, "source", transactional_id=topic) as producer:
        producer.init_transactions()
        for key, commits in ((b"a", True), (b"b", False), (b"a", True), (b"c", True)):
            producer.begin_transaction()
            value = json.dumps({"ts": to_millis(START), "k": "a"}).encode()
            producer.send(topic, value, key).get()
            producer.commit_transaction() if commits else producer.abort_transaction()
    wait_for(lambda: len(sample_topic(source, 99, Trim(99, ()))) == 2, "the cleaner", pause=1)
    in_process("run", job_of(source, hourly(1)), *LOCAL, "--backfill")
    assert totals_by_hour() == {0: 2}


def test_state_is_found_by_its_sink_and_no_refusal_loses_it(tmp_path):
    run_job(small_job(sink="reference"), "local")
    interrupt(small_job(), FolderSink, "append_ledger", 1)  # before any claim pins the job
    shutil.copy("data.jsonl", "other.jsonl")
    (tmp_path / "_metadata").touch()
    for settings, options, message in (
        ({"name": "other"}, {}, "different `name`"),
        ({"source": "other.jsonl"}, {}, "another source"),
        ({"time": hourly(8, rollups=["2h"])}, {}, "set it back"),
        ({}, {"engine": "flink", "savepoint": tmp_path}, "with --engine local"),
    ):
        with pytest.raises(JobError, match=message):
            run_job(hs.load_job("job.yaml", **settings), **{"engine": "local", **options})
    respelt = ("--source", tmp_path / "sink/../data.jsonl", "--sink", tmp_path / "sink")
    assert "resuming" in in_process("run", "job.yaml", *LOCAL, *respelt).stderr
    assert_same_state("sink", "reference")


def test_an_earlier_releases_state_isnt_overlooked_when_its_source_is_respelt(tmp_path):
    shutil.copytree(GOLDEN / "state-folder-v2", tmp_path, dirs_exist_ok=True)
    with pytest.raises(JobError, match="spell `source` as it was"):
        run_job(small_job(source=tmp_path / "data.jsonl"), "local")
    run_job(small_job(), "local")
    assert len(hs.read("sink")) == 4


def test_a_stored_state_folder_of_version_3_is_found_under_any_spelling(tmp_path):
    shutil.copytree(GOLDEN / "state-folder-v3", tmp_path, dirs_exist_ok=True)
    run_job(small_job(source=tmp_path / "data.jsonl"), "local")
    run_job(small_job(sink="whole"), "local")
    assert list(map(total, hs.read("sink"))) == list(map(total, hs.read("whole")))


def test_a_run_that_could_never_publish_stops_and_fresh_keeps_the_state_that_can(
    broker, topic, private_state, tmp_path
):
    log = WindowedLog(broker.uri(topic), RECORDS, partitions=1)
    log.advance_to(1.5)
    job = job_of(broker.uri(topic), hourly(4, clock="replay"), FOREVER)
    interrupt(hs.load_job(job), FolderSink, "write", 0)
    shutil.copytree(private_state, stale := tmp_path / "stale")
    assert "can never publish" in in_process("run", job, *LOCAL, "--fresh", status=2).stderr
    log.advance_to(2.5)
    interrupt(hs.load_job(job), FolderSink, "write", 0)

    log.advance_to(4)
    old_state = {"HUSHSKETCH_STATE": str(stale)}
    assert "can never publish" in in_process("run", job, *LOCAL, env=old_state, status=2).stderr
    in_process("run", job, *LOCAL)
    assert totals_by_hour() == {0: 13, 1: 10, 2: 10, 3: 10}
