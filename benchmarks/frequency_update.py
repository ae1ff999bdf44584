"""The speed of the frequency sketch on string keys, beside Apache DataSketches' count-min.

Times are CPU time on one core, the best of a few runs. Every run starts from an empty sketch.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import datasketches
import numpy as np

from benchmarks.frequency_accuracy import design_of
from hushsketch.core.events import Events, Keys
from hushsketch.core.sketch import Sketch
from hushsketch.core.summary import encode
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.summary.codec import decode

PRIVACY = {"epsilon": 1.0, "delta": 1e-6, "unit": "event"}


def seconds(action: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return min(times)


def zipf_keys(exponent: float, events: int, keys: int) -> list[str]:
    chances = np.arange(1, keys + 1) ** -exponent
    ranks = np.random.default_rng(0).choice(keys, events, p=chances / chances.sum())
    return [f"key-{rank}" for rank in ranks.tolist()]


def count_min(keys: list[str]) -> None:
    update = datasketches.count_min_sketch(5, 4096).update
    for key in keys:
        update(key)


def filled(design: Design, batches: list[Events]) -> Sketch:
    sketch = design.empty_sketches()["f"]
    for batch in batches:
        sketch.update(batch)
    return sketch


def print_window_costs(label: str, design: Design, sketch: Sketch) -> None:
    def publish() -> bytes:
        return encode(release({"f": sketch}, design.allowances, design.job.guarantee, "bench"))

    state, summary = sketch.to_bytes(), publish()
    steps = {
        "to_bytes": sketch.to_bytes,
        "merge_bytes": lambda: design.empty_sketches()["f"].merge_bytes(state),
        "release": publish,
        "first norm": lambda: decode(summary)["f"].norm("l2"),
    }
    costs = ", ".join(f"{name} {1e3 * seconds(step):.0f} ms" for name, step in steps.items())
    print(f"{label}: state {len(state) / 1e6:.1f} MB, {costs}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--keys", type=int, default=1_000_000)
    parser.add_argument("--batch", type=int, default=100_000)
    options = parser.parse_args(argv)
    designs = {"default": design_of(PRIVACY), "top_keys": design_of(PRIVACY, top_keys=True)}

    print(f"{'stream':10}{'sketch':22}{'M events/s':>12}{'ratio':>8}")
    for exponent in 1.1, 0.8:
        keys = zipf_keys(exponent, options.events, options.keys)
        starts = range(0, len(keys), options.batch)
        batches = [Events({"key": Keys.of(keys[i : i + options.batch])}) for i in starts]
        times = {"count-min, 5 rows": seconds(partial(count_min, keys))}
        for label, design in designs.items():
            times[f"frequency, {label}"] = seconds(partial(filled, design, batches))
        for label, spent in times.items():
            rate, ratio = len(keys) / spent / 1e6, times["count-min, 5 rows"] / spent
            print(f"Zipf {exponent:<5}{label:22}{rate:12.1f}{ratio:8.1f}")
    for label, design in designs.items():
        print_window_costs(label, design, filled(design, batches))


if __name__ == "__main__":
    main()
