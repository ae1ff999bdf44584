import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushsketch.core.registry import empty_sketch
from hushsketch.support.errors import FormatError
from tests.workload.support import FLIGHTS, Setup, bins

SETUP = Setup.of(FLIGHTS, "ranges", strategy="tree")
EVENTS = st.tuples(st.integers(0, 2), st.floats(allow_nan=False, allow_infinity=False))


def sketch_of(events):
    origins = np.array([origin for origin, _ in events], np.int64)
    return SETUP.sketch(origin=origins, delay=[delay for _, delay in events])


def counts(attribute, values):
    setup = Setup.of({"x": attribute}, "cells", strategy="per-cell")
    return setup.sketch(x=values).state()["counts"].tolist()


@given(st.lists(EVENTS, max_size=30), st.randoms(), st.integers(0, 30))
def test_state_depends_only_on_the_multiset_of_events(events, random, cut):
    whole = sketch_of(events)
    random.shuffle(events)
    merged = sketch_of(events[:cut])
    merged.merge_bytes(sketch_of(events[cut:]).to_bytes())
    assert merged.to_bytes() == whole.to_bytes()
    assert whole.state()["counts"].sum() == len(events)


@given(st.lists(EVENTS, max_size=10), EVENTS)
def test_one_event_moves_the_measurements_by_the_sensitivity(events, extra):
    before, after = (sketch_of(part).statistics() for part in (events, [*events, extra]))
    moved = after["measurements"] - before["measurements"]
    bound = SETUP.sketch().sensitivity()["measurements"]
    assert (np.abs(moved).sum(), (moved**2).sum()) == (bound.l1, bound.l2_squared)


def test_the_last_attribute_varies_fastest():
    assert np.flatnonzero(sketch_of([(2, 31.0)]).state()["counts"]).tolist() == [2 * 8 + 2]


def test_values_out_of_range_count_in_the_nearest_bin():
    values = [-1e308, -100.5, -100, 0.99, 1, 1e308]
    assert counts({"range": [-100, 1], "bins": 3}, values) == [3, 0, 3]
    assert counts({"edges": [0, 1, 10, 100]}, [-5, 1, 9.99, 10, 100, 1e308]) == [1, 2, 3]


def test_a_decimal_on_an_edge_falls_in_the_bin_that_starts_there():
    values = [float(f"{cents / 100:.2f}") for cents in range(10, 310)]
    assert counts({"range": [0.1, 3.1], "bins": 300}, values) == [1] * 300


def test_state_survives_a_change_of_strategy_but_not_of_bins():
    saved = Setup.of(bins(8), "ranges", strategy="tree").sketch(a=[3, 3, 5]).to_bytes()
    restored = Setup.of(bins(8), "ranges", strategy="per-cell").sketch()
    restored.merge_bytes(saved)
    assert restored.statistics()["measurements"].tolist() == [0, 0, 0, 2, 0, 1, 0, 0]
    with pytest.raises(FormatError, match="can't be merged"):
        Setup.of({"a": {"range": [0, 16], "bins": 8}}, "cells").sketch().merge_bytes(saved)


def test_a_worker_rebuilds_the_sketch_from_a_pickled_blueprint():
    original = sketch_of([(1, 20.0)])
    copy = empty_sketch(pickle.loads(pickle.dumps(original.blueprint)))
    copy.merge(original)
    assert np.array_equal(copy.statistics()["measurements"], original.statistics()["measurements"])
