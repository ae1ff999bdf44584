"""Intervals against the exact distribution of the noise, and against real releases."""

import numpy as np
import pytest
from scipy import signal, stats

from hushsketch.core.released import Noise
from hushsketch.sketches.workload.measurements import half_widths
from tests.workload.support import FOUR_RANGES, Setup, all_ranges, bins

WEIGHTS = [[1], [1, 1], [3, 1], [10, 3, 3], [1] * 3, [1] * 5, [1] * 12, [1] * 200, [5] + [1] * 30]
CONFIDENCES = [0.3, 0.5, 0.8, 0.85, 0.88, 0.9, 0.91, 0.92, 0.93, 0.95, 0.99, 0.9999]


def exact_distribution(noise, weights):
    reach = int(20 * noise.scale) + 2
    sizes = np.abs(np.arange(-reach, reach + 1)) / noise.scale
    one = np.exp(-sizes if noise.distribution == "laplace" else -(sizes**2) / 2)
    total = np.ones(1)
    for weight in weights:
        spaced = np.zeros(2 * reach * weight + 1)
        spaced[::weight] = one / one.sum()
        total = signal.convolve(total, spaced)
    return np.abs(np.arange(len(total)) - len(total) // 2), total


@pytest.mark.parametrize("distribution", ["laplace", "gaussian"])
@pytest.mark.parametrize("scale", [0.05, 0.12, 0.2, 0.3, 0.45, 0.7, 1, 1.5, 3, 40])
def test_intervals_cover_weighted_sums_of_discrete_noise(distribution, scale):
    noise = Noise(distribution, scale)
    for weights in WEIGHTS:
        if scale > 3 and len(weights) > 50:
            continue
        errors, chances = exact_distribution(noise, weights)
        length, step = np.linalg.norm([weights], axis=1), np.array([max(weights)], float)
        for confidence in CONFIDENCES:
            width = half_widths(length, step, [noise], confidence)
            assert chances[errors <= width].sum() >= confidence, (weights, confidence)


@pytest.mark.parametrize("delta", [0, 1e-6])
@pytest.mark.parametrize(
    ("queries", "dense"), [("ranges", all_ranges(48)), (FOUR_RANGES, FOUR_RANGES)]
)
def test_measured_error_matches_the_expected_error(queries, dense, delta):
    setup = Setup.of(bins(dense.shape[1]), queries, delta=delta)
    counts = np.random.default_rng(0).integers(0, 500, dense.shape[1])
    trials = 1000
    squares, misses = np.empty(trials), 0
    for trial in range(trials):
        answers = setup.summary(counts)["w"].answers()
        truth, probe = dense @ counts, trial % len(dense)
        squares[trial] = np.mean((answers.value - truth) ** 2)
        misses += not answers.low[probe] <= truth[probe] <= answers.high[probe]

    ratio = squares.mean() / setup.summary()["w"].expected_error ** 2
    assert 0.68 < ratio < 1.45  # a scale that is 30% off gives 0.49 or 1.69
    assert misses <= stats.binom.isf(1e-10, trials, 0.05)


def test_intervals_cover_the_rounding_of_real_weights_over_very_many_events():
    queries = np.random.default_rng(0).random((3, 50))
    setup = Setup.of(bins(50), queries, strategy="per-query")
    for counts in [*(np.eye(50) * 10**11), np.full(50, 10**9)]:
        answers = setup.noiseless(counts).answers()
        assert np.all((answers.low <= queries @ counts) & (queries @ counts <= answers.high))
