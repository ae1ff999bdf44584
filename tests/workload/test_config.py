import json
import math
import re
from pathlib import Path

import pytest

import hushsketch as hs
from hushsketch.cli.main import main
from hushsketch.config.loading import load_job
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import JobError
from tests.workload.support import FLIGHTS, bins, job


@pytest.mark.parametrize(
    ("attributes", "queries", "message"),
    [
        (bins(2), {"matrix": [[1, 1], [1]]}, "queries.matrix: the matrix is ragged: row 1 has 1"),
        (bins(2), {"matrix": [[1, math.nan]]}, "queries.matrix: row 0, column 1 is nan"),
        (bins(2), {"matrix": [[1, 1], [-math.inf, 1]]}, "row 1, column 0 is -inf"),
        (bins(2), {"matrix": [[1, None]]}, "row 0, column 1 is None"),
        (bins(2), {"matrix": [[1, 1e308]]}, "of size at most 1e15"),
        (bins(2), {"matrix": [[1, "x"]]}, "queries.matrix: every weight must be a finite"),
        (bins(2), {"matrix": [[1, [1]]]}, "queries.matrix: every weight must be a finite"),
        (bins(2), {"matrix": [1, 1]}, "queries.matrix: must be a list of rows"),
        (bins(2), {"matrix": []}, "queries.matrix: must be a list of rows"),
        (bins(2), {"matrix": [[0, 0]]}, "every weight is zero"),
        (bins(2), {"matrix": [[1, 1], [0, 1e-200]]}, "every weight in row 1 is under 1e-15"),
        (bins(3), {"matrix": [[1, 1]]}, "rows have 2 weights, but the attributes make 3 cells"),
        (bins(2), "range", "queries: must be one of ranges, prefixes"),
        (bins(2), {}, "no query is asked"),
        (bins(2), {"ranges": "a"}, "queries.ranges: must be true, or a list"),
        (bins(2), {"marginals": ["a"]}, "queries.marginals: must be a number"),
        (bins(2), {"marginals": 2}, "queries.marginals: a table has 1 to 1 attributes"),
        (FLIGHTS, {"prefixes": ["dely"]}, "queries.prefixes: no attribute is named 'dely'"),
        (FLIGHTS, {"marginals": [["dest"]]}, "queries.marginals: no attribute is named 'dest'"),
        (FLIGHTS, {"ranges": ["origin"]}, "categories have no order"),
        (FLIGHTS, {"filters": {"f": {"dest": 1}}}, "filters.f: no attribute is named 'dest'"),
        (FLIGHTS, {"filters": {"f": "origin=SFO"}}, "filters.f: origin has no value 'SFO'"),
        (FLIGHTS, {"filters": {"f": {"delay": [10, 60]}}}, "10 is not an edge"),
        (FLIGHTS, {"filters": {"f": {"origin": []}}}, "no cell passes this filter"),
        (FLIGHTS, {"filters": {"answers": "total"}}, "choose another"),
        (bins(2000, 2000), "cells", "a 2,000 x b 2,000 make 4,000,000 cells, past the limit"),
        (bins(10**9), "ranges", "attributes.a.bins"),
        (bins(4097), "ranges", "a has 4,097 bins, past the limit of 4,096"),
        (bins(200, 200), "ranges", "404,010,000 queries pass the limit"),
        (bins(1024, 1024), {"filters": dict.fromkeys("abcdefghijklmnopq", "total")}, "limit of"),
        ({"a": {"range": [5, 5], "bins": 2}}, "cells", "attributes.a: `range` must rise"),
        ({"a": {"range": [0, math.inf], "bins": 2}}, "cells", "attributes.a.range"),
        ({"a": {"range": [1e18, 1e18 + 256], "bins": 64}}, "cells", "too narrow"),
        ({"a": {"edges": [0, 2, 1]}}, "cells", "`edges` must rise"),
        ({"a": {"range": [0, 1]}}, "cells", "give `range` and `bins`"),
        ({"a": {"values": [1, "1"]}}, "cells", "the category '1' appears twice"),
        ({"a": {"values": ["x"], "other": "x"}}, "cells", "the category 'x' appears twice"),
        ({"a": {"values": ["x", ""]}}, "cells", "empty text is a missing value"),
    ],
)
def test_a_bad_workload_is_refused_on_loading(attributes, queries, message):
    with pytest.raises(JobError, match=re.escape(message)):
        load_job(job(attributes, queries))


@pytest.mark.parametrize(
    ("other", "expected"), [({}, [2, 1, 1, 2]), ({"other": "rest"}, [2, 1, 1, 2, 2])]
)
def test_unlisted_categories_are_skipped_unless_they_have_a_name(tmp_path, other, expected):
    (tmp_path / "in.csv").write_text("kind,size\nx,-7\nx,1\n1,99\nunlisted,0\nx,\n,1\nx,nan\n")
    attributes = {"kind": {"values": ["x", 1], **other}, "size": {"range": [0, 2], "bins": 2}}
    settings = job(attributes, "marginals", epsilon=1e4)
    settings |= {"source": str(tmp_path / "in.csv"), "sink": str(tmp_path / "out")}
    (tmp_path / "job.yaml").write_text(json.dumps(settings))

    assert not main(["run", str(tmp_path / "job.yaml"), "--engine", "local"])
    answers = hs.read(tmp_path / "out").latest()["w"].answers()
    assert answers.value == pytest.approx(expected)


def test_the_example_job_loads():
    design = Design.of(load_job(Path(__file__).parents[2] / "examples/workload.yaml"))
    assert {blueprint.kind for blueprint in design.blueprints.values()} == {"workload"}
