import numpy as np
import pytest

from hushsketch.sketches.frequency.estimators.head import Head, quantile
from hushsketch.sketches.frequency.estimators.profile import Profile


@pytest.mark.parametrize("kind", [np.int16, np.int64, np.float64])
@pytest.mark.parametrize("size", [1, 2, 17, 5000])
def test_its_quantile_is_numpys(kind, size):
    values = np.random.default_rng(size).exponential(300, (3, size)).astype(kind)
    for share in 0, 0.5, 15 / 16, 1:
        assert quantile(values, share) == pytest.approx(np.quantile(values, share), rel=1e-12)


@pytest.mark.parametrize("largest", [2**14 - 1, 2**14, 2**30 - 1, 2**30, 2**63])
def test_folding_the_largest_counters_of_each_type_overflows_none(largest):
    counters = np.random.default_rng(0).integers(-9, 10, (3, 257))
    counters[:, [0, *range(128, 136)]] = -largest
    thresholds = np.array([9.0, 1.5 * largest])
    whole, floats = (Head(each).measure(thresholds) for each in (counters, counters.astype(float)))
    assert np.array_equal(whole[0], floats[0]) and np.array_equal(whole[1], floats[1])
    assert whole[1][:, 1].max() > 0


@pytest.mark.parametrize("dents", [0, 1, 4, 60])
def test_a_profile_follows_the_lowest_chord_at_every_point(dents):
    rng = np.random.default_rng(dents)
    ts = np.cumsum(rng.uniform(0.1, 1, 90))
    heights = (ts[-1] - ts) ** 2
    heights[rng.integers(1, 89, dents)] *= rng.uniform(0.3, 1.5, dents)
    lowest = heights.copy()
    for left, right in zip(*np.triu_indices(len(ts), 2), strict=True):
        chord = np.interp(ts[left:right], ts[[left, right]], heights[[left, right]])
        lowest[left:right] = np.minimum(lowest[left:right], chord)
    assert Profile.under(ts, heights).excess(ts) == pytest.approx(lowest, abs=1e-6)
