"""Exact answers against values worked out by hand, and against readers with next to no noise."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hushsketch import load_job
from hushsketch.core.events import Events, Keys
from hushsketch.privacy.mechanisms.release import release
from hushsketch.support.errors import QueryError
from hushsketch.tools.evaluate.answers import exact_answers
from tests.evaluation.support import DAYS, design_with, job_with, orders, write_records

POINTS = np.array([[0.0, 0.0], [3.0, 4.0], [1.0, 9.0]])
WEIGHTED = {"type": "frequency", "key": "k", "weight": "w", "max_weight": 5}
TABLE = {
    "type": "workload",
    "attributes": {"x": {"range": [0, 3], "bins": 3}, "c": {"values": ["a", "b"]}},
    "queries": {
        "matrix": [[1, 2, 3, 4, 5, 6]],
        "ranges": True,
        "filters": {"high": {"x": [2, None]}, "not a": "c!=a"},
    },
    "strategy": "per-cell",
}
ROWS = {"x": np.array([-1, 0, 1, 2.5, 3, 7]), "c": np.array([0, 1, 1, 0, 0, 1])}


def asker(sketch, columns, clamp=True):
    design = design_with({"s": sketch})
    oracle = design.oracle("s")
    truth = oracle.truth(Events(columns), clamp)
    return lambda question: truth(question, None)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("l1", 10),
        ("l2", math.sqrt(42)),
        ("linf", 5),
        ("lp:3", 190 ** (1 / 3)),
        ("lp:5000", 5),
        ("norm:top:2", 9),
        ("top:99", 10),
        ("k-support:1", 10),
        ("k-support:2", math.sqrt(50)),
        ("k-support:3", math.sqrt(42)),
        ("distinct", 4),
        ("total", 2),
        ("entropy", -sum(p * math.log(p) for p in (0.5, 0.4, 0.1))),
        ("count:b", -4),
        ("count:7.0", 1),
        ("count:unseen", 0),
    ],
)
def test_frequency_answers(question, expected):
    keys, weights = ["a", "b", "7", "gone", "gone"], np.array([50.0, -4, 1, 2, -2])
    ask = asker(WEIGHTED, {"key": Keys.of(keys), "weight": weights})
    assert ask(question) == {question: pytest.approx(expected)}


def test_top_keys_go_by_magnitude_and_clamping_can_be_lifted():
    columns = {"key": Keys.of("abc"), "weight": np.array([1.0, -40, 3])}
    assert asker(WEIGHTED, columns)("top-keys:2") == {"b": -5, "c": 3}
    assert asker(WEIGHTED, columns, clamp=False)("top-keys:1") == {"b": -40}


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("l1", 13), ("l2", 5 + math.sqrt(26)), ("l2-squared", 51), ("lp:3", 217)],
)
def test_distance_sums_are_to_the_clamped_points(metric, expected):
    sketch = {"type": "distance", "metric": metric, "fields": ["x", "y"], "bounds": [0, 5]}
    assert asker(sketch, {"vector": POINTS})("distance:0,0") == {
        "distance:0,0": pytest.approx(expected)
    }


@pytest.mark.parametrize(
    ("kernel", "metric", "shape"),
    [
        ("gaussian", "sqeuclidean", lambda d: np.exp(-d / 4)),
        ("exponential", "euclidean", lambda d: np.exp(-d / 2)),
        ("laplacian", "cityblock", lambda d: np.exp(-d / 2)),
        ("inverse-l2", "euclidean", lambda d: 2 / (2 + d)),
        ("inverse-l1", "cityblock", lambda d: 2 / (2 + d)),
        ("cauchy", "sqeuclidean", lambda d: 4 / (4 + d)),
    ],
)
def test_kernels(kernel, metric, shape):
    sketch = {"type": "density", "kernel": kernel, "fields": ["x", "y"], "bandwidth": 2}
    ask, terms = asker(sketch, {"vector": POINTS}), shape(cdist(POINTS, [[1, 2]], metric))
    assert ask("kernel-sum:1,2") == {"kernel-sum:1,2": pytest.approx(terms.sum())}
    assert ask("density:1,2") == {"density:1,2": pytest.approx(terms.mean())}


def test_classes_and_inner_products():
    label = {"field": "c", "values": [7, "b", "empty"]}
    sketch = {"type": "density", "kernel": "inner-product", "fields": ["x", "y"], "label": label}
    ask = asker(sketch, {"vector": np.array([[0.5, 0], [3, 4]]), "label": np.array([0, 1])})
    assert ask("kernel-sum:10,0") == {"kernel-sum:10,0": pytest.approx(1.1)}
    assert ask("kernel-sum:0,1@b") == {"kernel-sum:0,1@b": pytest.approx(0.8)}
    assert ask("count@7") == {"count@7": 1}
    assert ask("classify:1,-1") == {"classify:1,-1": "7"}
    for question in ("count@c", "density:1", "density:x,y", "distance:1,2"):
        with pytest.raises(QueryError, match=r"no class is named|can't answer|not a point"):
            ask(question)


@pytest.mark.parametrize(
    ("question", "clamped", "recorded"),
    [
        ("total", 6, 6),
        ("x=0..3", 6, 3),
        ("x=0..1", 2, 1),
        ("x=..1", 2, 2),
        ("high", 3, 3),
        ("not a", 3, 3),
        ("x=2..3 and c=a", 2, 1),
        ("row 0", 23, 11),
    ],
)
def test_a_value_out_of_range_passes_only_open_filters_unless_clamped(question, clamped, recorded):
    assert asker(TABLE, ROWS)(question) == {question: clamped}
    assert asker(TABLE, ROWS, clamp=False)(question) == {question: recorded}


@pytest.mark.parametrize(
    ("sketch", "columns", "questions"),
    [
        (TABLE, ROWS, ["answers"]),
        (
            {"type": "frequency", "key": "k", "top_keys": True, "name_bytes": 8},
            {"key": Keys.of(["a long key, one"] * 9 + ["a long key, two"] * 5 + ["b"] * 4)},
            ["top-keys:3", "l2", "distinct"],
        ),
        (
            {"type": "distance", "fields": ["x", "y"], "bounds": [[0, 2], [0, 5]]},
            {"vector": POINTS},
            ["count", "distance:9,1"],
        ),
    ],
)
def test_labels_and_values_match_the_readers(noiseless, sketch, columns, questions):
    design, events = design_with({"s": sketch}, epsilon=1e6), Events(columns)
    sketches = design.empty_sketches()
    sketches["s"].update(events)
    reader = release(sketches, design.allowances, design.job.guarantee, "shop")["s"]
    truth = design.oracle("s").truth(events)
    for question in questions:
        private = {answer.label: answer.result.value for answer in reader.ask(question)}
        assert private
        assert truth(question, list(private)) == pytest.approx(private, abs=0.01)


def test_every_window_and_rollup_is_answered_as_it_was_recorded(tmp_path):
    records = orders()
    unit = {"field": "user", "max_events": 1, "per": "1d"}
    job = load_job(job_with(time=DAYS | {"rollups": ["2d"]}, unit=unit))
    path, questions = write_records(tmp_path / "orders.jsonl", records), {"items": ["total"]}
    recorded = exact_answers(job, path, questions, clamp=False)
    assert [each["items"]["total"] for each in recorded.values()] == [400, 400, 400, 0, 800, 400]
    assert exact_answers(job, path, questions) == recorded  # which a cap doesn't change
