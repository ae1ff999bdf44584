"""Answers and intervals against brute force."""

import numpy as np
import pytest

from hushsketch.core.registry import open_reader
from hushsketch.core.released import Noise, Noisy, Released, add_released
from hushsketch.sketches.density.one_bit import bit_probabilities, one_bit_blueprint
from tests.similarity.support import (
    FOURIER,
    KERNELS,
    METRICS,
    clusters,
    covered,
    design_of,
    exact_sums,
    reader_of,
    seeded_release,
    sketch_of,
    sums_of,
)

FAMILIES = ["l1", "l2", "l2-squared", "lp:3", "gaussian", "inner-product"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dimension", [1, 2, 12, 40])
def test_distances_are_right_inside_and_far_outside_the_bounds(metric, dimension):
    rng = np.random.default_rng(2)
    low, span = -np.arange(dimension), 1 + np.arange(dimension) % 3
    points = low + span * clusters(1000, dimension)[0]
    offsets = rng.uniform(-1, 1, (90, dimension)) * np.repeat([0.5, 2, 1e6], 30)[:, None]
    queries = low + span * (0.5 + offsets)
    bounds = np.column_stack([low, low + span]).tolist()
    reader = reader_of(design_of(metric, dimension, 1e6, bounds=bounds), points)
    estimate, truth = reader.distance_sum(queries), exact_sums(metric, points, queries)
    assert np.abs(estimate.value / truth - 1).mean() < (0.015 if metric == "l2" else 2e-4)
    assert covered(estimate, truth).mean() >= 0.9


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dimension", [1, 3, 16, 300])
def test_densities_are_right(kernel, dimension):
    points = clusters(1100, dimension, classes=6)[0]
    points, queries = points[:1000], points[1000:]
    bandwidth = 0.3 * (dimension if kernel in ("laplacian", "inverse-l1") else dimension**0.5)
    reader = reader_of(design_of(kernel, dimension, 1e4, bandwidth=bandwidth), points)
    estimate, truth = reader.density(queries), exact_sums(kernel, points, queries, bandwidth) / 1000
    assert np.abs(estimate.value - truth).mean() < 0.01
    assert covered(estimate, truth).mean() >= 0.9
    assert np.mean(estimate.high - estimate.low) < 0.05


@pytest.mark.parametrize("count", [1000, 100_000])
def test_l1_on_a_line_has_a_small_error_at_any_size(count):
    rng = np.random.default_rng(3)
    points, queries = rng.random((count, 1)), rng.random((40, 1))
    design = design_of("l1", 1, delta=0)
    sketch, truth = sketch_of(design, points), exact_sums("l1", points, queries)
    readers = [open_reader(seeded_release(design, sketch, rng)) for _ in range(50)]
    errors = [reader.distance_sum(queries).value - truth for reader in readers]
    assert np.sqrt(np.mean(np.square(errors))) < 3


@pytest.mark.parametrize("function", ["l1", "lp:3", "l2-squared", "inner-product"])
@pytest.mark.parametrize("windows", [1, 4])
def test_intervals_have_the_width_of_the_noise(function, windows):
    """At half confidence, a scale that is 30% off covers under 40% or over 60%."""
    rng = np.random.default_rng(4)
    design = design_of(function, 32, classes="ab", **({"cells": 64} if function == "l1" else {}))
    if function == "lp:3":
        design = design_of(function, 3, classes="ab", cells=256, bounds=[[0, 1], [0, 2], [-3, 1]])
    dimension = design.blueprints["s"].params["dimension"]
    points, labels = rng.random((4000, dimension)), rng.integers(0, 2, 4000)
    queries = rng.uniform(-1, 2, (10, dimension))
    sketch = sketch_of(design, points, labels)
    truth, hits = windows * exact_sums(function, points, queries), []
    for _ in range(250):
        total = add_released([seeded_release(design, sketch, rng) for _ in range(windows)])
        hits.append(covered(sums_of(open_reader(total), queries, confidence=0.5), truth))
    assert 0.43 < np.mean(hits) < 0.6


@pytest.mark.parametrize("function", FAMILIES)
@pytest.mark.parametrize("delta", [0, 1e-6])
@pytest.mark.parametrize("count", [0, 3, 400])
def test_intervals_cover_in_empty_and_tiny_windows(function, delta, count):
    rng = np.random.default_rng(5)
    design = design_of(
        function, 2, delta=delta, **({"cells": 64} if function in ("l1", "lp:3") else {})
    )
    points, queries = rng.random((count, 2)), rng.uniform(-0.5, 1.5, (10, 2))
    sketch, truth = sketch_of(design, points), exact_sums(function, points, queries)
    readers = [open_reader(seeded_release(design, sketch, rng)) for _ in range(60)]
    assert np.mean([covered(sums_of(reader, queries), truth) for reader in readers]) >= 0.9
    assert np.mean([covered(reader.count(), count) for reader in readers]) >= 0.88
    if count and function in KERNELS:
        assert np.mean([covered(r.density(queries), truth / count) for r in readers]) >= 0.9


@pytest.mark.parametrize("function", METRICS + KERNELS)
@pytest.mark.parametrize("dimension", [1, 4])
def test_intervals_cover_rounding_when_all_points_are_one(function, dimension):
    rng = np.random.default_rng(6)
    point = rng.random((1, dimension))
    design = design_of(function, dimension, 100)
    sketch = sketch_of(design, point)
    for _ in range(30):
        sketch.merge_bytes(sketch.to_bytes())
    steps = rng.normal(size=(100, dimension)) * 10 ** rng.uniform(-6, 1, (100, 1))
    queries = np.vstack([point, point + steps])
    estimate = sums_of(open_reader(seeded_release(design, sketch, rng)), queries)
    assert covered(estimate, 2**30 * exact_sums(function, point, queries)).mean() >= 0.93


@pytest.mark.parametrize("kernel", FOURIER)
def test_far_queries_and_far_points_have_no_density(kernel):
    near, far = np.zeros((1000, 2)), np.array([[1e308, 0], [2.0**20, 0], [0, -1e9], [1e5, 1e5]])
    design = design_of(kernel, 2, 100)
    assert reader_of(design, near).density(far).value.max() < 0.06
    assert reader_of(design, far.repeat(250, 0)).density([0, 0]).value < 0.06


def test_data_far_from_the_origin_keep_their_precision():
    points = 1.7e9 + clusters(1000, 2)[0]
    estimate = reader_of(design_of("gaussian", 2, 100, bandwidth=0.2), points).density(points[:50])
    truth = exact_sums("gaussian", points, points[:50], 0.2) / 1000
    np.testing.assert_allclose(estimate.value, truth, atol=0.005)


def one_bit_reader(blueprint, points, labels, rng):
    chances = bit_probabilities(blueprint, points)
    bits = rng.random(chances.shape) < chances
    exact = {"features": np.array([bits[labels == c].sum(axis=0) for c in (0, 1)])}
    statistics = {
        name: Noisy(sums + rng.poisson(400, sums.shape) - 400, (Noise("poisson", 20),))
        for name, sums in (exact | {"count": np.bincount(labels)}).items()
    }
    return open_reader(Released(blueprint, statistics))


@pytest.mark.parametrize(("kernel", "dimension"), [("gaussian", 4), ("inner-product", 60)])
def test_sums_of_single_bits_read_as_densities(kernel, dimension):
    rng = np.random.default_rng(7)
    points, labels = clusters(4000, dimension, classes=2)
    points = (points - 0.4) * 2 / dimension**0.5
    queries = points[:50]
    truth = exact_sums(kernel, points[labels == 1], queries) / labels.sum()
    errors, hits = [], []
    for seed in range(20):
        blueprint = one_bit_blueprint(kernel, dimension, features=128, labels=[0, 1], seed=seed)
        reader = one_bit_reader(blueprint, points, labels, rng)
        estimate = reader.density(queries, label=1)
        errors.append(np.abs(estimate.value - truth))
        hits.append(covered(estimate, truth))
        assert np.mean(reader.classify(queries) == labels[:50]) > 0.9
    assert np.mean(errors) < 0.03
    assert np.mean(hits) >= 0.9
