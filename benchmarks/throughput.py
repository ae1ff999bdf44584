"""The frequency job end to end, beside other Flink jobs on events of one kind, checkpoints on.

The jobs of a table take turns, and it gives their medians and ranges. A rate is the slope from the
job's median run on a tenth of the events, so start-up doesn't count. Start-up varies by a second
or two, so the clock is that of Flink's own log, and the quickest jobs get more events.
"""

import argparse
import functools
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

import hushsketch as hs
from benchmarks.metering import Usage, meter, with_range
from benchmarks.streams import HOURS, TIME, Stream
from hushsketch.cli.terminal import print_table
from hushsketch.runtime.broker import LocalBroker
from hushsketch.transport import topics
from hushsketch.transport.address import parse_address

_MEASURES = {"lines": {"count": "events"}, "total": {"sum": "n", "bounds": [0, 9]}}
_TABLE = {
    "type": "table",
    "by": "item",
    "measures": _MEASURES | {"usual": {"mean": "n", "bounds": [0, 9]}},
}
_QUICK = 3  # times the events, for a job that takes millions a second
_PEERS = (sys.executable, "-m", "benchmarks.flink_peers")
_PROTO = "message Event { optional string item = 3; optional int64 ts = 5; }"
_AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": "ts", "type": ["null", "long"]},
        {"name": "item", "type": ["null", "string"]},
    ],
}


@dataclass(frozen=True)
class Case:
    job: str  # hushsketch, table, or one of flink_peers
    stream: Stream
    medium: str = "kafka"
    parallelism: int = 1
    checkpoint_millis: int = 5000
    window: str = "1h"
    encoding: str = ""  # avro or protobuf, in place of JSON

    def times(self, factor: float) -> "Case":
        return replace(self, stream=replace(self.stream, events=round(self.stream.events * factor)))


class Bench:
    def __init__(self, folder: Path, broker: LocalBroker, turns: int) -> None:
        self._folder, self._broker, self.turns = folder, broker, turns
        self._source = functools.cache(self._prepare)

    def _prepare(self, stream: Stream, medium: str, encoding: str = "") -> str:
        if medium == "file":
            stream.write(path := self._folder / f"{stream.name}.jsonl")
            return str(path)
        uri, scratch = self._broker.uri(stream.name + encoding), self._scratch()
        topics.ensure_topic(parse_address(uri), "source", partitions=2)
        command = [*_PEERS, f"copy:{encoding}", self._source(stream, "file"), 1, 5000, scratch, uri]
        meter(command, scratch)
        return uri

    def usage(self, case: Case) -> Usage:
        source, scratch = self._source(case.stream, case.medium, case.encoding), self._scratch()
        if case.job not in ("hushsketch", "table"):
            peer = [
                f"{case.job}:{case.encoding}",
                source,
                case.parallelism,
                case.checkpoint_millis,
                scratch,
            ]
            return meter([*_PEERS, *peer], scratch)
        job = {
            "name": "speed",
            "source": source,
            "sink": str(scratch / "sink"),
            "time": {**TIME, "window": case.window},
            "privacy": {"epsilon": 1, "delta": 1e-6, "unit": "event"},
            "sketches": {"items": {"type": "frequency", "key": "item"}},
            "flink": {
                "parallelism": case.parallelism,
                "checkpoint_interval": f"{case.checkpoint_millis}ms",
            },
        }
        if case.job == "table":
            job |= {"where": "n > 0", "sketches": {"items": _TABLE}}
        elif case.stream.units:
            job["privacy"]["unit"] = {"field": "user"}
        if case.encoding == "avro":
            job["input"] = {"avro_schema": _AVRO}
        elif case.encoding:
            (scratch / "event.proto").write_text(_PROTO)
            job["input"] = {"protobuf_schema": str(scratch / "event.proto")}
        (path := scratch / "job.yaml").write_text(yaml.safe_dump(job))
        usage = meter([sys.executable, "-m", "hushsketch", "run", path, "--backfill"], scratch)
        if case.job == "table":
            if not all(len(each["items"].keys) > 100 for each in hs.read(scratch / "sink")):
                raise SystemExit(f"the table of {case.stream} named hardly any keys")
            return usage
        counted = sum(each["items"].total().value for each in hs.read(scratch / "sink"))
        if abs(counted / (case.stream.events * (1 - case.stream.bad)) - 1) > (
            0.02 if case.stream.units else 0.002
        ):
            raise SystemExit(f"the job counted {counted:,.0f} events of {case.stream}")
        return usage

    def _scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))


def _per_million(case: Case, runs: Sequence[tuple[Usage, Usage]]) -> np.ndarray:
    """For each turn, the seconds in the job, of CPU, and of the JVM's CPU."""
    costs = [[(u.job_seconds, u.cpu_seconds, u.jvm_seconds) for u in pair] for pair in runs]
    small, large = np.moveaxis(costs, 1, 0)
    events = case.stream.events - case.times(0.1).stream.events
    return (large - np.median(small, axis=0)) / events * 1e6


