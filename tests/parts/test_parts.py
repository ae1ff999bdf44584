"""The four parts, as another package uses them."""

import math
import subprocess
import sys

import numpy as np
import pytest

from hushsketch import QueryError
from hushsketch.core import Blueprint, Keys, Noisy, Released
from hushsketch.core.released import Noise
from hushsketch.sketches import CountSketch, L1Tree, LevelSetCounters, UniverseSubsample

KEYED = {
    "CountSketch": lambda: CountSketch(3, 64, max_weight=5, universes=2),
    "UniverseSubsample": lambda: UniverseSubsample(16),
    "LevelSetCounters": lambda: LevelSetCounters(16),
}


def noised(part, rng, scale):
    noisy = {}
    for name, values in part.statistics().items():
        noise = Noise("gaussian", scale * math.sqrt(part.sensitivity()[name].l2_squared))
        draws = np.rint(rng.normal(0, noise.scale, values.shape)).astype(np.int64)
        noisy[name] = Noisy(values + draws, (noise,))
    return Released(Blueprint("own", {}), noisy)


def assert_within_sensitivity(before, after):
    for name, bound in after.sensitivity().items():
        moves = (after.statistics()[name] - before.statistics()[name]).ravel().astype(object)
        assert abs(moves).sum() <= bound.l1 and (moves**2).sum() <= bound.l2_squared


@pytest.mark.parametrize("name", KEYED)
@pytest.mark.parametrize("weight", [1, -7.5, 1e300, math.nan])
def test_no_event_passes_the_declared_sensitivity(name, weight):
    crowd = KEYED[name]()
    crowd.update(Keys.of(map(str, range(40))), np.arange(40))
    for key in range(100):
        more = KEYED[name]()
        more.absorb(crowd.state())
        more.update(Keys.of([str(key)]), [weight])
        assert_within_sensitivity(crowd, more)


@pytest.mark.parametrize("point", [[0.3, 7], [-math.inf, 1e300], [1, 5]])
def test_no_point_passes_the_trees_sensitivity(point):
    empty, tree = (L1Tree([0, 0], [1, 10], 64, weights=[1, 3]) for _ in range(2))
    tree.update([point])
    assert tree.statistics()["level1"].any()
    assert_within_sensitivity(empty, tree)


def test_the_parts_read_their_own_releases_with_tight_honest_intervals():
    rng = np.random.default_rng(0)
    keys, points = Keys.of(map(str, range(900))), rng.uniform(0, 16, (500, 2))
    counts, levels, tree = (
        CountSketch(3, 4096, 7, 9),
        LevelSetCounters(1024),
        L1Tree([0, 0], [16, 16], 16, [1, 2]),
    )
    counts.update(keys[:9], np.arange(9))
    levels.update(keys, np.repeat([1, 3, 100], 300))
    tree.update(points)
    gaps = abs(tree.grid - np.array([[3], [9]]))
    readings = [
        (lambda: counts.counts(noised(counts, rng, 5), [8], 0.8), 8),
        (lambda: levels.sizes(noised(levels, rng, 5), [2, 4], 0.8), 300),
        (lambda: tree.sum(noised(tree, rng, 5), gaps, 0.8), abs(points - [3, 9]).sum()),
    ]
    for read, exact in readings:
        held = [
            np.all((each.low <= exact) & (exact <= each.high))
            for each in (read() for _ in range(400))
        ]
        assert 0.72 < np.mean(held) < 0.96


@pytest.mark.parametrize(
    ("mistake", "cure"),
    [
        (lambda: CountSketch(width=0), "`width` is a whole number"),
        (lambda: CountSketch().update(["a"]), "Keys.of"),
        (lambda: UniverseSubsample(8).update(Keys.of("ab"), [1]), "one weight for each"),
        (lambda: LevelSetCounters(8).sizes(None, [1, 9]), "rising edges"),
        (lambda: L1Tree([0], [0]), "a higher `high`"),
        (lambda: L1Tree([0], [1e-303]), "rescale the points"),
        (lambda: L1Tree([0], [1], weights=2**40), "from 1 to 256"),
        (lambda: L1Tree([0], [1]).update([[1, 2]]), "a row of 1 numbers"),
        (lambda: L1Tree([0], [1]).update([[1]], [1]), "under 1"),
    ],
)
def test_mistakes_are_told_with_their_cure(mistake, cure):
    with pytest.raises((ValueError, TypeError, QueryError), match=cure):
        mistake()


def test_importing_the_parts_loads_nothing_heavy():
    script = "import sys; from hushsketch.sketches import *; CountSketch(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "pydantic", "pyflink"} & set(loaded)
