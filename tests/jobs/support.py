"""Streams, job files and comparisons for the tests that run whole jobs."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from unittest import mock

import numpy as np
import psutil
import yaml

import hushsketch as hs
from hushsketch.cli.main import main
from hushsketch.core.limit_statistics import SECOND
from hushsketch.jobs.run import run_job
from hushsketch.support.errors import TransportError
from hushsketch.support.instants import iso
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address

START = datetime(2024, 3, 1, tzinfo=UTC)
HOUR = 3600
COMMAND = [sys.executable, "-m", "hushsketch"]
# A test's JVM is gone before the optimising compiler would pay for itself.
NO_OPTIMISER = "-XX:TieredStopAtLevel=1"
QUICK_JVM = f"{NO_OPTIMISER} -XX:-UseParallelGC -XX:+UseSerialGC"
QUICK_JVM += " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
# So large a budget draws noise that is zero on counts, and far below one event on fixed point.
NOISELESS = {"epsilon": 1e6, "delta": 1e-6, "unit": "event"}
SKETCHES = {"keys": {"type": "frequency", "key": "k", "width": 4096, "sample": 2048}}


def events(count, hours, seed=0, start=START):
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(0, hours * HOUR, count)) + int(start.timestamp())
    keys, users = rng.zipf(1.2, count) % 50_000, rng.integers(0, max(count // 20, 1), count)
    rows = zip(seconds.tolist(), keys.tolist(), users.tolist(), strict=True)
    return [{"ts": ts, "k": f"key{k}", "user": user, "x": k % 17} for ts, k, user in rows]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def hourly(hours, **more):
    end = START + timedelta(hours=hours)
    return {"field": "ts", "start": iso(START), "end": iso(end), "window": "1h", **more}


def job_file(path, source, sink, **sections):
    job = {"name": "test", "source": str(source), "sink": str(sink), "privacy": NOISELESS}
    job |= {"sketches": SKETCHES, "flink": {"checkpoint_interval": "300ms"}, **sections}
    path.write_text(yaml.safe_dump(job))
    return path


def hushsketch(*arguments, env=None, status=0):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def in_process(*arguments, env=None, status=0):
    """As `hushsketch`, without the seconds that a new process spends on imports."""
    with (
        mock.patch.dict(os.environ, env or {}),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        returned = main(list(map(str, arguments)))
    assert returned == status, stdout.getvalue() + stderr.getvalue()
    return subprocess.CompletedProcess(arguments, returned, stdout.getvalue(), stderr.getvalue())


@contextlib.contextmanager
def running(*arguments):
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores Ctrl-C for background jobs, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def wait_for(condition, what, seconds=240, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def published(sink):
    """Windows and rollups by (tier, start)."""
    try:
        summaries = hs.read(str(sink))
    except TransportError:
        return {}
    tiers = (summaries, *summaries.rollups)
    return {(each.tier, each.start): each for tier in tiers for each in tier}


def total(summary):
    """The events that bounding kept."""
    with warnings.catch_warnings(action="ignore", category=hs.BoundingWarning):
        return round(summary["keys"].norm("l1").bounded.value)


def assert_same_state(sink, reference, lacking=(), unlike=SECOND):
    """Of NOISELESS jobs: counts are equal, and fixed-point sums are within their slight noise.

    Statistics whose names hold `unlike` are left out. Noise has a say in a second limit.
    """
    found, expected = published(sink), published(reference)
    differing = found.keys() ^ (expected.keys() - lacking)
    assert found and not differing, sorted(differing)
    for window, summary in found.items():
        for name, released in summary.sketches.items():
            for statistic, noisy in released.statistics.items():
                if unlike is None or unlike not in statistic:
                    other = expected[window].sketches[name].statistics[statistic]
                    assert within_noise(noisy, other), (window, name, statistic)


def within_noise(one, other):
    noise = int(12 * max(one.variance, other.variance) ** 0.5)
    return np.abs(one.values - other.values).max() <= noise


def assert_same_as_a_file_run(sink, job, records, folder):
    data, reference = write_lines(folder / "data.jsonl", records), folder / "reference"
    run_job(hs.load_job(job, source=data, sink=reference), "local")
    assert_same_state(sink, reference)


def uncommitted_payloads(uri):
    """Every distinct value under each record key, as a reader of aborted records too sees them."""
    address = parse_address(uri)
    partitions = list(topics.find_topic(address, "sink").partitions)
    payloads = defaultdict(set)
    with clients.consumer(address, "sink", isolation_level="read_uncommitted") as consumer:
        consumer.assign(partitions)
        for record in topics.read_until(consumer, consumer.end_offsets(partitions)):
            payloads[record.key].add(record.value)
    return payloads


def with_argument(processes, text):
    """Those of our own processes whose command line mentions the text."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if any(text in argument for argument in process.cmdline()):
                found.append(process)
    return found


def listening_hosts(processes):
    hosts = set()
    for process in processes:
        with contextlib.suppress(psutil.Error):
            sockets = process.net_connections("tcp")
            hosts |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return {host.removeprefix("::ffff:") for host in hosts}
