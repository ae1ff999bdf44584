import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from dp_accounting.pld import privacy_loss_distribution as pld
from hypothesis import given
from hypothesis import strategies as st

from hushsketch.core.sketch import Sensitivity
from hushsketch.core.summary import Guarantee
from hushsketch.privacy.accounting.budget import Allowance, largest_rho, sketch_allowances
from hushsketch.privacy.mechanisms.noise import sample_noise
from hushsketch.support.errors import JobError

BOUNDS = {"a": Sensitivity(1, 1, share=2.0), "b": Sensitivity(3, 9, share=0.5)}


@pytest.fixture(scope="module")
def dp():
    import opendp.prelude as dp

    dp.enable_features("contrib")
    return dp


def all_noises(guarantee, tiers):
    """Each noise that a job draws about one unit, with how far the unit can shift it."""
    allowances = sketch_allowances(guarantee, [1] * tiers, {"x": 1, "y": 3}, frozenset())
    return tiers * [
        (noise, BOUNDS[name].l1 * guarantee.max_events)
        for allowance in allowances.values()
        for name, noise in replace(allowance, multiplicity=guarantee.max_events)
        .noises(BOUNDS)
        .items()
    ]


@pytest.mark.parametrize("epsilon", [0.01, 1.0, 30.0])
@pytest.mark.parametrize("delta", [1e-3, 1e-6, 1e-30])
def test_opendp_prices_the_gaussian_noise_at_the_budget(dp, epsilon, delta):
    domain, metric = dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T=float)

    def priced(factor):
        noises = all_noises(Guarantee(epsilon, delta, "user", 5), tiers=2)
        parts = [
            dp.m.make_gaussian(domain, metric, n.scale * factor / shift) for n, shift in noises
        ]
        whole = dp.c.make_zCDP_to_approxDP(dp.c.make_composition(parts))
        return whole.map(1.0).epsilon(delta)

    assert 0.999 * epsilon < priced(1) <= epsilon * (1 + 1e-9)
    assert priced(0.7) > epsilon


def test_opendp_prices_the_laplace_noise_at_the_budget(dp):
    domain, metric = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    noises = all_noises(Guarantee(0.7, 0, "user", 3), tiers=3)
    spent = sum(dp.m.make_laplace(domain, metric, n.scale).map(shift) for n, shift in noises)
    assert spent == pytest.approx(0.7, rel=1e-12)


@pytest.mark.parametrize("epsilon", [0.5, 4.0])
def test_the_discrete_gaussians_own_privacy_loss_is_within_the_budget(epsilon):
    def priced(factor):
        whole = pld.identity(1e-3)
        for noise, shift in all_noises(Guarantee(epsilon, 1e-6), tiers=1):
            whole = whole.compose(
                pld.from_discrete_gaussian_mechanism(
                    noise.scale * factor, shift, value_discretization_interval=1e-3
                )
            )
        return whole.get_epsilon_for_delta(1e-6)

    assert 0.85 * epsilon < priced(1) <= epsilon
    assert priced(0.7) > epsilon


@given(
    st.booleans(),
    st.fractions(Fraction(1, 10**4), 10**6),
    st.integers(1, 1000),
    st.integers(1, 10**6),
)
def test_a_scale_is_rounded_up_and_only_just(pure, amount, max_events, bound):
    scale = Allowance(pure, amount, max_events).noise(Sensitivity(bound, bound)).scale

    def cost(scale):
        return max_events * bound / scale if pure else max_events**2 * bound / (2 * scale**2)

    assert cost(Fraction(scale)) <= amount < cost(Fraction(scale * (1 - 1e-14)))


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=6), st.integers(1, 9), st.data())
def test_slices_add_up_to_the_whole_exactly(weights, tiers, data):
    shares = {str(index): weight for index, weight in enumerate(weights)}
    selecting = frozenset(data.draw(st.sets(st.sampled_from(sorted(shares)))))
    parts = sketch_allowances(Guarantee(1.0, 1e-6), [1] * tiers, shares, selecting).values()
    left = Fraction(1e-6) - tiers * sum(part.selection_delta for part in parts)
    assert left == Fraction(1e-6) / (2 if selecting else 1)
    assert tiers * sum(part.amount for part in parts) == Fraction(largest_rho(1.0, left))


@pytest.mark.parametrize("epsilon", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("delta", [5e-324, 1e-300, 1e-6, 0.5, 1 - 2**-53])
def test_extreme_budgets_give_usable_noise_that_beats_the_textbook_bound(epsilon, delta):
    textbook = (epsilon / (math.sqrt(epsilon - math.log(delta)) + (-math.log(delta)) ** 0.5)) ** 2
    assert largest_rho(epsilon, delta) > 0.9999 * textbook
    allowance = sketch_allowances(Guarantee(epsilon, delta), [1, 1], {"x": 1}, frozenset("x"))["x"]
    assert allowance.selection_delta > 0
    noise = allowance.noise(Sensitivity(5, 5))
    assert len(sample_noise(noise, 10)) == 10
    assert math.isfinite(noise.variance)


@pytest.mark.parametrize("pure", [True, False])
def test_noise_too_large_for_the_counters_is_refused(pure):
    with pytest.raises(JobError, match=r"64-bit.*epsilon"):
        Allowance(pure, Fraction(1, 10**12), 100_000).noise(Sensitivity(2**30, 2**60))


@pytest.mark.parametrize("pure", [True, False])
def test_numpy_and_zero_sensitivities_are_priced_like_any_other(pure):
    allowance = Allowance(pure, Fraction(1000, 3), 1000)
    large = Sensitivity(np.int64(2**40), np.int64(2**62), np.float32(1))
    assert allowance.noises({"x": large})["x"] == allowance.noise(Sensitivity(2**40, 2**62))
    assert allowance.noise(Sensitivity(0, 0)).variance < 1e-15


@pytest.mark.parametrize(
    ("epsilon", "delta"), [(0, 0), (-1, 0), (math.nan, 0), (math.inf, 0), (1, 1), (1, math.nan)]
)
def test_a_meaningless_budget_is_refused(epsilon, delta):
    with pytest.raises(JobError, match="epsilon"):
        sketch_allowances(Guarantee(epsilon, delta), [1], {"x": 1}, frozenset())


@pytest.mark.parametrize("share", [0, -1, math.nan, math.inf])
def test_a_share_that_would_let_others_overspend_is_refused(share):
    with pytest.raises(JobError, match="shares"):
        Allowance(True, Fraction(1)).split({"a": 2, "b": share})
