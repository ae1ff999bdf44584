"""CPU time to update `distance` and `density`, each beside its peer.

python -m benchmarks.vector_update [--events N]
"""

import argparse
import base64
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from benchmarks.parsing import cpu_seconds, make_job
from hushsketch.cli.terminal import print_table
from hushsketch.core.events import Events
from hushsketch.ingest.batch import Records
from hushsketch.ingest.parser import Parser
from hushsketch.privacy.publication.design import Design

Work = Callable[[], object]
Case = tuple[str, str, int, Work, Work]  # sketch, peer, events, our work, the peer's


def design_of(dimension: int, **settings: Any) -> Design:
    return Design.of(make_job({"vector": "x", "dimension": dimension, **settings}))


def update(design: Design, events: Events) -> None:
    design.empty_sketches()["sketch"].update(events)


def distance_cases(count: int) -> Iterator[Case]:
    points = np.random.default_rng(0).random((count, 32))
    encodings: dict[str, Callable[[Any], object]] = {
        "JSON of 17 digits": lambda point: point.tolist(),
        "JSON of 4 digits": lambda point: point.round(4).tolist(),
        "base64": lambda point: base64.b64encode(point.astype("<f4").tobytes()).decode(),
    }
    for encoding, encode in encodings.items():
        records = Records.of([orjson.dumps({"ts": 1.7e9, "x": encode(row)}) for row in points])
        for metric in ("l1", "l2-squared", "l2"):
            design = design_of(32, type="distance", metric=metric, bounds=[0, 1])
            parse = partial(Parser(design.job).parse_records, records)
            ours = partial(update, design, parse()[0].events["sketch"])
            yield f"{metric}, 32 dimensions", f"parsing {encoding}", count, ours, parse


def plain_fourier_sums(points: NDArray[np.float32], frequencies: NDArray[np.float32]) -> None:
    sums = np.zeros((2, frequencies.shape[1]), np.float32)
    for start in range(0, len(points), 256):  # small blocks stay in cache, which helps the peer
        phases = points[start : start + 256] @ frequencies
        sums += np.cos(phases).sum(axis=0), np.sin(phases).sum(axis=0)


def plain_unit_sums(points: NDArray[np.float32], moments: bool) -> None:
    vectors = points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1)
    vectors.sum(axis=0)
    if moments:
        vectors.T @ vectors


def density_cases(count: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for kernel, dimension in [("gaussian", d) for d in (16, 32, 128, 256, 512)] + [
        ("laplacian", 512)
    ]:
        points = rng.random((count, dimension), np.float32) / dimension**0.5
        design = design_of(dimension, type="density", kernel=kernel)
        pairs = design.blueprints["sketch"].params["features"] // 2
        peer = partial(plain_fourier_sums, points, rng.standard_normal((dimension, pairs), "f"))
        ours = partial(update, design, Events({"vector": points}))
        yield f"{kernel}, {dimension} dimensions", "float32 numpy", count, ours, peer
    events = Events({"vector": points, "label": rng.integers(0, 10, count)})
    for moments in (False, True):
        label = {"field": "class", "values": list(range(10))}
        settings = {"kernel": "inner-product", "label": label, "second_moments": moments}
        ours = partial(update, design_of(512, type="density", **settings), events)
        name = "inner-product, 512 dimensions" + (", second moments" if moments else "")
        yield name, "float32 numpy", count, ours, partial(plain_unit_sums, points, moments)


def grid_cases(count: int) -> Iterator[Case]:
    for dimension in (2, 3):
        points = np.random.default_rng(0).random((count, dimension))
        design = design_of(dimension, type="density", method="grid", bandwidth=0.02, bounds=[0, 1])
        cells = design.blueprints["sketch"].params["cells"]
        peer = partial(np.histogramdd, points, cells, [(0, 1)] * dimension)
        ours = partial(update, design, Events({"vector": points}))
        yield f"grid, {dimension} dimensions", "numpy's histogram", count, ours, peer


def main(argv: Sequence[str] | None = None) -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--events", type=int, default=20_000)
    count = arguments.parse_args(argv).events
    rows = []
    cases = (*distance_cases(count), *density_cases(count // 2), *grid_cases(50 * count))
    for name, peer, events, ours, theirs in cases:
        cost = cpu_seconds(ours)
        rows.append([name, cost / events * 1e6, peer, cost / cpu_seconds(theirs)])
    print_table(["sketch", "CPU-s per million", "peer", "times the peer's cost"], rows)


if __name__ == "__main__":
    main()
