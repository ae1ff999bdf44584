"""`strategy: residual`, against the same strategy written out as a matrix."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.config.loading import load_job
from hushsketch.core.events import Events
from hushsketch.core.registry import open_reader
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.sketches.workload.queries import Workload
from hushsketch.support.errors import JobError, QueryError
from hushsketch.tools.plan.plan import Plan
from hushsketch.tools.report.page import render
from tests.report.support import Page, summaries_of
from tests.workload.support import Setup, bins, job

MIXED = {
    "marginals": [["a", "b"], ["b", "c"], ["b"], ["d"], []],
    "prefixes": ["a"],
    "filters": {"odd": "a=3..20 and c=1..2", "all": "total"},
}


def wide(count, size):
    return {f"a{axis}": {"range": [0, size], "bins": size} for axis in range(count)}


def query_matrix(attributes, queries):
    blueprint = Setup.of(attributes, queries, strategy="per-cell").design.blueprints["w"]
    return Workload.load(blueprint.params, blueprint.constants).matrix()


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_answers_are_unbiased_with_the_stated_variance_and_sensitivity(delta):
    shape = (40, 2, 2, 1)
    setup = Setup.of(bins(*shape), MIXED, delta=delta, strategy="residual")
    events = (dict(zip("abcd", np.array(cell)[:, None], strict=True)) for cell in np.ndindex(shape))
    strategy = np.column_stack([setup.sketch(**e).statistics()["measurements"] for e in events])
    bound = setup.sketch().sensitivity()["measurements"]
    assert np.abs(strategy).sum(axis=0).max() <= bound.l1
    assert (
        0.97 * bound.l2_squared * bool(delta) <= (strategy**2).sum(axis=0).max() <= bound.l2_squared
    )

    released = setup.summary().sketches["w"]
    assert {part["form"] for part in released.blueprint.params["strategy"]["factors"]} > {
        "identity"
    }
    noisy = released.statistics["measurements"]

    def reader_of(values):
        statistics = {"measurements": replace(noisy, values=values)}
        return open_reader(replace(released, statistics=statistics))

    units = np.eye(len(strategy), dtype=np.int64)
    estimator = np.column_stack([reader_of(unit).answers().value for unit in units])
    np.testing.assert_allclose(estimator @ strategy, query_matrix(bins(*shape), MIXED), atol=1e-9)
    answers = reader_of(0 * units[0]).answers()
    deviations = np.sqrt(noisy.variance * (estimator**2).sum(axis=1))
    np.testing.assert_allclose(answers.high / deviations, 1.96 if delta else 2.14, rtol=0.005)


def test_no_gaussian_strategy_answers_tables_better():
    """The sum of the queries' singular values bounds any strategy's error from below."""
    attributes, queries = bins(5, 2, 7, 3), {"marginals": [["a", "b", "c"], ["c", "d"], ["a"]]}
    matrix = query_matrix(attributes, queries)
    least = np.linalg.svd(matrix, compute_uv=False).sum() / np.sqrt(matrix.size)
    sigma = Setup.of(bins(2), "cells", delta=1e-6).reader().expected_error
    found = Setup.of(attributes, queries, delta=1e-6, strategy="residual").reader().expected_error
    assert least * sigma <= found <= 1.001 * least * sigma


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_ranges_beside_marginals_beat_every_strategy_over_cells(delta):
    queries = {"marginals": 1, "prefixes": ["a"]}
    cells, tables = (
        Setup.of(bins(2048, 3, 4), queries, delta=delta, strategy=name).reader()
        for name in ("auto", "residual")
    )
    assert tables.expected_error < 0.97 * cells.expected_error


def test_fifty_attributes_keep_no_more_than_their_tables():
    setup = Setup.of(wide(50, 3), {"marginals": 2}, epsilon=1e4, delta=1e-6)
    columns = {
        name: np.random.default_rng(seed).uniform(0, 3, 3000)
        for seed, name in enumerate(wide(50, 3))
    }
    assert sum(array.size for array in setup.sketch().state().values()) == 1225 * 9
    reader, question = setup.reader(**columns), "a7=1..2 and a48=1..3"
    exact = np.sum((columns["a7"] // 1 == 1) & (columns["a48"] >= 1))
    assert reader.count(question).value == pytest.approx(exact, abs=2)
    assert setup.design.oracle("w").truth(Events(columns))(question, None) == {question: exact}
    with pytest.raises(QueryError, match="no published table holds a1 and a2 and a3"):
        reader.count("a1=0..1 and a2=0..1 and a3=0..1")
    with pytest.raises(QueryError, match="takes no matrix"):
        reader.answers([[1]])


def test_measurements_saturate_and_never_wrap():
    sketch = Setup.of(bins(3, 3), {"marginals": 2}, delta=1e-6, strategy="residual").sketch()
    sketch.absorb({"tables": np.array([2**50, *[0] * 8])})
    unit = sketch.statistics()["measurements"] // 2**50
    sketch.absorb({"tables": np.array([2**61, *[0] * 8])})
    assert sketch.statistics()["measurements"].tolist() == (np.sign(unit) * COUNTER_LIMIT).tolist()


@pytest.mark.parametrize(
    ("attributes", "queries", "settings", "message"),
    [
        (wide(50, 10), {"marginals": 3}, {}, "`marginals: 2` or the first 34 attributes would fit"),
        (wide(200, 2), {"marginals": 100}, {}, "`marginals: 2`"),
        (
            bins(2000, 2000, 2000),
            {"marginals": [*map(list, ["ab", "bc", "ac"])]},
            {},
            "first 2 would",
        ),
        (wide(13, 2), "cells", {}, "a histogram has at most 12"),
        (wide(7, 10), "marginals", {"strategy": "tree"}, "past the limit of 1,048,576"),
        (bins(2), {"matrix": [[1, 1]]}, {"strategy": "residual"}, "write them as `filters`"),
    ],
)
def test_too_much_is_refused_with_what_would_fit(attributes, queries, settings, message):
    with pytest.raises(JobError, match=re.escape(message)):
        load_job(job(attributes, queries, **settings))


def test_plan_recommends_it_where_it_is_better():
    def note(**settings):
        settings = job(bins(8, 5, 10, 4), {"marginals": 2}, **settings)
        return Plan.of(load_job(settings)).sketches["w"].note

    error = re.search(r"`strategy: residual` would lower that to ([\d.]+)$", note(delta=1e-6))[1]
    assert note(delta=1e-6, strategy="residual").endswith(f"error of {error} on any data")


def test_the_report_draws_wide_tables():
    sketch = {"type": "workload", "attributes": wide(20, 3), "queries": "marginals"}
    events = {"w": dict.fromkeys(wide(20, 3), np.arange(3.0))}
    assert "Events by a11" in Page(render(summaries_of(events, {"w": sketch}))).text


def test_the_golden_tables_still_answer():
    """It holds 1,000 events at each (a, a mod 2, 0), for a from 0 to 39."""
    summary = hs.read(Path(__file__).parents[1] / "golden" / "workload-v2.hush").latest()
    found = [summary["w"].count(where).value for where in ("a=4..9 and b=1..2", "c=0..1", "odd")]
    assert found == pytest.approx([2000, 40_000, 0], abs=100)
