import tracemalloc

import numpy as np
import pytest

from hushsketch.sketches.frequency.estimators.profile import Profile
from hushsketch.sketches.frequency.estimators.run_length import apply_norm
from hushsketch.support.errors import QueryError
from tests.frequency.streams import design_of, reader_of, repeated, zipf_counts


def in_place(v):
    v /= 2
    v.sort()
    return 2 * v[-3:].sum()


COMPACT = [
    lambda v: np.abs(v).sum(),
    lambda v: np.sort(np.abs(v))[-10:].sum(),
    lambda v: np.sort(abs(v))[::-1][:3] @ [3, 2, 1],
    lambda v: -np.sum(np.sort(-np.abs(v))[:100_000]),
    lambda v: np.partition(v, -5)[-5:].sum() + np.flip(np.sort(v))[0],
    lambda v: float(np.sum(np.abs(v) ** 1.5) ** (1 / 1.5)),
    lambda v: max(np.linalg.norm(v, 1) / 100, np.linalg.norm(v, ord=np.inf), np.linalg.norm(v)),
    lambda v: np.sqrt(v @ v) + np.sqrt(np.dot(v, v)) + v.max() + np.max(v, initial=0),
    lambda v: np.where(v > 2, v, 0).sum() + v[v <= 2].sum(),
    lambda v: np.sqrt(np.mean(np.square(v.astype(float))) * len(v)),
    lambda v: np.abs(np.ravel(v.copy())).sum(axis=-1) + np.sum(v, axis=0, dtype=float),
]
DENSE = [
    in_place,
    lambda v: np.cumsum(np.sort(v)[::-1])[9],
    lambda v: np.sort(v)[::-1] @ (1 / np.arange(1, len(v) + 1)),
    lambda v: sum(sorted(v, reverse=True)[:4]),
    lambda v: np.concatenate([v, v]).sum() + np.asarray(v)[::2].max(),
]


def profile(ones):
    return Profile(np.array([90.0, 7.5, 2, 1]), np.array([1.0, 6, 3000, ones]))


@pytest.mark.parametrize("norm", COMPACT + DENSE)
def test_a_function_gives_what_it_gives_on_the_whole_vector(norm):
    runs = profile(150_000)
    vector = np.repeat(runs.magnitudes, runs.counts.astype(int))
    assert apply_norm(norm, runs) == pytest.approx(norm(vector))


@pytest.mark.parametrize("norm", COMPACT)
def test_a_billion_keys_are_never_written_out(norm):
    tracemalloc.start()
    try:
        assert apply_norm(norm, profile(10**9)) > 0
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_a_function_that_needs_a_billion_entries_is_told_so():
    with pytest.raises(QueryError, match="entries in memory"):
        apply_norm(lambda v: np.asarray(v).sum(), profile(10**9))


@pytest.mark.parametrize("events", [0, 300_000])
def test_a_function_agrees_with_the_named_norm(events):
    reader = reader_of(design_of(), repeated(zipf_counts(0.8, events, 200_000)))
    for name, norm in ("l1", COMPACT[0]), ("top:10", COMPACT[1]), ("linf", np.max):
        own, named = reader.norm(norm), reader.norm(name)
        assert (own.value, own.low, own.high) == pytest.approx((named.value, named.low, named.high))
