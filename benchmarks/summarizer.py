"""`Summarizer.update` on tables of integer keys, beside pandas counting them exactly."""

import time

import numpy as np
import pandas as pd
import pyarrow as pa

import hushsketch as hs

ROWS = 10_000_000
SPEC = {
    "privacy": {"epsilon": 1.0, "delta": 1e-6, "unit": "event"},
    "sketches": {"keys": {"type": "frequency", "key": "key"}},
}


def rate(work, table) -> float:
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        work(table)
        seconds.append(time.perf_counter() - start)
    return ROWS / float(np.median(seconds))


def main() -> None:
    rng = np.random.default_rng(0)
    streams = {
        "Zipf 1.1, up to a million keys": rng.zipf(1.1, ROWS) % 1_000_000,
        "a million even keys": rng.integers(0, 1_000_000, ROWS),
        "all different, of 18 digits": rng.integers(10**17, 10**18, ROWS),
    }
    for name, keys in streams.items():
        frame = pd.DataFrame({"key": keys})
        exact = rate(lambda table: table["key"].value_counts(sort=False), frame)
        for kind, table in (("pandas", frame), ("Arrow", pa.table({"key": keys}))):
            ours = rate(lambda table: hs.Summarizer(SPEC).update(table), table)
            print(f"{name}, {kind}: {ours / 1e6:.1f}M rows/s, {ours / exact:.2f}x value_counts")


if __name__ == "__main__":
    main()
