"""hushsketch demo"""

import argparse
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hushsketch.cli.terminal import print_table, progress, remark
from hushsketch.cli.watching import watching
from hushsketch.config.job import Job
from hushsketch.config.loading import load_job
from hushsketch.core.estimate import DEFAULT_CONFIDENCE
from hushsketch.jobs.replay import replay
from hushsketch.jobs.run import run_job
from hushsketch.reading.sinks import read
from hushsketch.runtime.broker import LocalBroker
from hushsketch.runtime.jars import JarsUnavailable, jars
from hushsketch.runtime.java import java_tool
from hushsketch.summary.rows import answer_rows
from hushsketch.support.text import format_number
from hushsketch.tools.demo import DATA, JOB, QUESTIONS
from hushsketch.tools.evaluate.answers import exact_answers
from hushsketch.tools.evaluate.sample import Window


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--copy", metavar="FOLDER", type=Path, help="only copy the demo's data and job file here"
    )


def run(args: argparse.Namespace) -> int:
    if args.copy:
        return _copy(args.copy)
    java_tool("javac")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hushsketch-demo-")))
        os.environ["HUSHSKETCH_STATE"] = str(folder / "state")
        job = _prepare(stack, folder)
        remark("running the job on an embedded Flink")
        with watching(job, each_window=False) as observer:
            run_job(job, "flink", observer)
        _compare(job)
    return 0


def _copy(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    for path in (JOB, DATA):
        if (folder / path.name).exists():
            remark(f"{folder / path.name} is already there; left as it is")
        else:
            print(shutil.copy(path, folder))
    return 0


def _prepare(stack: ExitStack, folder: Path) -> Job:
    try:
        jars("broker")
        jars("client")
    except JarsUnavailable as error:
        remark(str(error))
        remark("going on without Kafka: the same Flink job, from a file to a folder")
        return load_job(JOB, source=DATA, sink=folder / "flights-private")
    remark("starting a Kafka broker, and replaying New York's flights of early 2013 into it")
    broker = stack.enter_context(LocalBroker())
    job = load_job(JOB, source=broker.uri("flights"), sink=broker.uri("flights-private"))
    with progress("Replaying", total=1) as advance:
        replay(job, DATA, advance=advance)
    return job


def _compare(job: Job) -> None:
    summary = read(job.sink).latest()
    questions = {sketch: list(asked) for sketch, asked in QUESTIONS.items()}
    exact = exact_answers(job, DATA, questions)[Window(summary.start, summary.end, summary.tier)]
    rows = []
    for sketch, asked in QUESTIONS.items():
        for question, meaning in asked.items():
            (row,) = answer_rows(summary, sketch, [question], DEFAULT_CONFIDENCE)
            assert row.low is not None and row.high is not None
            interval = f"{format_number(row.low)} to {format_number(row.high)}"
            rows.append((meaning, exact[sketch][row.question], row.value, interval))
    budget = f"epsilon {job.privacy.epsilon:g}, delta {job.privacy.delta:g} for each aircraft"
    title = f"{summary.start:%B %Y}, from its summary alone ({budget})"
    print()
    headers = ("question", "exact", "private", "95% interval")
    print_table(headers, rows, title, right=headers[-1:])
    busiest = ", ".join(key for key, _ in summary["destinations"].top_keys(5))
    print(f"\nBusiest destinations, named privately: {busiest}")
