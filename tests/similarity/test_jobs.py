"""From job files to answers."""

import json
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.config.loading import load_job
from hushsketch.ingest.batch import Records
from hushsketch.ingest.parser import Parser
from hushsketch.jobs.run import run_job
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import JobError
from tests.similarity.support import clusters, design_of, exact_sums, job_of, settings_of, sums_of

VECTOR = {"vector": "x", "dimension": 2}
LABEL = {"field": "class", "values": [0, 1, 2]}


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        ("l1", {}, "either `fields`"),
        ("l1", {**VECTOR, "fields": ["a"]}, "either `fields`"),
        ("l1", {"vector": "x"}, "needs `dimension`"),
        ("l1", {"fields": ["a"], "dimension": 2}, "drop `dimension`"),
        ("l1", {**VECTOR, "bounds": None}, "`bounds` is missing"),
        ("l1", {**VECTOR, "bounds": [[0, 1]] * 3}, "3 pairs for 2"),
        ("l1", {**VECTOR, "bounds": [1, 1]}, "low below high"),
        ("l1", {**VECTOR, "bounds": [0, float("inf")]}, "finite"),
        ("l1", {**VECTOR, "bounds": [float("nan"), 1]}, "finite"),
        ("l1", {**VECTOR, "bounds": [0, 1, 2]}, "one such pair"),
        ("l1", {**VECTOR, "bounds": ["a", "b"]}, "one such pair"),
        ("l1", {**VECTOR, "bounds": 5}, "one such pair"),
        ("l1", {**VECTOR, "projections": 32}, "only `metric: l2`"),
        ("l1", {**VECTOR, "label": {"field": "c", "values": [1, "1"]}}, "twice"),
        ("l1", {"vector": "x", "dimension": 9000, "cells": 1024, "label": LABEL}, "lower `cells`"),
        ("l2-squared", {**VECTOR, "cells": 16}, "no `cells`"),
        ("cosine", VECTOR, "choose l1"),
        ("lp:0.5", VECTOR, "from 1 to 8"),
        ("lp:nan", VECTOR, "from 1 to 8"),
        ("gaussian", {**VECTOR, "bandwidth": 0}, "bandwidth"),
        ("gaussian", {**VECTOR, "features": 100}, "multiple of 32"),
        ("gaussian", {**VECTOR, "second_moments": True}, "inner-product"),
        ("laplacian", {**VECTOR, "projection": 16}, "doesn't preserve"),
        ("inner-product", {**VECTOR, "features": 32}, "no `features`"),
    ],
)
def test_a_bad_setting_names_its_cure(function, settings, message):
    with pytest.raises(JobError, match=message):
        Design.of(job_of(settings_of(function, **settings)))


def test_many_dimensions_are_projected_unless_that_is_turned_off():
    def blocks(dimension, **settings):
        return design_of("gaussian", dimension, **settings).blueprints["s"].params["blocks"]

    assert [blocks(256), blocks(300), blocks(4096), blocks(300, projection=300)] == [1, 8, 64, 1]


@pytest.mark.parametrize("function", ["l1", "gaussian"])
def test_bad_vectors_and_unlisted_labels_are_skipped_and_counted(function):
    vectors = ["[1]", "[1,2,3]", "[1,null]", "[1,NaN]", "[1,1e999]", '"x"', "[1e308,0]", "[1,2]"]
    lines = [f'{{"x":{x},"class":1}}' for x in vectors] + ['{"x":[1,2],"class":9}', '{"x":[1,2]}']
    job = job_of(settings_of(function, **VECTOR, label=LABEL))
    parsed, counts = Parser(job).parse_records(Records.of([line.encode() for line in lines]))
    assert parsed.events["s"].array("vector").tolist() == [[1e308, 0], [1, 2]]
    assert sum(count for name, count in counts.items() if name.startswith("skipped")) == 8


@pytest.mark.parametrize("function", ["l1", "cauchy"])
def test_a_run_of_windows_adds_up(function, tmp_path):
    points, labels = clusters(3000, 2)
    rows = enumerate(zip(points.tolist(), labels.tolist(), strict=True))
    lines = [{"ts": f"2025-01-0{1 + n % 3}T12:00:00Z", "x": x, "class": c} for n, (x, c) in rows]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    time = {"field": "ts", "start": "2025-01-01", "end": "2025-01-05", "window": "1d"}
    places = {"source": str(tmp_path / "in.jsonl"), "sink": str(tmp_path / "out")}
    sketch = settings_of(function, **VECTOR, label=LABEL)
    run_job(job_of(sketch, 1e4, time=time, **places), "local")
    reader = hs.read(places["sink"]).between("2025-01-02", "2025-01-05")["s"]
    truth = exact_sums(function, points[np.arange(3000) % 3 > 0], points[:9])
    np.testing.assert_allclose(sums_of(reader, points[:9]).value, truth, rtol=0.02)


@pytest.mark.parametrize("kind", ["distance", "density"])
def test_the_example_is_a_valid_job(kind):
    job = load_job(Path(__file__).parents[2] / "examples" / f"{kind}.yaml")
    assert {blueprint.kind for blueprint in Design.of(job).blueprints.values()} == {kind}
