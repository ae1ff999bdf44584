"""What ten times the work costs along each axis, through the local engine."""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.metering import with_range
from benchmarks.streams import START_MILLIS
from hushsketch.cli.terminal import print_table
from hushsketch.config.loading import load_job
from hushsketch.jobs.observer import Observer
from hushsketch.jobs.run import run_job
from hushsketch.support.instants import from_millis, iso

HOUR = 3_600_000


@dataclass(frozen=True)
class Work:
    """A table by key that protects users, in hourly windows."""

    events: int = 100_000
    units: int = 10_000
    keys: int = 100
    windows: int = 2
    period: int = 1  # windows in a budget period
    running: bool = False  # in one span, with other keys in each window
    edits: int = 0  # each replaces the table
    measures: int = 1

    def write(self, path: Path) -> None:
        rng, order = np.random.default_rng(0), np.arange(self.events)
        times = order * self.windows * HOUR // self.events
        keys = rng.integers(self.keys, size=self.events) + self.running * self.keys * (
            times // HOUR
        )
        columns = START_MILLIS + times, rng.integers(self.units, size=self.events), keys, order % 50
        with path.open("w") as file:
            for row in zip(*(each.tolist() for each in columns), strict=True):
                file.write('{{"ts":{},"user":{},"item":"item-{}","paid":{}}}\n'.format(*row))

    def job(self) -> dict[str, Any]:
        time = {"field": "ts", "window": "1h", "start": _hour(0), "end": _hour(self.windows)}
        edits = [
            {"start": _hour(n * self.windows // (self.edits + 1)), "sketches": self._sketches(n)}
            for n in range(1, self.edits + 1)
        ]
        unit = {"field": "user", "per": f"{self.period}h"}
        return {
            "name": "scaling",
            "privacy": {"epsilon": 1, "delta": 1e-6, "unit": unit},
            "time": time | ({"running": f"{self.windows}h"} if self.running else {}),
            "sketches": self._sketches(0),
            "edits": edits,
        }

    def _sketches(self, version: int) -> dict[str, Any]:
        sums = {
            f"paid{n}": {"sum": "paid", "where": f"paid > {n}"} for n in range(1, self.measures)
        }
        measures = {f"events{version}": {"count": "events"}, **sums}
        return {"items": {"type": "table", "by": ["item"], "measures": measures}}


def _hour(number: int) -> str:
    return iso(from_millis(START_MILLIS + number * HOUR))


def tenfold(work: Work, *grown: str) -> tuple[Work, Work]:
    return work, replace(work, **{name: 10 * getattr(work, name) for name in grown})


AXES = {
    "events": tenfold(Work(200_000), "events"),
    "units": tenfold(Work(units=100_000), "events", "units"),
    "keys": tenfold(Work(keys=100_000), "events", "keys"),
    "windows": tenfold(Work(10_000, windows=10), "events", "windows"),
    "period": tenfold(Work(20_000, windows=40, period=40), "events", "windows", "period"),
    "running": tenfold(
        Work(10_000, windows=20, period=20, running=True), "events", "windows", "period"
    ),
    "edits": tenfold(Work(windows=61, edits=6), "edits"),
    "measures": tenfold(Work(measures=3), "measures"),
}


class Cost(NamedTuple):
    seconds: float
    memory: float  # MB at the peak, above that of the idle process
    state: float  # MB in the state folder, at its largest


class StateWatcher(Observer):
    def __init__(self, folder: Path) -> None:
        self._folder, self.largest = folder, 0

    def released(self, *_: Any) -> None:
        files = (each for each in self._folder.rglob("*") if each.is_file())
        self.largest = max(self.largest, sum(each.stat().st_size for each in files))


def cost(work: Work, data: Path) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        os.environ["HUSHSKETCH_STATE"] = state = f"{name}/state"
        idle, watcher = psutil.Process().memory_info().rss, StateWatcher(Path(state))
        began = time.process_time()
        run_job(load_job(work.job(), source=data, sink=f"{name}/sink"), "local", watcher)
        seconds = time.process_time() - began
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(seconds, (peak - idle) / 1e6, watcher.largest / 1e6)


def in_a_fork(function: Any, *arguments: Any) -> Any:
    """It has this process's imports and kernels, and a peak of memory of its own."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def compare(works: Sequence[Work], scratch: Path, turns: int) -> list[str]:
    files = [scratch / f"{place}.jsonl" for place in range(len(works))]
    for work, file in zip(works, files, strict=True):
        in_a_fork(work.write, file)
    pairs = list(zip(works, files, strict=True))
    costs = np.array([[in_a_fork(cost, *pair) for pair in pairs] for _ in range(turns)])
    seconds, memory, state = np.median(costs, axis=0).T
    return [
        "{:.2f} to {:.2f}".format(*seconds),
        with_range((costs[:, 1, 0] / costs[:, 0, 0]).tolist(), ".1f"),
        "{:.0f} to {:.0f}".format(*memory),
        "{:.1f} to {:.1f}".format(*state),
    ]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=AXES, default=list(AXES))
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as name:
        scratch, warming = Path(name), Work(2000, period=2, running=True, measures=2)
        warming.write(scratch / "warming.jsonl")
        for work in warming, replace(warming, running=False):
            cost(work, scratch / "warming.jsonl")
        rows = [(axis, *compare(AXES[axis], scratch, args.turns)) for axis in args.only]
    print_table(("ten times the", "CPU-s", "ratio", "memory, MB", "state, MB"), rows)


if __name__ == "__main__":
    main()
