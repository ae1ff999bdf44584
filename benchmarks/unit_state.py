"""What a `limit` costs as units grow: time, memory, and the bytes that a checkpoint writes.

The stages run in this process, in Flink's 32 shards, and the store is in memory and counted.
"""

import argparse
import resource
import subprocess
import sys
import time
import tracemalloc
from collections import Counter

import numpy as np
import psutil
import pyarrow as pa

from benchmarks.streams import Stream
from hushsketch.cli.terminal import print_table
from hushsketch.config.loading import load_spec
from hushsketch.ingest.frames import FrameParser
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import FOREVER
from hushsketch.support.store import MemoryStore

_SPEC = {
    "privacy": {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user"}},
    "sketches": {"items": {"type": "frequency", "key": "item", "limit": 3}},
}
_SHARDS, _CHECKPOINTS = [str(number) for number in range(32)], 6


class _CountingStore(MemoryStore):
    written = 0

    def put(self, key: str, value: bytes) -> None:
        self.written += len(value)
        super().put(key, value)


def _measure(units: int, events: int) -> list[float]:
    design, store, rng = Design.of(load_spec(_SPEC)), _CountingStore(), np.random.default_rng(0)
    parser, stage = FrameParser(design.job), BoundingStage(design, store, Counter(), _SHARDS)

    def add(target: BoundingStage, users: np.ndarray, keys: np.ndarray) -> float:
        batches = [
            parsed for parsed, _ in parser.parse_frame(pa.table({"user": users, "item": keys}))
        ]
        began = time.process_time()
        for parsed in batches:
            target.add(parsed)
        return time.process_time() - began

    add(warm := BoundingStage(design, MemoryStore(), Counter()), np.arange(9), np.arange(9))
    list(warm.close(FOREVER))
    before, seconds, done = psutil.Process().memory_info().rss, 0.0, 0
    for keys in Stream(events).key_numbers():
        seconds += add(stage, (done + np.arange(len(keys))) * 1_000_000_007 % units, keys)
        if (done := done + len(keys)) % (events // _CHECKPOINTS) < len(keys):
            began = time.process_time()
            stage.save()
            seconds += time.process_time() - began
    stage.save()
    store.written = 0
    add(stage, rng.choice(units, units // 100), rng.integers(0, 10**6, units // 100))
    stage.save()
    written, stored = store.written, sum(map(len, store.entries.values()))
    pairs = sum(len(totals.amounts) for shard in stage.limiters for _, totals in shard.held())
    began = time.process_time()
    tracemalloc.start()
    list(stage.close(FOREVER))
    closing = tracemalloc.get_traced_memory()[1]
    seconds += time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    return [
        units,
        pairs,
        1e6 * seconds / events,
        stored / pairs,
        peak / pairs,
        closing / (pairs / len(_SHARDS)),
        100 * written / stored,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=30_000_000)
    parser.add_argument("--units", type=int, help="measure only this many, and print numbers")
    args = parser.parse_args()
    if args.units:
        print(*_measure(args.units, args.events))
        return
    command = [sys.executable, "-m", "benchmarks.unit_state", f"--events={args.events}"]
    outputs = (subprocess.check_output([*command, f"--units={n}"]) for n in (10**6, 10**7))
    rows = [[round(float(cell), 2) for cell in output.split()] for output in outputs]
    headers = ["units", "pairs", "CPU-s per million", "stored B/pair", "peak B/pair"]
    print_table([*headers, "closing a shard, B/pair", "% written after 1% change"], rows)


if __name__ == "__main__":
    main()
