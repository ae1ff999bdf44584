"""The frequency job end to end, beside other Flink jobs on the same events, checkpoints on.

A rate is the slope between a run and one of ten times its events, so start-up doesn't count.
The jobs of a table take turns, and it gives their medians and ranges.
"""

import argparse
import functools
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import yaml

import hushsketch as hs
from benchmarks.metering import Usage, meter, with_range
from benchmarks.streams import HOURS, TIME, Stream
from hushsketch.cli.terminal import print_table, remark
from hushsketch.runtime.broker import LocalBroker
from hushsketch.transport import topics
from hushsketch.transport.address import parse_address

_MEASURES = {"lines": {"count": "events"}, "total": {"sum": "n", "bounds": [0, 9]}}
_TABLE = {
    "type": "table",
    "by": "item",
    "measures": _MEASURES | {"usual": {"mean": "n", "bounds": [0, 9]}},
}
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

    def shrunk(self, factor: int = 10) -> "Case":
        return replace(self, stream=replace(self.stream, events=self.stream.events // factor))


class Bench:
    def __init__(self, folder: Path, broker: LocalBroker, turns: int) -> None:
        self._folder, self._broker, self.turns = folder, broker, turns
        self._source = functools.cache(self._prepare)

    def slope(self, case: Case) -> tuple[float, float]:
        """Events a second, and CPU-seconds for a million events."""
        small, large = self.usage(case.shrunk()), self.usage(case)
        events = case.stream.events - case.shrunk().stream.events
        rate = events / (large.seconds - small.seconds)
        remark(f"{case.job} {case.encoding} on {case.stream.name}: {rate:,.0f} events a second")
        return rate, (large.cpu_seconds - small.cpu_seconds) / events * 1e6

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


def _rates(bench: Bench, title: str, cases: dict[str, Case]) -> None:
    turns = [[bench.slope(case) for case in cases.values()] for _ in range(bench.turns)]
    firsts, rows = [turn[0][0] for turn in turns], []
    for name, slopes in zip(cases, zip(*turns, strict=True), strict=True):
        rates, cpu = zip(*slopes, strict=True)
        ratios = [first / rate for first, rate in zip(firsts, rates, strict=True)]
        thousands = with_range([rate / 1000 for rate in rates], ",.0f")
        rows.append((name, thousands, round(median(cpu), 2), with_range(ratios, ".2f")))
    print_table(("job", "k events/s", "CPU-s per million", "first row / this"), rows, title)
    print(flush=True)


def _against_peers(bench: Bench, stream: Stream, medium: str) -> None:
    ours = Case("hushsketch", stream, medium)
    cases = {
        "hushsketch": ours,
        "exact Flink SQL": replace(ours, job="sql"),
        "pass-through": replace(ours, job="copy"),
    }
    _rates(bench, f"From {medium}", cases)


def _others(bench: Bench, stream: Stream) -> None:
    ours = Case("hushsketch", stream)
    cases = {
        "hushsketch": ours,
        "per-record PyFlink": replace(ours, job="per-record").shrunk(40),
        "hushsketch, parallelism 2": replace(ours, parallelism=2),
        "exact Flink SQL, parallelism 2": replace(ours, job="sql", parallelism=2),
    }
    _rates(bench, "Per record, and in parallel, from Kafka", cases)


def _formats(bench: Bench, stream: Stream) -> None:
    cases = {"hushsketch, JSON": Case("hushsketch", stream)}
    for name in ("Avro", "Protobuf"):
        cases[f"hushsketch, {name}"] = Case("hushsketch", stream, encoding=name.lower())
        cases[f"exact Flink SQL, {name}"] = Case("sql", stream, encoding=name.lower())
    _rates(bench, "Other formats, from Kafka", cases)


def _profile(bench: Bench, stream: Stream) -> None:
    case = Case("hushsketch", stream)
    small, large = bench.usage(case.shrunk()), bench.usage(case)
    millions = (stream.events - case.shrunk().stream.events) / 1e6
    in_jvm = (large.jvm_seconds - small.jvm_seconds) / millions
    in_all = (large.cpu_seconds - small.cpu_seconds) / millions
    rows = [("JVM", round(in_jvm, 2)), ("Python", round(in_all - in_jvm, 2))]
    print_table(("process", "CPU-s per million"), rows, "Where hushsketch's time goes, from Kafka")
    print()


def _people(bench: Bench, stream: Stream, medium: str) -> None:
    ours = Case("hushsketch", replace(stream, units=1_000_000), medium)
    cases = {"a million units": ours, "exact Flink SQL, with no units": replace(ours, job="sql")}
    if medium == "kafka":
        cases["ten million units"] = Case("hushsketch", replace(stream, units=10_000_000))
    _rates(bench, f"Under `limit: auto`, from {medium}", cases)


def _table(bench: Bench, stream: Stream) -> None:
    cases = {"table": Case("table", stream), "exact Flink SQL": Case("sql-table", stream)}
    _rates(bench, "A count, a sum and a mean by key, with a filter, from Kafka", cases)


def _shapes(bench: Bench, stream: Stream) -> None:
    hot = Case("hushsketch", replace(stream, hot=0.5))
    cases = {
        "as above": Case("hushsketch", stream),
        "1% bad records": Case("hushsketch", replace(stream, bad=0.01)),
        "ten times the keys": Case("hushsketch", replace(stream, keys=10 * stream.keys)),
        "one key takes half": hot,
        "one key takes half, parallelism 2": replace(hot, parallelism=2),
    }
    _rates(bench, "hushsketch on other streams", cases)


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
        case = Case("hushsketch", stream, window=f"{HOURS * 3_600_000 // windows}ms").shrunk()
        usage = bench.usage(case)
        rows.append((windows, round(usage.seconds), round(usage.peak_bytes / 1e6)))
    print_table(
        ("windows", "seconds", "peak memory MB"), rows, "Backfill, all windows open at once"
    )


_PARTS = {
    "kafka": functools.partial(_against_peers, medium="kafka"),
    "others": _others,
    "formats": _formats,
    "profile": _profile,
    "people": functools.partial(_people, medium="kafka"),
    "people-file": functools.partial(_people, medium="file"),
    "table": _table,
    "file": functools.partial(_against_peers, medium="file"),
    "shapes": _shapes,
    "growth": _growth,
    "backfill": _backfill,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=30_000_000, help="in the larger run")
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
