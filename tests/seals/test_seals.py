"""One table of cases, run against the Python and the Java implementation."""

import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushsketch import JobError, load_job
from hushsketch.ingest.cells import KEPT_BYTES
from hushsketch.operators.build import core_jar, flink_home
from hushsketch.operators.tasks import cut_file
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.seals import Probe, Start, TopicSeals
from hushsketch.privacy.publication.design import Design
from hushsketch.runtime.java import java_tool
from hushsketch.support.instants import BEGINNING, FOREVER
from tests.jobs.support import hourly, job_file, write_lines

HERE = Path(__file__).parent
WORDS = {
    "-": str(BEGINNING),
    "+": str(FOREVER),
    "{golden}": (HERE.parent / "golden" / "lane-v2.bin").read_bytes().hex(),
}


def table(name):
    """By case, a list of (step, expected result)."""
    cases = {}
    for line in (HERE / name).read_text().splitlines():
        if line.startswith("case "):
            steps = cases[line.removeprefix("case ")] = []
        elif line and not line.startswith("#"):
            step, _, result = " ".join(WORDS.get(w, w) for w in line.split()).partition(" -> ")
            steps.append((step, result))
    return cases


SHARED = table("cases.txt")
ON_FLINK = SHARED | table("savepoint_cases.txt")
ON_FLINK["values are cut to the same length"] = [("kept", str(KEPT_BYTES))]


class PythonSteps:
    def __init__(self):
        self.starts = {}

    def take(self, step):
        name, *words = step.split()
        try:
            return getattr(self, name)(*(int(w) if w.lstrip("-").isdigit() else w for w in words))
        except JobError as error:
            return str(error)

    def clock(self, live, *numbers):
        self.time = Clock(live == "true", *numbers)
        self.seals = TopicSeals(self.time, self.starts)

    def at(self, now):
        return f"{self.time.seal_at(now)} {self.time.horizon_at(now)} {self.time.probe_after(now)}"

    def start(self, number, *fields):
        self.starts[number] = Start(*fields)

    def probe(self, identity, asked, answered, *offsets):
        pairs = dict(enumerate(str(each).split("/") for each in offsets))
        ends, stable = ({n: int(pair[i]) for n, pair in pairs.items()} for i in (0, -1))
        return " ".join(self.seals.follow(Probe("events", identity, asked, answered, ends, stable)))

    def record(self, number, offset, timestamp=0):
        partition = self.seals.partitions[number]
        if not partition.covers(offset):
            return "waits"
        passed = partition.take(offset, timestamp)
        return f"{partition.sealed} {partition.horizon}" if passed else "dropped"

    def position(self, number, offset):
        self.seals.partitions[number].advance(offset)

    def logged(self, number, time):
        self.seals.partitions[number].seal(time)

    def sealed(self):
        return str(self.seals.sealed)

    def pending(self, number):
        return str(len(self.seals.partitions[number].pending))

    def restart(self):
        """The local engine has no checkpoints: the case shows that one changes nothing."""


def java_results(folder):
    lines = [line for steps in ON_FLINK.values() for line in ("case", *(s for s, _ in steps))]
    job, tasks = load_job(job_file(folder / "job.yaml", "-", "-")), {}
    for name, key in {"original": "a", "copy": "a", "changed": "b"}.items():
        path = write_lines(folder / f"{name}.jsonl", [{"k": key}])
        tasks[name] = pickle.dumps(partial(cut_file, path, job)).hex()
    classpath = os.pathsep.join([str(core_jar()), *map(str, flink_home().glob("lib/flink-dist*"))])
    options = ["-XX:TieredStopAtLevel=1", f"-Dpython={sys.executable}", "-cp", classpath]
    command = [java_tool("java"), *options, HERE / "SealCases.java"]
    output = subprocess.check_output(command, input="\n".join(lines).format(**tasks), text=True)
    results = iter(output.splitlines())
    return {name: [next(results) for _ in ("case", *steps)][1:] for name, steps in ON_FLINK.items()}


def check(steps, results):
    for (step, expected), result in zip(steps, results, strict=True):
        is_message = len(expected.split()) > 3
        assert expected in result if is_message else expected == (result or ""), (step, result)


@pytest.mark.parametrize("case", SHARED)
def test_python(case):
    steps = PythonSteps()
    check(SHARED[case], [steps.take(step) for step, _ in SHARED[case]])


@pytest.mark.flink
def test_java(tmp_path):
    results = java_results(tmp_path)
    for case, steps in ON_FLINK.items():
        check([(f"{step} ({case})", result) for step, result in steps], results[case])


@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 3), st.integers(0, 4)), min_size=1))
def test_a_records_fate_does_not_depend_on_the_readers_pace(moves):
    clock, steps = Clock(True, 0, FOREVER, 0, 1000, 0, 64_000), PythonSteps()
    steps.seals = TopicSeals(clock, {})
    expected, found, now, sealed = [], [], 0, 0

    def read(count):
        for offset in range(len(found), min(len(found) + count, len(expected))):
            found.append(steps.record(0, offset))

    for pause, arrivals, pace in moves:
        now += pause
        expected += [f"{sealed} {clock.horizon_at(now)}"] * arrivals
        sealed = clock.seal_at(now)
        steps.probe("a", now, now, len(expected))
        read(pace)
    read(len(expected))
    assert found == expected


@pytest.mark.parametrize(
    ("cutover", "time", "message"),
    [
        (
            "2030-01-01T00:30:00Z",
            {"window": "1h"},
            "a window's start, such as 2030-01-01T00:00:00Z",
        ),
        ("2030-01-01T00:00:00", {"window": "1h"}, "give its offset"),
        ("2030-01-01T00:00:00Z", hourly(2, clock="replay"), "only a live job"),
    ],
)
def test_a_cutover_must_be_the_start_of_a_live_window(tmp_path, cutover, time, message):
    path = job_file(tmp_path / "job.yaml", "-", "-", time=time, source_cutover=cutover)
    with pytest.raises(JobError, match=message):
        Clock.for_stream(Design.of(load_job(path)))
