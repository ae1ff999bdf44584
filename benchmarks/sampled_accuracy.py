"""Error and coverage of the types that sample each unit's events, against the unbounded data.

python -m benchmarks.sampled_accuracy [--data FOLDER] [--releases N] [--units N] [--only NAME...]

With a folder that holds uci_pendigits.npz and cifar10_resnet18.npz, it classifies them too.
"""

import argparse
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import hushsketch as hs
from hushsketch.cli.terminal import print_table

LIMITS = (1, 2, 4, 8, 16, 32, 64, 128)
EXEMPT = 25  # the largest units, whose excess over the next an interval needn't cover
QUERIES = np.array([[x, y] for x in (0.1, 0.3, 0.5, 0.85) for y in (0.1, 0.3, 0.5, 0.85)])
BOX = {"fields": ["x", "y"], "bounds": [0, 1]}


def _workload(bins: int, queries: str) -> tuple[dict[str, Any], Any, Any]:
    def truth(points: Any, weights: Any) -> Any:
        counts = np.bincount((points[:, 0] * bins).astype(int), weights, bins)
        return counts.cumsum() if queries == "prefixes" else counts

    attributes = {"x": {"range": [0, 1], "bins": bins}}
    sketch = {"type": "workload", "attributes": attributes, "queries": queries}
    return sketch, lambda reader: reader.answers(), truth


CASES: dict[str, tuple[dict[str, Any], Any, Any]] = {
    "distance": (
        {"type": "distance", "cells": 256, **BOX},
        lambda reader: reader.distance_sum(QUERIES),
        lambda points, weights: cdist(QUERIES, points, "cityblock") @ weights,
    ),
    "kernel": (
        {"type": "density", "method": "grid", "bandwidth": 0.2, **BOX},
        lambda reader: reader.kernel_sum(QUERIES),
        lambda points, weights: np.exp(-cdist(QUERIES, points, "sqeuclidean") / 0.04) @ weights,
    ),
    "prefixes": _workload(64, "prefixes"),
    "cells": _workload(64, "cells"),
    "many-cells": _workload(1024, "cells"),
}


def readers(table: Any, sketch: dict[str, Any], releases: int, **unit: Any) -> Iterator[Any]:
    privacy = {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user", **unit}}
    filled = hs.Summarizer({"privacy": privacy, "sketches": {"s": sketch}}).update(table)
    saved = pickle.dumps(filled)
    return (pickle.loads(saved).release()["s"] for _ in range(releases))


def sums(name: str, units: int, is_elsewhere: bool, releases: int) -> list[Any]:
    """Units have ceil(lognormal(1, 1.3)) points. The busiest 2% may lie in a corner."""
    rng, (sketch, ask, exact) = np.random.default_rng(0), CASES[name]
    sizes = np.ceil(rng.lognormal(1, 1.3, units)).astype(int)
    users = np.repeat(np.arange(units), sizes)
    points = rng.beta(2, 4, (len(users), 2))
    is_moved = (sizes > np.quantile(sizes, 0.98))[users] & is_elsewhere
    points[is_moved] = rng.normal(0.85, 0.04, (is_moved.sum(), 2)).clip(0, 0.999)
    table = pd.DataFrame({"user": users, "x": points[:, 0], "y": points[:, 1]})
    truth = exact(points, np.ones(len(users)))
    capped = exact(points, np.minimum(np.sort(sizes)[-1 - EXEMPT] / sizes, 1)[users])

    def scores(answers: list[hs.Estimate]) -> Any:
        value, low, high = np.array([(a.value, a.low, a.high) for a in answers]).transpose(1, 0, 2)
        error, width = (each.mean() for each in (abs(value - truth), (high - low) / 2))
        return (
            error / truth.mean(),
            width / truth.mean(),
            np.mean((low <= truth) & (high >= capped)),
        )

    def answers(settings: dict[str, Any], **unit: Any) -> list[hs.Estimate]:
        return list(map(ask, readers(table, sketch | settings, releases, **unit)))

    auto, cap = scores(answers({})), scores(answers({}, max_events=8))
    by_hand = np.array([scores(answers({"limit": limit})) for limit in LIMITS])
    best = by_hand[:, 0].argmin()
    return [
        *(name, "elsewhere" if is_elsewhere else "alike"),
        *(f"{auto[0]:.1%}", f"{by_hand[best, 0]:.1%} at {LIMITS[best]}", f"{auto[1]:.0%}"),
        *(f"{each:.0%}" for each in (auto[2], by_hand[:, 2].min(), cap[2])),
    ]


def classes(data: Path, releases: int) -> Iterator[list[Any]]:
    """The training points are dealt at random to units of unequal activity."""
    cifar, digits = np.load(data / "cifar10_resnet18.npz"), np.load(data / "uci_pendigits.npz")
    rng = np.random.default_rng(0)
    order = rng.permutation(len(digits["y"]))
    points, labels, scale = digits["X"][order] / 100, digits["y"][order], cifar["scale"]
    sets = {
        "CIFAR-10": (cifar["X"] * scale, cifar["y"], cifar["X_test"] * scale, cifar["y_test"]),
        "pendigits": (points[:9500], labels[:9500], points[9500:], labels[9500:]),
    }
    kernels = {"CIFAR-10": {"kernel": "inner-product"}, "pendigits": {"features": 1024}}
    for name, (points, labels, tests, truth) in sets.items():
        label = {"field": "class", "values": list(range(10))}
        sketch = {"type": "density", "vector": "x", "dimension": tests.shape[1], "label": label}
        for spread in ((-0.5, 1), (1, 1.3)):
            sizes = np.ceil(rng.lognormal(*spread, len(points))).astype(int)
            users = rng.permutation(np.repeat(np.arange(len(sizes)), sizes)[: len(points)])
            table = pd.DataFrame({"user": users, "x": list(points), "class": labels})
            right: dict[Any, float] = {}
            for limit in ("auto", *LIMITS[:3]):
                every = readers(table, sketch | kernels[name] | {"limit": limit}, releases)
                right[limit] = np.mean([each.classify(tests) == truth for each in every])
            limit = max(LIMITS[:3], key=right.__getitem__)
            yield [name, users.max() + 1, f"{right['auto']:.1%}", f"{right[limit]:.1%} at {limit}"]


def main(argv: Sequence[str] | None = None) -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--data", type=Path)
    arguments.add_argument("--releases", type=int, default=40, help="for each limit")
    arguments.add_argument("--units", type=int, default=30_000)
    arguments.add_argument("--only", nargs="*", choices=CASES, default=CASES)
    args = arguments.parse_args(argv)
    headers = ["answers", "busiest units", "error", "best by hand", "half width", "coverage"]
    rows = [sums(n, args.units, moved, args.releases) for n in args.only for moved in (False, True)]
    print_table([*headers, "least by hand", "max_events: 8"], rows)
    if args.data:
        print_table(["data", "units", "auto", "best by hand"], classes(args.data, args.releases))


if __name__ == "__main__":
    main()
