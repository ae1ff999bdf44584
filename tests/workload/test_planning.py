import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hushsketch.sketches.workload.planning.orthogonal import decompose
from hushsketch.sketches.workload.planning.reproducible import inverse, matmul
from hushsketch.sketches.workload.planning.rounding import to_integers
from hushsketch.support.errors import JobError
from tests.workload.support import FLIGHTS, FOUR_RANGES, SLIDES, Setup, bins, random_queries


def total_variance(attributes, queries, **settings):
    reader = Setup.of(attributes, queries, **settings).summary()["w"]
    return reader.expected_error**2 * len(reader.labels)


def new_queries(parts):
    rows = np.zeros((parts.mixing.shape[1], len(parts.groups)))
    rows[parts.groups, np.arange(len(parts.groups))] = parts.ratios
    return rows


def test_the_published_example_decomposes_as_published():
    parts = decompose(SLIDES)
    assert new_queries(parts).tolist() == np.eye(4)[[1, 2, 3, 0]].tolist()
    assert parts.mixing.tolist() == SLIDES[:, [1, 2, 3, 0]].tolist()
    assert total_variance(bins(4), SLIDES, strategy="orthogonal") < 9
    assert total_variance(bins(4), SLIDES) < 9


def test_noise_per_query_on_the_published_example_has_a_variance_of_72_before_reconciling():
    noisy = Setup.of(bins(4), SLIDES, strategy="per-query").summary().sketches["w"].statistics
    assert 6 * noisy["measurements"].variance / 10_000**2 == pytest.approx(72.2, abs=0.1)


def test_proportional_columns_share_a_row_scaled_to_one():
    parts = decompose(np.array([[0.1, 0, -0.3, 1], [0.2, 0, -0.6, 0]]))
    np.testing.assert_allclose(new_queries(parts), [[-1 / 3, 0, 1, 0], [0, 0, 0, 1]])
    assert to_integers(parts.ratios).tolist() == [-1, 0, 3, 3]


@pytest.mark.parametrize("seed", range(30))
def test_the_decomposition_rebuilds_the_queries_from_as_few_rows_as_can_be(seed):
    queries = random_queries(np.random.default_rng(seed))
    parts = decompose(queries)
    np.testing.assert_allclose(parts.mixing @ new_queries(parts), queries, atol=1e-12)
    assert np.abs(new_queries(parts)).max(axis=1).tolist() == [1] * parts.mixing.shape[1]
    directions = parts.mixing / np.linalg.norm(parts.mixing, axis=0)
    assert np.abs(np.triu(directions.T @ directions, 1)).max() < 1 - 1e-12


def test_four_overlapping_ranges():
    assert total_variance(bins(100), FOUR_RANGES) <= 28
    assert Setup.of(bins(100), FOUR_RANGES, strategy="orthogonal").strategy_matrix().shape[0] == 5


def test_all_ranges_over_256_cells():
    assert Setup.of(bins(256), "ranges").reader().expected_error <= 8.2


def test_gaussian_ranges_come_near_the_bound_on_any_strategy():
    cells = np.arange(64)
    gram = (np.minimum.outer(cells, cells) + 1) * (64 - np.maximum.outer(cells, cells))
    per_cell = total_variance(bins(64), "ranges", delta=1e-6, strategy="per-cell")
    floor = per_cell / gram.trace() * np.sqrt(np.linalg.eigvalsh(gram)).sum() ** 2 / 64
    assert floor < total_variance(bins(64), "ranges", delta=1e-6) < 1.1 * floor


@pytest.mark.parametrize("seed", range(12))
def test_the_default_is_never_worse_than_a_named_strategy(seed):
    queries = random_queries(np.random.default_rng(seed), largest=12)
    settings = {"epsilon": [0.1, 1, 8][seed % 3], "delta": [0, 1e-6][seed % 2]}
    attributes = bins(queries.shape[1])
    default = total_variance(attributes, queries, **settings)
    for name in ("per-cell", "per-query", "orthogonal", "tree"):
        assert default <= total_variance(attributes, queries, strategy=name, **settings) * 1.000001


@pytest.mark.parametrize(
    ("attributes", "queries"),
    [(bins(30, 20, 10), "marginals"), (bins(40), np.random.default_rng(0).random((4, 40)))],
)
def test_optimising_beats_the_plain_strategies(attributes, queries):
    plain = [total_variance(attributes, queries, strategy=s) for s in ("per-cell", "per-query")]
    assert total_variance(attributes, queries) < 0.95 * min(plain)


@pytest.mark.parametrize("strategy", ["auto", "orthogonal", "per-query", "optimised"])
@pytest.mark.parametrize("queries", ["ranges", "cells", np.array([[2.5]]), np.array([[0], [-1]])])
def test_a_single_cell(strategy, queries):
    assert Setup.of(bins(1), queries, strategy=strategy).noiseless([4]).count().value == (
        pytest.approx(4)
    )


def test_rows_of_very_different_sizes_are_all_answered():
    queries = np.array([[np.pi * 1e9, 1e9, 0, 5e-324], [0, np.e * 1e-9, 1e-9, 0]])
    answers = Setup.of(bins(4), queries).noiseless([5, 7, 9, 2]).answers()
    np.testing.assert_allclose(answers.value, queries @ [5, 7, 9, 2], rtol=1e-6)


@pytest.mark.parametrize(
    ("attributes", "queries", "strategy"),
    [(bins(4096), "ranges", "per-query"), ({"origin": FLIGHTS["origin"]}, "cells", "tree")],
)
def test_a_strategy_that_does_not_apply_is_refused(attributes, queries, strategy):
    with pytest.raises(JobError, match=f"sketches.w: strategy: {strategy} needs"):
        Setup.of(attributes, queries, strategy=strategy)


def test_reproducible_algebra_is_accurate_in_any_order_of_summation():
    rng = np.random.default_rng(0)
    left, right, order = rng.normal(size=(9, 700)), rng.random((700, 5)), rng.permutation(700)
    np.testing.assert_allclose(matmul(left, right), left @ right, atol=1e-9)
    assert np.array_equal(matmul(left, right), matmul(left[:, order], right[order]))
    np.testing.assert_allclose(inverse(left @ left.T) @ left @ left.T, np.eye(9), atol=1e-12)


FINGERPRINTS = """
import numpy as np
from tests.workload.support import Setup, bins
few = np.arange(90).reshape(3, 30) ** 2 % 17 / 7
for attributes, queries in [(bins(40), "ranges"), (bins(9, 7, 5), "marginals"), (bins(30), few)]:
    for delta in (0, 1e-6):
        setup = Setup.of(attributes, queries, delta=delta, strategy="optimised")
        print(setup.design.blueprints["w"].fingerprint)
"""


def test_optimised_strategies_are_the_same_on_every_machine():
    """Pinned, because any change stops new summaries from adding to published ones.

    The pins come from AVX kernels, and this run is held to older ones.
    """
    pinned = (Path(__file__).parents[1] / "golden/workload-strategies.txt").read_text().split()
    simd = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": " ".join(simd)}
    printed = subprocess.check_output(
        [sys.executable, "-c", FINGERPRINTS], cwd=Path(__file__).parents[2], env=os.environ | older
    )
    assert printed.decode().split() == pinned