def _rates(bench: Bench, title: str, cases: dict[str, Case]) -> None:
    turns = [
        [(bench.usage(case.times(0.1)), bench.usage(case)) for case in cases.values()]
        for _ in range(bench.turns)
    ]
    costs = list(map(_per_million, cases.values(), zip(*turns, strict=True)))
    rows = [
        (
            name,
            with_range(list(1000 / each[:, 0]), ",.0f"),
            *np.median(each[:, 1:], axis=0).round(2),
            with_range(list(each[:, 0] / costs[0][:, 0]), ".2f"),
        )
        for name, each in zip(cases, costs, strict=True)
    ]
    headers = "job", "k events/s", "CPU-s per million", "of them in the JVM", "first row / this"
    print_table(headers, rows, title)
    print(flush=True)


def _events(bench: Bench, stream: Stream) -> None:
    ours, sql = Case("hushsketch", stream).times(_QUICK), Case("sql", stream)
    cases = {
        "hushsketch": ours,
        "exact Flink SQL": sql,
        "pass-through": replace(ours, job="copy"),
        "per-record PyFlink": Case("per-record", stream).times(1 / 40),
        "hushsketch, parallelism 2": replace(ours, parallelism=2),
        "exact Flink SQL, parallelism 2": replace(sql, parallelism=2),
    }
    _rates(bench, "Without units, from Kafka", cases)


def _people(bench: Bench, stream: Stream, medium: str) -> None:
    ours = Case("hushsketch", replace(stream, units=1_000_000), medium)
    cases = {"a million units": ours, "exact Flink SQL, with no units": replace(ours, job="sql")}
    if medium == "kafka":
        cases["ten million units"] = Case("hushsketch", replace(stream, units=10_000_000))
    else:
        cases["hushsketch, with no units"] = Case("hushsketch", stream, medium).times(_QUICK)
    _rates(bench, f"Under `limit: auto`, from {medium}", cases)


def _table(bench: Bench, stream: Stream) -> None:
    cases = {"table": Case("table", stream), "exact Flink SQL": Case("sql-table", stream)}
    _rates(bench, "A count, a sum and a mean by key, with a filter, from Kafka", cases)


def _formats(bench: Bench, stream: Stream) -> None:
    for name in ("Avro", "Protobuf"):
        ours = Case("hushsketch", stream, encoding=name.lower())
        cases = {"hushsketch": ours, "exact Flink SQL": replace(ours, job="sql")}
        _rates(bench, f"{name}, from Kafka", cases)


def _shapes(bench: Bench, stream: Stream) -> None:
    streams = {
        "the usual stream": stream,
        "1% bad records": replace(stream, bad=0.01),
        "ten times the keys": replace(stream, keys=10 * stream.keys),
        "one key takes half": replace(stream, hot=0.5),
    }
    cases = {name: Case("hushsketch", each, "file").times(_QUICK) for name, each in streams.items()}
    _rates(bench, "hushsketch on other streams, from a file", cases)


def _growth(bench: Bench, stream: Stream) -> None:
    sizes = (replace(stream, events=stream.events // 10), replace(stream, keys=10 * stream.keys))
    rows = []
    for job in ("hushsketch", "sql"):
        for size in sizes:
            usage = bench.usage(Case(job, size, checkpoint_millis=1000))
            megabytes = (round(usage.peak_bytes / 1e6), round(usage.checkpoint_bytes / 1e6, 1))
            rows.append((job, size.events, size.keys, *megabytes))
    headers = ("job", "events", "possible keys", "peak memory MB", "largest checkpoint MB")
    print_table(headers, rows, "Growth, with a checkpoint each second")


def _backfill(bench: Bench, stream: Stream) -> None:
    rows = []
    for windows in (100, 1000):
        case = Case("hushsketch", stream, window=f"{HOURS * 3_600_000 // windows}ms").times(0.1)
        usage = bench.usage(case)
        rows.append((windows, round(usage.seconds), round(usage.peak_bytes / 1e6)))
    print_table(
        ("windows", "seconds", "peak memory MB"), rows, "Backfill, all windows open at once"
    )


_PARTS = {
    "events": _events,
    "people": functools.partial(_people, medium="kafka"),
    "people-file": functools.partial(_people, medium="file"),
    "table": _table,
    "formats": _formats,
    "shapes": _shapes,
    "growth": _growth,
    "backfill": _backfill,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000, help="in the larger run")
    parser.add_argument("--turns", type=int, default=3, help="how often each job runs")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    args = parser.parse_args(argv)
    stream = Stream(args.events)
    with tempfile.TemporaryDirectory() as folder, LocalBroker() as broker:
        bench = Bench(Path(folder), broker, args.turns)
        bench.usage(Case("hushsketch", Stream(100_000)))  # compiles, if nothing has yet
        for part in args.only:
            _PARTS[part](bench, stream)


if __name__ == "__main__":
    main()
