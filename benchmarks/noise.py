"""Exact noise beside OpenDP's, and the cost of a default `frequency` release."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import opendp.prelude as dp

from hushsketch import load_job
from hushsketch.cli.terminal import print_table
from hushsketch.core.events import Events, Keys
from hushsketch.core.released import Noise
from hushsketch.core.summary import encode
from hushsketch.privacy.mechanisms.noise import sample_noise
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design

SAMPLES = 200_000
PEER_SAMPLES = 20_000


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def sampler_row(noise: Noise, repeats: int) -> list[object]:
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    if noise.distribution == "gaussian":
        peer = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), noise.scale)
    else:
        peer = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), noise.scale)
    ours = SAMPLES / cpu_seconds(partial(sample_noise, noise, SAMPLES), repeats)
    theirs = PEER_SAMPLES / cpu_seconds(partial(peer, [0] * PEER_SAMPLES), repeats)
    return [noise.distribution, noise.scale, SAMPLES / ours, ours, theirs, ours / theirs]


def release_row(top_keys: bool, events: Events, repeats: int) -> list[object]:
    sketch = {"type": "frequency", "key": "key", "top_keys": top_keys}
    job = {
        "name": "noise",
        "source": "-",
        "sink": "-",
        "privacy": {"epsilon": 1, "delta": 1e-6, "unit": "event"},
    }
    design = Design.of(load_job(job, sketches={"keys": sketch}))
    sketches = design.empty_sketches()
    sketches["keys"].update(events)

    def published() -> bytes:
        return encode(release(sketches, design.allowances, design.job.guarantee, "noise"))

    return [
        "with top_keys" if top_keys else "default",
        len(published()),
        cpu_seconds(published, repeats),
    ]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args(argv).repeats
    dp.enable_features("contrib")
    noises = [Noise("gaussian", scale) for scale in (1.0, 10.6, 1e6)] + [Noise("laplace", 5.5)]
    print_table(
        ["noise", "scale", f"CPU-s per {SAMPLES:,}", "samples/s", "OpenDP's", "ratio"],
        [sampler_row(noise, repeats) for noise in noises],
    )
    weights = np.arange(1, 10**6 + 1) ** -1.0
    keys = np.random.default_rng(0).choice(len(weights), 2 * 10**6, p=weights / weights.sum())
    events = Events({"key": Keys.of(map(str, keys.tolist()))})
    print()
    print_table(
        ["frequency release", "bytes", "CPU-s from merged state"],
        [release_row(top_keys, events, repeats) for top_keys in (False, True)],
    )


if __name__ == "__main__":
    main()
