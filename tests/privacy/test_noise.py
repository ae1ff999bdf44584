import math
import multiprocessing
import pickle
import random
import subprocess
import sys
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import stats

from hushsketch.core.released import Noise
from hushsketch.privacy.mechanisms import noise as samplers
from hushsketch.privacy.mechanisms.noise import MAX_SCALE, MIN_SCALE, sample_noise

pytestmark = pytest.mark.system_noise

FALSE_ALARM = 1e-9
DISTRIBUTIONS = ["gaussian", "laplace"]


def probabilities(distribution, scale):
    reach = math.ceil(45 * scale) + 1
    support = np.arange(-reach, reach + 1)
    ratio = np.abs(support) / scale
    weights = np.exp(-(ratio**2) / 2 if distribution == "gaussian" else -ratio)
    return support, weights / weights.sum()


def fits(draws, distribution, scale):
    """The Dvoretzky-Kiefer-Wolfowitz bound, which holds for discrete distributions too."""
    if scale > 1e4:
        law = stats.norm if distribution == "gaussian" else stats.laplace
        points = np.linspace(-6 * scale, 6 * scale, 500)
        expected = law.cdf(points, scale=scale)
    else:
        points, masses = probabilities(distribution, scale)
        expected = np.cumsum(masses)
    seen = np.searchsorted(np.sort(draws), points, side="right") / len(draws)
    return np.abs(seen - expected).max() <= math.sqrt(math.log(2 / FALSE_ALARM) / (2 * len(draws)))


def assert_scale(draws, distribution, scale):
    assert fits(draws, distribution, scale)
    assert not fits(draws, distribution, scale * 1.3)
    assert not fits(draws, distribution, scale * 0.7)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("scale", [0.6, 1.0, math.pi, 16.0, 1000.3, 2.0**32, 1e12, MAX_SCALE])
def test_draws_fit_their_scale_and_no_other(distribution, scale):
    draws = sample_noise(Noise(distribution, scale), 100_000)
    assert draws.dtype == np.int64
    assert_scale(draws, distribution, scale)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("scale", [0.3, 2.5])
def test_each_value_has_its_probability_far_into_the_tails(distribution, scale):
    count = 1_000_000
    support, masses = probabilities(distribution, scale)
    seen = np.bincount(sample_noise(Noise(distribution, scale), count) - support[0])
    seen = np.pad(seen, (0, len(support) - len(seen)))
    tails = np.minimum(
        stats.binom.cdf(seen, count, masses), stats.binom.sf(seen - 1, count, masses)
    )
    assert tails.min() > FALSE_ALARM / (2 * len(support))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_draws_agree_with_opendp(distribution):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    if distribution == "gaussian":
        peer = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), 3.7)
    else:
        peer = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), 3.7)
    theirs = peer([0] * 40_000)

    def agrees(scale):
        ours = sample_noise(Noise(distribution, scale), 200_000)
        return stats.ks_2samp(ours, theirs, method="asymp").pvalue > FALSE_ALARM

    assert agrees(3.7)
    assert not agrees(3.7 * 1.3)
    assert not agrees(3.7 * 0.7)


def test_fractions_alone_draw_the_same_distribution(monkeypatch):
    """The Gaussian is drawn from the Laplace, so this tosses every kind of coin."""
    monkeypatch.setattr(samplers, "_MARGIN", 2.0)
    assert_scale(sample_noise(Noise("gaussian", 0.7), 9000), "gaussian", 0.7)


def exact_bias(g):
    with localcontext(prec=60):
        return Fraction((-Decimal(g.numerator) / g.denominator).exp())


@pytest.mark.parametrize("g", [Fraction(1, 3), Fraction(1), Fraction(47, 7), Fraction(24)])
def test_a_coin_that_32_bits_leave_open_is_settled_in_proportion(g):
    cell, share = divmod(exact_bias(g) * 2**32, 1)
    heads = sum(samplers._exact_coin(Fraction(cell, 2**32), g) for _ in range(1000))
    assert stats.binomtest(heads, 1000, float(share)).pvalue > FALSE_ALARM
    assert not samplers._exact_coin(Fraction(cell + 1, 2**32), g)
    assert cell == 0 or samplers._exact_coin(Fraction(cell - 1, 2**32), g)


def test_the_exact_coin_ends_at_extreme_exponents():
    assert not samplers._exact_coin(Fraction(0), Fraction(2**60))
    assert samplers._exact_coin(1 - Fraction(1, 2**32), Fraction(0))


@pytest.mark.parametrize("exponent", [samplers._linear, samplers._quadratic])
def test_floats_stay_far_inside_the_margin(exponent):
    rng = np.random.default_rng(0)
    for scale in 2.0 ** rng.uniform(-4, 50, 60):
        xs = (rng.uniform(0, 12, 20) * scale).astype(np.int64)
        for x, rounded in zip(xs.tolist(), np.exp(-exponent(xs, scale)), strict=True):
            bias = exact_bias(exponent(Fraction(x), Fraction(scale)))
            assert abs(Fraction(rounded) - bias) < Fraction(1, 2**48)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_tiny_scales_and_counts(distribution):
    assert not sample_noise(Noise(distribution, MIN_SCALE), 10_000).any()
    assert [len(sample_noise(Noise(distribution, 2.0), n)) for n in (0, 1, 3)] == [0, 1, 3]


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_huge_draws_use_every_low_bit_and_are_independent(distribution):
    draws = sample_noise(Noise(distribution, MAX_SCALE), 100_000)
    for bit in range(44):
        assert abs((draws >> bit & 1).mean() - 0.5) < 0.012
    assert abs(stats.spearmanr(np.abs(draws[1:]), np.abs(draws[:-1])).statistic) < 0.022


@pytest.mark.parametrize("scale", [0.0, -1.0, math.nan, math.inf, 2 * MAX_SCALE])
def test_a_scale_out_of_range_is_refused(scale):
    with pytest.raises(ValueError, match="scale"):
        sample_noise(Noise("gaussian", scale), 1)


def test_seeding_python_and_numpy_changes_nothing():
    def seeded():
        random.seed(1)
        np.random.seed(1)
        return sample_noise(Noise("gaussian", 1e6), 8).tolist()

    assert seeded() != seeded()


def test_forked_and_unpickled_processes_draw_different_noise():
    draw = partial(sample_noise, Noise("gaussian", 1e6), 8)
    results = [draw().tolist()]
    for _ in range(2):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply(draw).tolist())
        script = "import pickle, sys; print(*pickle.load(sys.stdin.buffer)())"
        output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(draw))
        results.append([int(word) for word in output.split()])
    results.append(draw().tolist())
    assert len(set(map(tuple, results))) == 6
