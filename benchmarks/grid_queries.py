"""10,000 queries of a density's grid in three dimensions, for each kernel at two bandwidths."""

import time

import numpy as np
import pandas as pd

import hushsketch as hs
from benchmarks.metering import with_range
from hushsketch.cli.terminal import print_table
from hushsketch.sketches.density.kernels import KERNELS

_BANDWIDTHS, _TURNS = (0.2, 0.03), 3  # in a cube of side 1


def _seconds(points: pd.DataFrame, queries: np.ndarray, **settings: object) -> float:
    grid = {"type": "density", "method": "grid", "fields": [*points], "bounds": [0, 1], **settings}
    spec = {"privacy": {"epsilon": 1, "delta": 1e-6}, "sketches": {"grid": grid}}
    reader = hs.Summarizer(spec).update(points).release()["grid"]
    began = time.process_time()
    reader.density(queries)
    return time.process_time() - began


def main() -> None:
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.normal(0.5, 0.15, (100_000, 3)), columns=["x", "y", "z"])
    queries = rng.random((10_000, 3))
    turns = [
        [[_seconds(points, queries, kernel=k, bandwidth=b) for b in _BANDWIDTHS] for k in KERNELS]
        for _ in range(_TURNS)
    ]
    rows = [
        (kernel, *(with_range(list(each), ".2f") for each in seconds))
        for kernel, seconds in zip(KERNELS, np.moveaxis(turns, 0, -1), strict=True)
    ]
    print_table(("kernel", *(f"CPU-s at bandwidth {each}" for each in _BANDWIDTHS)), rows)


if __name__ == "__main__":
    main()
