"""Jobs that share an account."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

import hushsketch as hs
from hushsketch.jobs.run import run_job
from hushsketch.operators.launch import Launch, Source
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.ledger import Outcome
from hushsketch.support.instants import FOREVER, from_millis, iso, now_millis
from hushsketch.transport.account_log import AccountLog
from hushsketch.transport.folder_sink import FolderSink
from hushsketch.transport.publisher import open_publisher
from hushsketch.transport.topic_sink import TopicSink
from tests.jobs.support import events, hourly, in_process, write_lines
from tests.pipeline.support import SMALL

DAY = 86_400_000


def job(folder, name, epsilon, per="2h", at=None, total=0.3, **more):
    settings = {
        "name": name,
        "source": folder / "in.jsonl",
        "sink": folder / name,
        "time": hourly(4),
    }
    settings["privacy"] = {"epsilon": epsilon, "delta": 0, "unit": {"field": "user", "per": per}}
    settings["account"] = {"at": at or str(folder / "account"), "epsilon": total, "delta": 0}
    return hs.load_job(settings | {"sketches": SMALL, **more})


def checked(job):
    design = Design.of(job)
    clock = Clock.recorded(design) if job.time.end else Clock.for_stream(design)
    return Launch.check(design, Source(None, clock))


def publish_first(started):
    with started.open_publisher() as publisher:
        assert publisher.publish(next(InlinePipeline(started.design).seal())) is Outcome.PUBLISHED


def launch(job):
    """As far as it must go to hold its budget."""
    started = checked(job)
    if not started.clock.live:
        publish_first(started)
    return started


def test_a_file_job_that_dies_before_it_publishes_holds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HUSHSKETCH_STATE", str(tmp_path / "state"))
    write_lines(tmp_path / "in.jsonl", events(100, 4))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(InlinePipeline, "add", Mock(side_effect=KeyboardInterrupt))
        run_job(job(tmp_path, "killed", 0.3), "local")
    run_job(job(tmp_path, "other", 0.3), "local")
    with AccountLog(str(tmp_path / "account")) as log:
        assert list(log.read().jobs.values()) == ["other"]
    with pytest.raises(hs.JobError, match="would be spent"):
        checked(job(tmp_path, "killed", 0.3))


def test_a_file_job_whose_room_is_taken_while_it_reads_publishes_nothing(tmp_path):
    slow = checked(job(tmp_path, "slow", 0.2))
    launch(job(tmp_path, "quick", 0.2))
    with pytest.raises(hs.JobError, match="would be spent"):
        publish_first(slow)
    assert not list(tmp_path.glob("slow/*.hush"))


def test_a_job_that_would_pass_the_total_publishes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HUSHSKETCH_STATE", str(tmp_path / "state"))
    write_lines(tmp_path / "in.jsonl", events(100, 4))
    for name, epsilon in [("one", 0.1), ("two", 0.2), ("one", 0.1)]:
        run_job(job(tmp_path, name, epsilon), "local")
    with pytest.raises(hs.JobError, match=r"0\.31 and 0 would be spent from 2024-03-01T00"):
        run_job(job(tmp_path, "three", 0.01), "local")
    assert len(hs.read(tmp_path / "two")) == 4 and not list(tmp_path.glob("three/*.hush"))
    later = {**hourly(8), "start": "2024-03-01T04:00:00Z"}
    launch(job(tmp_path, "later", 0.3, time=later))

    shown = json.loads(in_process("account", tmp_path / "account", "--json").stdout)
    assert [each["job"] for each in shown["jobs"]] == ["one", "two", "later"]
    assert [each["epsilon"] for each in shown["spent"]] == [0.3, 0.3]
    assert "(all)" in in_process("account", tmp_path / "account").stdout


def test_a_job_that_ends_within_a_period_holds_all_of_it(tmp_path):
    launch(job(tmp_path, "one", 0.3, time=hourly(1)))
    with pytest.raises(hs.JobError, match="would be spent"):
        launch(job(tmp_path, "two", 0.1, time={**hourly(2), "window": "30m"}))


@pytest.mark.parametrize(
    "change", [{"per": "1h"}, {"total": 1}, {"time": {**hourly(4), "start": "2024-03-01T01:00Z"}}]
)
def test_jobs_must_agree_on_the_total_and_the_periods(change, tmp_path):
    launch(job(tmp_path, "one", 0.1))
    with pytest.raises(hs.JobError, match="same total and periods"):
        launch(job(tmp_path, "two", 0.1, **change))


@pytest.mark.parametrize("sink", [FolderSink, pytest.param(TopicSink, marks=pytest.mark.kafka)])
def test_of_two_jobs_that_race_for_the_last_budget_one_gets_it(
    sink, tmp_path, request, monkeypatch
):
    at = None
    if sink is TopicSink:
        at = request.getfixturevalue("broker").uri(request.getfixturevalue("topic"))
    launch(job(tmp_path, "first", 0.2, at=at))
    append, both_have_looked = sink.append_ledger, threading.Barrier(2, timeout=60)

    def together(self, record):
        if b"reservation" in record:
            both_have_looked.wait()
        append(self, record)

    monkeypatch.setattr(sink, "append_ledger", together)
    with ThreadPoolExecutor() as pool:
        tries = [pool.submit(launch, job(tmp_path, name, 0.1, at=at)) for name in ("a", "b")]
    assert {type(each.exception()) for each in tries} == {type(None), hs.JobError}


def test_a_live_job_gives_back_only_the_future_and_an_old_copy_cannot_spend_that(tmp_path):
    today = now_millis() // DAY * DAY
    soon, live = iso(from_millis(today + 3 * DAY)), {"per": "1d", "time": {"window": "1d"}}
    old = launch(job(tmp_path, "one", 0.3, **live))
    ending = Design.of(job(tmp_path, "one", 0.3, per="1d", time={"window": "1d", "end": soon}))
    new = Launch.check(ending, Source(None, Clock.for_stream(ending)))
    with pytest.raises(hs.JobError, match="would be spent"):
        launch(job(tmp_path, "two", 0.3, **live))
    launch(job(tmp_path, "next", 0.3, per="1d", time={"window": "1d", "start": soon}))

    def release(day):
        return next(InlinePipeline(old.design, Clock(first=today + day * DAY)).seal(FOREVER))

    with open_publisher(old.sink, old.terms, holding=old.holding) as publisher:
        publisher.publish(release(2))
        with pytest.raises(hs.JobError, match="holds less than this job spends"):
            publisher.publish(release(3))
    with open_publisher(new.sink, new.terms, holding=new.holding) as publisher:
        assert publisher.publish(release(3)) is Outcome.OUTDATED  # as held by a checkpoint


def test_an_account_of_version_1_is_read(tmp_path):
    golden = Path(__file__).parents[1] / "golden" / "account-v1.jsonl"
    (tmp_path / "ledger.jsonl").write_bytes(golden.read_bytes())
    with AccountLog(str(tmp_path)) as log:
        assert sorted(log.read().jobs.values()) == ["one", "two"]
    launch(job(tmp_path, "three", 0.1, at=str(tmp_path)))
    with pytest.raises(hs.JobError, match="would be spent"):
        launch(job(tmp_path, "four", 0.01, at=str(tmp_path)))


def test_what_is_no_account_is_refused(tmp_path):
    launch(job(tmp_path, "one", 0.1))
    assert "no account's record" in in_process("account", tmp_path / "one", status=2).stderr
    assert "no job has reserved" in in_process("account", tmp_path / "none", status=2).stderr
    with pytest.raises(hs.JobError, match="of its own"):
        launch(job(tmp_path, "two", 0.1, at=str(tmp_path / "two")))
