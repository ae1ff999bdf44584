"""The local engine finishes a job wherever it was stopped, and never exceeds a unit's cap."""

import json
import resource
import shutil
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

import hushsketch as hs
from hushsketch.jobs import local, local_state
from hushsketch.jobs.local_state import LocalState
from hushsketch.jobs.run import run_job
from hushsketch.support.errors import JobError
from hushsketch.transport.folder_sink import FolderSink
from tests.jobs.support import (
    COMMAND,
    NOISELESS,
    START,
    assert_same_state,
    hourly,
    job_file,
    published,
    total,
    write_lines,
)
from tests.jobs.windowed_log import WindowedLog

GOLDEN = Path(__file__).parents[1] / "golden"
HOURS = 4
CAPPED = {**NOISELESS, "unit": {"field": "user", "max_events": 3, "per": "4h"}}
SMALL = {"keys": {"type": "frequency", "key": "k", "width": 1024, "sample": 1024}}
RECORDS = [
    {"ts": int(START.timestamp()) + 36 * n, "k": n % 7, "user": n % 90 + n // 200 * 20}
    for n in range(100 * HOURS)
]


def small_job(privacy=CAPPED, sink="sink", source="data.jsonl", sketches=SMALL, **time):
    write_lines(Path("data.jsonl"), RECORDS)
    time = hourly(HOURS, rollups=["2h"], **time)
    path = job_file(Path("job.yaml"), source, sink, time=time, privacy=privacy, sketches=sketches)
    return hs.load_job(path)


@pytest.fixture(autouse=True)
def reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(local, "_WINDOWS_PER_COMMIT", 1)
    run_job(small_job(sink="reference"), "local")


def interrupt(job, owner, method, calls):
    real, number = getattr(owner, method), count()

    def failing(*arguments):
        if next(number) == calls:
            raise KeyboardInterrupt
        return real(*arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, method, failing)
        run_job(job, "local")


def test_running_totals_go_on_after_an_interruption_without_a_unit():
    job = small_job(privacy=NOISELESS, running="4h")
    interrupt(job, FolderSink, "write", 1)
    run_job(job, "local")
    assert sum(map(total, hs.read("sink"))) == len(RECORDS)


@pytest.mark.parametrize(
    ("owner", "method", "calls"),
    [
        (LocalState, "commit", 1),  # before the first window
        (LocalState, "commit", 2),  # between two windows
        (LocalState, "commit", 4),
        (FolderSink, "append_ledger", 3),  # released, and not claimed
        (FolderSink, "write", 0),  # claimed, and not written
        (FolderSink, "write", 2),  # between a window and its rollup
        (FolderSink, "write", 5),
    ],
)
def test_a_rerun_publishes_the_rest_of_a_budget_period(owner, method, calls, private_state):
    job = small_job()
    interrupt(job, owner, method, calls)
    assert len(published("sink")) < HOURS + 2
    run_job(job, "local")
    assert_same_state("sink", "reference")
    assert not list(private_state.iterdir())


@pytest.mark.parametrize("shards", [2, 16])
def test_the_number_of_shards_leaves_no_trace(shards, monkeypatch):
    monkeypatch.setattr(local, "_shards_for", lambda launch: shards)
    run_job(small_job(), "local")
    assert_same_state("sink", "reference")


def test_a_folder_of_empty_files_is_published_as_an_empty_file_is():
    job = small_job(source="parts")
    Path("parts").mkdir()
    Path("parts/0.jsonl").touch()
    run_job(job, "local")
    assert published("sink").keys() == published("reference").keys()


def test_a_topic_is_resumed_in_mid_period_with_the_shards_that_it_saved(broker, topic, monkeypatch):
    job = small_job(source=broker.uri(topic), clock="replay")
    log = WindowedLog(broker.uri(topic), RECORDS, partitions=2)
    log.advance_to(2.5)
    interrupt(job, FolderSink, "write", 1)
    log.advance_to(HOURS)
    monkeypatch.setattr(local, "_shards_for", lambda launch: 5)
    run_job(job, "local")
    assert_same_state("sink", "reference")


def test_saved_offsets_are_not_applied_to_a_topic_made_again(broker, topic):
    job = small_job(source=broker.uri(topic), clock="replay")
    WindowedLog(broker.uri(topic), RECORDS, partitions=2).advance_to(2.5)
    interrupt(job, FolderSink, "write", 1)
    # As if the run had begun before the topic existed, so that only its state knows the id.
    (note,) = Path("state").glob("*/run.json")
    note.write_text(json.dumps([json.loads(note.read_text())[0], None]))
    with LocalState.open(note.with_name("local.sqlite")) as state:
        assert state.position["topic"]
        state.commit([], state.position | {"topic": "another"})
    with pytest.raises(JobError, match="--fresh"):
        run_job(job, "local")


def test_giving_up_the_state_gives_up_the_period_but_no_claimed_window():
    job = small_job()
    interrupt(job, FolderSink, "write", 0)
    with pytest.raises(hs.JobError, match="resume it with --engine local"):
        run_job(job, "flink")
    run_job(job, "local", fresh=True)
    assert [start for tier, start in published("sink") if tier == 0] == [START]


def test_an_edit_loses_no_window_that_was_claimed_before_it():
    job = small_job(NOISELESS)
    interrupt(job, FolderSink, "write", 0)
    edits = [{"start": "2024-03-01T02:00:00Z", "epsilon": 5e5}]
    run_job(hs.load_job("job.yaml", edits=edits), "local")
    assert [each.guarantee.epsilon for each in hs.read("sink")] == [1e6, 1e6, 5e5, 5e5]


def test_a_full_state_folder_is_named_and_nothing_is_lost(private_state):
    sketches = {"keys": {"type": "frequency", "key": "k"}}
    run_job(small_job(sink="large", sketches=sketches), "local")
    job = small_job(sketches=sketches)
    interrupt(job, LocalState, "commit", 2)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    # With -B, or the limit could leave a module's cached bytecode cut short.
    command = [sys.executable, "-B", *COMMAND[1:], "run", "job.yaml", "--engine", "local"]
    full = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert full.returncode == 2 and f"the state folder {private_state} is full" in full.stderr
    assert not list(private_state.rglob("*.draft"))
    run_job(job, "local")
    assert_same_state("sink", "large")


@pytest.mark.parametrize(("version", "privacy"), [(1, NOISELESS), (2, CAPPED)])
def test_a_stored_state_folder_resumes(version, privacy, tmp_path):
    """Each was stopped with its first window claimed and unwritten."""
    shutil.copytree(GOLDEN / f"state-folder-v{version}", tmp_path, dirs_exist_ok=True)
    run_job(small_job(privacy), "local")
    # Version 2 had read the whole file, and had kept each unit's first three records.
    seen = Counter()
    kept = [r for r in RECORDS if not seen.update([r["user"]]) and seen[r["user"]] <= 3]
    source = write_lines(Path("kept.jsonl"), kept if version == 2 else RECORDS)
    run_job(small_job(privacy, sink="whole", source=source), "local")
    assert_same_state("sink", "whole", unlike="limit/")  # which they didn't count
    assert total(published("sink")[0, START]) == 100


def test_what_a_killed_run_left_behind_is_removed(private_state):
    (copy := private_state / "copy-abc").mkdir()
    for name in ("lock", "run.json"):
        (copy / name).touch()
    run_job(small_job(), "local")
    assert not list(private_state.iterdir())


def test_a_large_value_is_stored_in_parts_and_only_a_commit_lasts(tmp_path, monkeypatch):
    monkeypatch.setattr(local_state, "_PART_BYTES", 4)
    with LocalState.open(tmp_path / "db") as state:
        state.put("long", b"0123456789")
        state.put("empty", b"")
        state.commit([], None)
        state.put("long", b"lost")
    with LocalState.open(tmp_path / "db") as state:
        assert [state.get(key) for key in ("long", "empty", "no")] == [b"0123456789", b"", None]


@pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
def test_what_an_earlier_releases_cap_left_out_is_unknown(tmp_path):
    shutil.copytree(GOLDEN / "state-folder-v2", tmp_path, dirs_exist_ok=True)
    run_job(small_job(CAPPED), "local")
    assert all(each["keys"].total().high == float("inf") for each in hs.read("sink"))
