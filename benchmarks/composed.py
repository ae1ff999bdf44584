"""Flink SQL, `summarize`, committed answers and Flink SQL again, beside the same job from bytes.

All read one topic of JSON in one JVM, checkpoints on. A rate is the slope between a run and one of
ten times its events, so start-up doesn't count. The inputs take turns, and each shows its median.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from pyflink.datastream import DataStream
from pyflink.java_gateway import get_gateway
from pyflink.table import StreamTableEnvironment, Table

from benchmarks.flink_peers import connector
from benchmarks.streams import TIME, Stream
from hushsketch.cli.terminal import print_table
from hushsketch.jobs import settings
from hushsketch.jobs.jvm import flink_jvm
from hushsketch.operators import summarize
from hushsketch.operators.internals import java_peer
from hushsketch.runtime.broker import LocalBroker
from hushsketch.runtime.jars import jars
from hushsketch.transport import topics
from hushsketch.transport.address import parse_address

_INPUTS = {
    "bytes": "JSON bytes, from Flink's Kafka connector",
    "rows": "rows, from the same connector and Flink SQL",
    "source": "the job's own `source`",
    "scan": "Flink SQL's scan alone, with no hushsketch",
}


def _tables(folder: Path, object_reuse: bool = True) -> tuple[Any, StreamTableEnvironment]:
    chosen = settings.checkpointed(500, 1) | settings.embedded(folder / "checkpoints", 1)
    env = settings.environment(chosen | {"pipeline.object-reuse": object_reuse})
    env.add_jars(*(jar.as_uri() for jar in jars("connector")))
    return env, StreamTableEnvironment.create(env)


def _load(stream: Stream, broker: LocalBroker, folder: Path) -> str:
    stream.write(path := folder / "events.jsonl")
    topics.ensure_topic(parse_address(uri := broker.uri(stream.name)), "source", partitions=2)
    sql = _tables(folder)[1].execute_sql
    sql(f"CREATE TABLE lines (line BYTES) WITH ({connector(str(path), 'raw')})")
    sql(f"CREATE TABLE topic (line BYTES) WITH ({connector(uri, 'raw', reading=False)})")
    sql("INSERT INTO topic SELECT * FROM lines").wait()
    return uri


def _records(kind: str, t_env: StreamTableEnvironment, uri: str) -> Table | DataStream | None:
    if kind == "rows":
        columns = "ts BIGINT, item STRING"  # the two fields that the job reads from bytes too
        t_env.execute_sql(f"CREATE TABLE events ({columns}) WITH ({connector(uri, 'json')})")
        return t_env.sql_query("SELECT ts, item FROM events")
    if kind == "bytes":
        t_env.execute_sql(f"CREATE TABLE lines (line BYTES) WITH ({connector(uri, 'raw')})")
        plain = get_gateway().jvm.org.apache.flink.table.api.DataTypes.BYTES()
        return DataStream(java_peer(t_env).toDataStream(java_peer(t_env.from_path("lines")), plain))
    return None


def _clocks() -> np.ndarray:
    """The wall clock, and the CPU time of Flink's JVM."""
    (jvm,) = (p for p in psutil.Process().children() if "GatewayServer" in p.cmdline()[-1])
    return np.array([time.monotonic(), sum(jvm.cpu_times()[:2])])


def _scan_seconds(t_env: StreamTableEnvironment, uri: str) -> np.ndarray:
    """Rows can't be summarised faster than Flink makes them."""
    rows = _records("rows", t_env, uri)
    t_env.execute_sql("CREATE TABLE void (ts BIGINT, item STRING) WITH ('connector' = 'blackhole')")
    began = _clocks()
    rows.execute_insert("void").wait()
    return _clocks() - began


def _seconds(kind: str, uri: str, events: int, folder: Path, object_reuse: bool) -> np.ndarray:
    env, t_env = _tables(folder, object_reuse)
    if kind == "scan":
        return _scan_seconds(t_env, uri)
    job = {"name": "speed", "source": uri, "sink": tempfile.mkdtemp(dir=folder), "time": TIME}
    job["privacy"] = {"epsilon": 1, "delta": 1e-6, "unit": "event"}
    job["sketches"] = {"items": {"type": "frequency", "key": "item"}}
    handle = summarize(env, job, _records(kind, t_env, uri), backfill=True)
    t_env.create_temporary_view("answers", handle.answers(t_env, "items", "total"))
    began = _clocks()
    counted = sum(row[0] for row in t_env.execute_sql("SELECT estimate FROM answers").collect())
    seconds = _clocks() - began
    if abs(counted / events - 1) > 0.002:
        raise SystemExit(f"the answers add up to {counted:,.0f} of {events:,} events")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="in the larger run")
    parser.add_argument("--inputs", nargs="+", choices=_INPUTS, default=["bytes", "rows"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--copying", action="store_true", help="turn pipeline.object-reuse off")
    args = parser.parse_args()
    sizes = args.events // 10, args.events
    with tempfile.TemporaryDirectory() as name, LocalBroker() as broker, flink_jvm(Path(name)):
        folder, runs = Path(name), {kind: [] for kind in args.inputs}
        uris = [_load(Stream(events), broker, folder) for events in sizes]
        for kind in args.inputs:  # warms the JVM up
            _seconds(kind, uris[0], sizes[0], folder, not args.copying)
        for kind in args.inputs * args.repeats:
            small, large = (
                _seconds(kind, uri, events, folder, not args.copying)
                for uri, events in zip(uris, sizes, strict=True)
            )
            runs[kind].append((sizes[1] - sizes[0]) / (large - small))
    rates = {kind: np.median(each, axis=0) for kind, each in runs.items()}
    first = rates[args.inputs[0]][0]
    rows = [
        (_INPUTS[kind], round(rate / 1000), round(rate / first, 2), round(1e6 / per_cpu, 2))
        for kind, (rate, per_cpu) in rates.items()
    ]
    print_table(("input", "k events/s", "this / first row", "JVM CPU-s per million"), rows)


if __name__ == "__main__":
    main()
