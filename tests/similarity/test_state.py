"""State is a function of the multiset of events, and one event moves it by a declared bound."""

import numpy as np
import pytest

from hushsketch.core.events import Events
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.sketches.points.vectors import STEP
from hushsketch.support.errors import FormatError
from tests.similarity.support import KERNELS, METRICS, clusters, design_of, sketch_of

LARGEST = np.finfo(float).max
CASES = [(function, 5) for function in METRICS + KERNELS] + [
    ("l1", 1),
    ("l2", 70),
    ("l2-squared", 70),
    ("inner-product", 70),
    ("gaussian", 300),
]
every_case = pytest.mark.parametrize(("function", "dimension"), CASES)


def awkward_points(dimension, rng):
    values = [0, 1, -1, 0.5, 0.25, -100, 100, 1e308, -LARGEST, LARGEST, 5e-324, 1e154, 2.0**63]
    lengths = 10.0 ** rng.uniform(-3, 3, (25, 1))
    return np.vstack(
        [
            np.outer(values, np.ones(dimension)),
            np.outer(values, np.eye(dimension)[0]),
            rng.choice(values, (25, dimension)),
            rng.choice([-100.0, 100.0], (10, dimension)),
            rng.normal(size=(25, dimension)) * lengths,
        ]
    )


@every_case
def test_order_batching_and_merging_leave_the_same_bytes(function, dimension):
    rng = np.random.default_rng(0)
    design = design_of(function, dimension, classes="abc")
    points = np.vstack([rng.random((300, dimension)) ** 4, awkward_points(dimension, rng)])
    labels = rng.integers(0, 3, len(points))
    merged = design.empty_sketches()["s"]
    for rows in np.split(rng.permutation(len(points)), [0, 1, 2, 5, 70, 199]):
        part = sketch_of(design, np.asfortranarray(points[rows]), labels[rows])
        merged.merge_bytes(part.to_bytes())
    assert merged.to_bytes() == sketch_of(design, points, labels).to_bytes()


@every_case
def test_float32_points_count_as_the_same_numbers_in_float64(function, dimension):
    design = design_of(function, dimension, classes="abc", bounds=[0.1, 0.7])
    points, labels = clusters(50, dimension)
    narrow = points.astype(np.float32)
    wide = sketch_of(design, narrow.astype(np.float64), labels)
    assert sketch_of(design, narrow, labels).to_bytes() == wide.to_bytes()


@every_case
@pytest.mark.parametrize("bounds", [None, [0, 100], [-100, 1]])
@pytest.mark.filterwarnings("error")
def test_no_point_exceeds_the_sensitivity_and_some_point_nears_it(function, dimension, bounds):
    if bounds is None and function in METRICS:
        bounds = [[-(0.5**j), 3.0 ** (j % 4)] for j in range(dimension)]
    sizes = {"cells": 16} if function in ("l1", "l2", "lp:1.5", "lp:3") else {}
    design = design_of(function, dimension, classes="ab", bounds=bounds, **sizes)
    limits = design.empty_sketches()["s"].sensitivity()
    reached = dict.fromkeys(limits, 0)
    for point in awkward_points(dimension, np.random.default_rng(1)):
        moves = sketch_of(design, point[None], np.array([1])).statistics()
        assert moves.keys() == limits.keys()
        for name, move in moves.items():
            entries = move[move != 0].tolist()
            squares = sum(entry**2 for entry in entries)
            assert sum(map(abs, entries)) <= limits[name].l1
            assert squares <= limits[name].l2_squared
            reached[name] = max(reached[name], squares / limits[name].l2_squared)
    assert min(reached.values()) > 0.2


@pytest.mark.parametrize("function", [*METRICS, "gaussian", "inner-product"])
def test_a_point_out_of_bounds_counts_as_its_clamped_self(function):
    design = design_of(function, 3, bounds=[[0, 50], [-100, 1], [2, 3]])
    outside = sketch_of(design, np.array([[1e308, -1e308, 2.5], [-1, 2, 7]]))
    inside = sketch_of(design, np.array([[50, -100, 2.5], [0, 1, 3]]))
    assert outside.to_bytes() == inside.to_bytes()


@pytest.mark.parametrize("function", ["l1", "l2", "l2-squared", "gaussian", "inner-product"])
def test_a_huge_batch_of_one_point_is_an_exact_multiple(function):
    sizes = {"features": 32} if function == "gaussian" else {}
    design, count = design_of(function, 2, classes="ab", **sizes), 2 * STEP + 3
    point, label = np.array([[0.999999, 0.013]]), np.array([1])
    one = sketch_of(design, point, label).statistics()
    many = sketch_of(design, point.repeat(count, 0), label.repeat(count)).statistics()
    for name in one:
        np.testing.assert_array_equal(many[name], count * one[name])


@pytest.mark.parametrize("function", ["l1", "l2-squared", "gaussian"])
def test_counters_saturate_and_do_not_wrap(function):
    sketch = sketch_of(design_of(function, 2), np.array([[1.0, 0.9]]))
    signs = {name: np.sign(counters) for name, counters in sketch.statistics().items()}
    for _ in range(70):
        sketch.merge_bytes(sketch.to_bytes())
    for name, counters in sketch.statistics().items():
        np.testing.assert_array_equal(counters, signs[name] * COUNTER_LIMIT)


def test_sketches_with_different_seeds_refuse_to_merge():
    first, second = (design_of("l2", 2, seed=seed).empty_sketches()["s"] for seed in (0, 1))
    with pytest.raises(FormatError, match="different seeds"):
        first.merge(second)


@pytest.mark.parametrize(("shape", "label"), [((1, 3), 0), ((1, 2), 2), ((1, 2), -1), ((2, 2), 0)])
def test_malformed_events_never_reach_the_compiled_loops(shape, label):
    sketch = design_of("l1", 2, classes="ab").empty_sketches()["s"]
    with pytest.raises(ValueError, match=r"dimension|classes"):
        sketch.update(Events({"vector": np.zeros(shape), "label": np.array([label])}))
