"""Meters a command's whole family of processes, or work in this one."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

import psutil

from hushsketch.cli.terminal import print_table

_CHECKPOINT = re.compile(rb"Completed checkpoint \d+ for job \w+ \((\d+) bytes")
_JOB_STATE = re.compile(
    rb"^(\S+ \S+) .* Job .* switched from state \w+ to (?:RUNNING|FINISHED)", re.M
)


@dataclass(frozen=True)
class Usage:
    seconds: float
    job_seconds: float  # the part in which Flink ran the job
    cpu_seconds: float
    jvm_seconds: float  # the part of cpu_seconds that isn't Python's
    peak_bytes: int  # resident, summed over the processes
    checkpoint_bytes: int  # the largest


def meter(command: Sequence[object], scratch: Path) -> Usage:
    """Flink's log must appear somewhere under `scratch`."""
    began, cpu, peak, log = time.monotonic(), {}, 0, None
    jvms = set()
    env = {**os.environ, "HUSHSKETCH_STATE": str(scratch), "HUSHSKETCH_LOG_LEVEL": "INFO"}
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(
            psutil.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL)
        )
        stack.callback(lambda: process.poll() is None and process.kill())
        while process.poll() is None:
            resident = 0
            with contextlib.suppress(psutil.Error):
                for member in (process, *process.children(recursive=True)):
                    cpu[member.pid] = sum(member.cpu_times()[:2])
                    if member.name() == "java":
                        jvms.add(member.pid)
                    resident += member.memory_info().rss
            peak = max(peak, resident)
            if log is None and (found := next(scratch.rglob("flink.log"), None)):
                log = stack.enter_context(found.open("rb"))  # still readable once it is deleted
            time.sleep(0.1)
        seconds = time.monotonic() - began
        if process.returncode:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        logged = log.read() if log else b""
    checkpoint = max(map(int, _CHECKPOINT.findall(logged)), default=0)
    running, finished = (datetime.fromisoformat(t.decode()) for t in _JOB_STATE.findall(logged))
    in_job, in_jvm = (finished - running).total_seconds(), sum(cpu[pid] for pid in jvms)
    return Usage(seconds, in_job, sum(cpu.values()), in_jvm, peak, checkpoint)


def print_rates(events: int, works: Mapping[str, Callable[[], object]], turns: int = 3) -> None:
    """Of work in this process, beside the first."""
    seconds: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(turns):
        for name, work in works.items():
            began = time.process_time()
            work()
            seconds[name].append(time.process_time() - began)
    first, rows = next(iter(works)), []
    for name, took in seconds.items():
        rates = [events / each / 1000 for each in took]
        ratios = [theirs / ours for theirs, ours in zip(took, seconds[first], strict=True)]
        rows.append((name, with_range(rates, ",.0f"), with_range(ratios, ".2f")))
    print_table(("library", "k events per CPU-second", f"{first} / this"), rows)


def with_range(values: Sequence[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
