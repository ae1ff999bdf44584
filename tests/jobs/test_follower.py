"""What flows on from a sink, and when. test_own_job.py runs the same on Flink."""

import pickle
import queue
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushsketch.config.terms import terms_of
from hushsketch.operators.follower import Follower, SinkProgress, as_summary
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.claims import Claim
from hushsketch.transport.publisher import open_publisher
from tests.jobs.support import hourly, wait_for
from tests.pipeline.support import design_of

GOLDEN = Path(__file__).parents[1] / "golden" / "sink-progress-v1.bin"
DESIGN = design_of(hourly(3), {"field": "user", "max_events": 1, "per": "4h"})
TERMS = terms_of(DESIGN.job)


def releases():
    return list(InlinePipeline(DESIGN).seal())


class Operator:
    """Drives a follower as SinkFollower.java does."""

    def __init__(self, sink, saved=None):
        self.requests, self.hours = queue.Queue(), []
        follower = Follower(str(sink), as_summary, False, "published", TERMS)
        self.replies = follower(iter(self.requests.get, None))
        if saved:
            self.requests.put(b"L" + saved)

    def released(self, releases):
        for release in releases:
            self.requests.put(b"R" + release.to_bytes())

    def is_done(self):
        self.requests.put(b"E")
        self.hours += [pickle.loads(item).start.hour for item in iter(self.replies.__next__, b"")]
        return next(self.replies) == b"D"

    def snapshot(self):
        self.requests.put(b"S")
        return next(self.replies)


@pytest.fixture
def publisher(tmp_path):
    with open_publisher(tmp_path, TERMS) as opened:
        yield opened


def test_nothing_flows_before_its_commit_and_a_restart_loses_and_repeats_nothing(
    publisher, tmp_path
):
    first, *rest = made = releases()
    operator = Operator(tmp_path)
    operator.released(made)
    assert not any(operator.is_done() for _ in range(10)) and operator.hours == []
    publisher.publish(first)
    wait_for(lambda: not operator.is_done() and operator.hours, "the first", pause=0.01)
    assert operator.hours == [0]

    restored = Operator(tmp_path, operator.snapshot())
    assert not any(restored.is_done() for _ in range(10))
    for release in rest:
        publisher.publish(release)
    wait_for(restored.is_done, "the end", pause=0.01)
    assert restored.hours == [1, 2]


def test_a_run_that_the_ledger_refuses_ends_with_what_the_sink_holds(publisher, tmp_path):
    publisher.publish(releases()[0])
    (tmp_path / "stray.hush").write_text("no summary")
    operator = Operator(tmp_path)
    operator.released(releases())
    wait_for(operator.is_done, "the end", pause=0.01)
    assert operator.hours == [0]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 9)), unique=True))
def test_progress_remembers_windows_in_any_order(windows):
    progress = SinkProgress()
    for tier, start in windows:
        progress.add(tier, start, start + 1)
    restored = SinkProgress(progress.to_bytes())
    every = [(tier, start) for tier in range(3) for start in range(-1, 11)]
    assert [(tier, at) for tier, at in every if restored.has(tier, at, at + 1)] == sorted(windows)


def test_a_rollup_that_overlaps_the_last_is_new():
    progress = SinkProgress()
    progress.add(2, 0, 49)
    assert not progress.has(2, 48, 96)
    progress.add(2, 48, 96)
    assert progress.has(2, 0, 49)
    assert progress.has(2, 48, 96)


def test_progress_stays_small_and_version_1_opens():
    progress = SinkProgress()
    for start in [*range(500), *range(999, 499, -1)]:
        progress.add(0, start, start + 1)
    progress.awaited.append(Claim(0, 1000, 1001, "b", "a", (3, 4)))
    assert progress.to_bytes() == GOLDEN.read_bytes()
    assert SinkProgress(GOLDEN.read_bytes()).awaited == progress.awaited
