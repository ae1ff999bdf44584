"""Medium level sets, in streams and sketches a sixteenth of the size that the manual measures."""

import numpy as np
import pytest
from scipy.optimize import nnls

from hushsketch.core.released import Noise, Noisy
from hushsketch.sketches.frequency.estimators.histogram import CounterHistogram
from hushsketch.sketches.frequency.estimators.nonnegative import nonnegative_least_squares
from hushsketch.sketches.frequency.estimators.products import squared_length
from hushsketch.sketches.frequency.estimators.profile import Profile
from tests.frequency.streams import design_of, repeated, sketch_of, summary_of


@pytest.mark.parametrize(
    ("middle", "delta"), [(np.full(125, 60), 1e-6), (np.linspace(30, 90, 125), 0)]
)
def test_keys_too_low_for_the_head_and_too_few_for_the_sample_are_read(seeded_noise, middle, delta):
    counts = np.append(middle.astype(np.int64)[::-1], np.ones(625_000, np.int64))
    design = design_of(delta=delta, width=4096, sample=10_000)
    sketch = sketch_of(design, repeated(counts))
    readers = [summary_of(design, sketch)["f"] for _ in range(3)]
    for norm, exact, tolerance in [
        ("l2", np.linalg.norm(counts), 0.02),
        ("lp:3", np.linalg.norm(counts, 3), 0.04),
        ("top:60", counts[:60].sum(), 0.08),
        ("l1", counts.sum(), 0.001),
    ]:
        found = [reader.norm(norm) for reader in readers]
        assert np.median([each.value for each in found]) == pytest.approx(exact, rel=tolerance)
        assert all(each.low <= exact <= each.high for each in found)
    assert readers[0].norm("l2").high < 1.1 * readers[0].norm("l2").low


def noisy_counters(rng, totals, noise, width):
    rows = [
        np.bincount(
            rng.integers(width, size=len(totals)), totals * rng.choice([-1, 1], len(totals)), width
        )
        for _ in range(3)
    ]
    steps = np.arange(-300, 301)
    power = 2 if noise.distribution == "gaussian" else 1
    chances = np.exp(-(np.abs(steps / noise.scale) ** power) / power)
    draws = rng.choice(steps, (3, width), p=chances / chances.sum())
    return Noisy(np.array(rows, np.int64) + draws, (noise,))


@pytest.mark.parametrize(
    "noise", [Noise("gaussian", 9), Noise("gaussian", 0.5), Noise("laplace", 5)]
)
def test_the_model_fits_the_counters_of_its_own_keys_and_no_others(noise):
    keys = Profile(np.array([9000.0, 30, 1]), np.array([50, 2000, 200_000]))
    totals = np.repeat(keys.magnitudes, keys.counts)
    spread = CounterHistogram(noisy_counters(np.random.default_rng(0), totals, noise, 2**15))
    own, other = (
        spread.deviance(spread.expected(spread.exponent(k))) for k in (keys, keys.scaled(1.1))
    )
    assert own < 120 < other


@pytest.mark.parametrize("totals", [np.ones(5000), np.full(7, 1e4), np.zeros(1)])
@pytest.mark.parametrize(
    "noise", [Noise("gaussian", 3), Noise("gaussian", 0.4), Noise("laplace", 3)]
)
def test_the_squares_bound_the_length(totals, noise):
    rng, exact = np.random.default_rng(0), totals @ totals
    bounds = [squared_length(noisy_counters(rng, totals, noise, 1024), 0.05) for _ in range(100)]
    assert np.mean([low <= exact <= high for _, low, high in bounds]) >= 0.92


@pytest.mark.parametrize("shape", [(30, 8), (8, 30), (20, 20)])
def test_least_squares_agrees_with_scipys(shape):
    rng = np.random.default_rng(0)
    for _ in range(20):
        matrix, target = (
            rng.normal(size=shape) * 10 ** rng.uniform(-3, 3, shape[1]),
            rng.normal(size=shape[0]),
        )
        found = nonnegative_least_squares(matrix, target, rng.integers(0, 2, shape[1]) * 1.0)
        assert found.min() >= 0
        assert np.linalg.norm(matrix @ found - target) <= nnls(matrix, target)[1] + 1e-6
