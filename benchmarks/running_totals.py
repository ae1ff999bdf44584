"""Totals to date: their error over a year, and DP-SQLP's synthetic benchmark as a `table`."""

import argparse
import time
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

import hushsketch as hs
from benchmarks.windowed import WindowedRun
from hushsketch.config.loading import load_spec
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.releaser import Releaser
from hushsketch.support.instants import to_millis
from hushsketch.support.store import MemoryStore

_START = datetime(2025, 1, 1, tzinfo=UTC)
_KEYS, _WINDOWS = 1_000_000, 100


def _design(days: int, running: bool, privacy: dict[str, Any], **table: Any) -> Any:
    time = {"start": _START, "end": _START + timedelta(days), "window": "1d"}
    time |= {"running": f"{days}d"} if running else {}
    sketch = {"type": "table", "by": "key", "measures": {"n": {"count": "events"}}, **table}
    return Design.of(load_spec({"time": time, "privacy": privacy, "sketches": {"t": sketch}}))


def _year() -> None:
    """With no events, what is published is the noise."""
    noises = {}
    for running in (False, True):
        design = _design(
            365, running, {"epsilon": 1, "delta": 1e-6, "unit": "event"}, keys=list(range(2000))
        )
        releases = Releaser(design, MemoryStore(), to_millis(_START)).release_until(2**62)
        summaries = hs.Summaries.from_payloads(release.summary for release in releases)
        noises[running] = [summary.sketches["t"].statistics["n/rows"] for summary in summaries]
    sigma = noises[False][0].variance ** 0.5
    for running, windows in noises.items():
        values = np.array([noisy.values for noisy in windows], float) / sigma
        totals, single = (np.sqrt(np.mean(each**2)) for each in (values.cumsum(axis=0), values))
        print(f"365 windows, running {running}: RMSE {totals:.2f} sigmas; a window {single:.2f}")


def _zipf_mandelbrot(rng: Any, largest: int, q: float, s: float, count: int) -> Any:
    shares = np.cumsum((np.arange(1, largest + 1.0) + q) ** -s)
    return np.searchsorted(shares / shares[-1], rng.random(count)) + 1


def _windows(users: int) -> Iterator[tuple[Any, Any]]:
    """Each event falls in a window at random."""
    rng = np.random.default_rng(0)
    left = _zipf_mandelbrot(rng, 100_000, 26, 6.738, users)
    for window in range(_WINDOWS):
        now = rng.binomial(left, 1 / (_WINDOWS - window))
        left -= now
        owners = np.repeat(np.arange(users), now)
        yield owners, _zipf_mandelbrot(rng, _KEYS, 1000, 1.4, len(owners))


def _dp_sqlp(users: int, limit: float | str) -> None:
    privacy = {"epsilon": 6, "delta": 1e-9, "unit": {"field": "user", "per": "forever"}}
    design, exact = _design(_WINDOWS, True, privacy, limit=limit), np.zeros(_KEYS + 1)
    seconds, stream = 0.0, WindowedRun(design)
    for owners, keys in _windows(users):
        exact += np.bincount(keys, minlength=len(exact))
        began = time.process_time()
        stream.close(pa.table({"user": owners, "key": keys}))
        seconds += time.process_time() - began
    with warnings.catch_warnings(action="error"):
        found = stream.summaries().between()["t"].measure("n")
    answers, named = np.zeros_like(exact), np.array(found.labels, int)
    answers[named] = found.value
    print(
        f"{users:,} users, {exact.sum():,.0f} events, limit {limit}: {len(named):,} keys named, "
        f"L2 error {np.linalg.norm(answers - exact):,.0f}, largest "
        f"{np.abs(answers - exact).max():,.0f}; {seconds:.0f} CPU-s, without making the data"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10_000_000)
    parser.add_argument(
        "--limit", type=lambda text: text if text == "auto" else float(text), default="auto"
    )
    args = parser.parse_args()
    _year()
    _dp_sqlp(args.users, args.limit)


if __name__ == "__main__":
    main()
