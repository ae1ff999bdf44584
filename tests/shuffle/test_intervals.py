"""Intervals of inner products, where clipping is most of the error."""

import numpy as np
import pytest

from hushsketch.core.registry import open_reader
from hushsketch.shuffle.layout import Layout
from hushsketch.sketches.density.one_bit import bit_probabilities, one_bit_blueprint

CLIENTS = 10**6


def unit(points):
    return points / np.linalg.norm(points, axis=-1, keepdims=True)


def misses(dimension, spread, seed):
    """Each query's error, over its margin. A hundred points stand for all the clients."""
    rng = np.random.default_rng(seed)
    blueprint = one_bit_blueprint("inner-product", dimension, seed=seed % 8)
    around = unit(rng.normal(size=dimension)) + spread * unit(rng.normal(size=(100, dimension)))
    points = unit(around)
    counts = rng.binomial(CLIENTS, bit_probabilities(blueprint, points).mean(axis=0))
    released = Layout(blueprint.params).released(
        counts + rng.poisson(1e3, len(counts)), 1e3, CLIENTS
    )
    found = open_reader(released).kernel_sum(points[:5])
    return np.abs(found.value - CLIENTS * points[:5] @ points.mean(axis=0)) / (
        found.high - found.value
    )


@pytest.mark.parametrize("dimension", [2, 16, 128])
@pytest.mark.parametrize("spread", [0.01, 0.3])
def test_intervals_hold_on_a_tight_cluster_and_are_not_idle(dimension, spread):
    found = np.array([misses(dimension, spread, seed) for seed in range(100)])
    assert np.mean(found <= 1) >= 0.95
    assert np.quantile(found, 0.95) > 0.25


def test_no_cluster_has_many_of_its_queries_miss():
    blueprint, rng = one_bit_blueprint("inner-product", 16), np.random.default_rng(0)
    queries = unit(rng.normal(size=(200, 16)))
    for point in unit(rng.normal(size=(200, 16))):
        counts = rng.binomial(CLIENTS, bit_probabilities(blueprint, point[None])[0])
        released = Layout(blueprint.params).released(counts, 0, CLIENTS)
        found, truth = open_reader(released).density(queries), queries @ point
        assert np.mean((found.low <= truth) & (truth <= found.high)) >= 0.9
