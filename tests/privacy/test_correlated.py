"""What correlated noise costs, worked out from the queries that neighbours really ask."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushsketch.core.released import Noisy
from hushsketch.core.sketch import COUNTER_LIMIT, Sensitivity
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.mechanisms import correlated
from hushsketch.privacy.mechanisms.correlated import Correlated, Filter
from hushsketch.privacy.mechanisms.mechanism import Mechanism

RHO = Allowance(False, Fraction(1, 2))


def queries(exact, c, mechanism, past):
    """Each window's, when the noisy values come out as `past`."""
    asked, state = [], Correlated.fresh(exact.shape[1:])

    def answer(mechanism, query):
        asked.append(query)
        return Noisy(past[len(asked) - 1], ())

    for window in exact:
        state.measure(SimpleNamespace(measure=answer), mechanism, window, c)
    return np.array(asked)


def cost(gap, bound, seed=0, size=1000):
    c, rng = Filter.best(len(gap)), np.random.default_rng(seed)
    mechanism, exact = Mechanism("x", bound, RHO), rng.integers(-size, size, gap.shape)
    past = rng.integers(-size, size, gap.shape)
    one, other = (queries(each, c, mechanism, past) for each in (exact, exact + gap))
    return np.sum((one - other).astype(float) ** 2) / (
        2 * c.correlated(mechanism)[1].noise.scale ** 2
    )


@pytest.mark.parametrize("windows", [1, 2, 30, 365])
def test_an_event_in_the_first_window_costs_nearly_all_the_budget(windows):
    gap = np.zeros((windows, 1), np.int64)
    gap[0] = 1
    assert 0.98 * RHO.amount < cost(gap, Sensitivity(1, 1)) <= RHO.amount


@given(
    st.lists(st.tuples(st.integers(0, 19), st.integers(0, 5), st.integers(-9, 9)), min_size=1),
    st.sampled_from([1, 1 << 20]),
    st.sampled_from([10, 1 << 40, COUNTER_LIMIT // 2]),
    st.integers(0, 99),
)
def test_no_way_of_spreading_a_unit_costs_more(moves, step, size, seed):
    gap = np.zeros((20, 6), np.int64)
    for window, entry, amount in moves:
        gap[window, entry] += amount * step
    magnitudes = np.abs(gap).sum(axis=0)
    bound = Sensitivity(int(magnitudes.sum()) or 1, int(magnitudes @ magnitudes) or 1)
    assert cost(gap, bound, seed, size) <= RHO.amount


@pytest.mark.parametrize("size", [3, 1 << 20, 1 << 52])
def test_windows_of_nothing_measured_at_once_are_as_if_measured_in_turn(size, monkeypatch):
    c, draws = Filter.best(50), np.random.default_rng(0).integers(-size, size, (50, 7))
    mechanism = Mechanism("x", Sensitivity(1, 1), RHO)
    in_turn, at_once = Correlated.fresh((7, 1)), Correlated.fresh((7, 1))
    stream = iter(np.tile(draws.ravel(), 2))

    def add_draws(query):
        return Noisy(query + np.fromiter(stream, np.int64, query.size).reshape(query.shape), ())

    meter, fine = SimpleNamespace(measure=lambda _, q: add_draws(q)), c.correlated(mechanism)[0]
    monkeypatch.setattr(correlated, "_DRAWS_AT_ONCE", 100)
    totals = sum(in_turn.measure(meter, mechanism, np.zeros((7, 1), np.int64), c) for _ in draws)
    assert np.array_equal(at_once.measure_nothing(add_draws, 50, c, fine), totals)
    assert np.array_equal(at_once.layers, in_turn.layers)
