"""What `query`, `report` and exports say of bounding, and open intervals in each."""

import csv
import io
import json
import re

import pytest

from hushsketch.cli.main import main
from hushsketch.summary.answer_table import answer_table
from tests.report.support import Page
from tests.seeding import seeded
from tests.similarity.people import as_of_old, people, releases

TABLE = people(5000)
POINTS = {"type": "distance", "fields": ["x"], "bounds": [0, 1], "cells": 16}
SKETCHES = {
    "points": POINTS,
    "cells": {
        "type": "workload",
        "attributes": {"x": {"range": [0, 1], "bins": 32}},
        "queries": "cells",
    },
    "grid": {"type": "density", "method": "grid", "fields": ["x", "y"], "bounds": [0, 1]},
}


@seeded("bounded")
def summary_of(sketch, is_old):
    (summary,) = releases(TABLE, sketch, {"max_events": 2}, 1)
    return as_of_old(summary) if is_old else summary


@pytest.fixture
def run(tmp_path, capsys):
    def run(command, is_old, *words, sketch=POINTS):
        summary_of(sketch, is_old).save(path := tmp_path / "one.hush")
        assert main([command, str(path), *map(str, words)]) == 0
        return capsys.readouterr()

    return run


def test_query_answers_for_all_events_and_gives_the_kept_share_its_interval(run):
    share = TABLE.groupby("user").size().clip(upper=2).sum() / len(TABLE)
    row = json.loads((output := run("query", False, "s", "count", "--json")).out)
    assert row["value"] == pytest.approx(len(TABLE), rel=0.15) and not output.err
    assert row["kept_low"] < row["kept"] == pytest.approx(share, rel=0.15)
    (line,) = csv.DictReader(io.StringIO(run("query", False, "s", "count", "--csv").out))
    assert all(float(line[name]) == row[name] for name in ("value", "kept_low", "kept_high"))
    assert re.search(r"kept \d+% \(\d+% to \d+%\) of s;", run("query", False, "s", "count").out)


def test_query_leaves_an_older_summary_open_and_says_so(run):
    output = run("query", True, "s", "count")
    assert output.out.split()[-1] == "inf" and output.err.count("open on that side") == 1
    row = json.loads(run("query", True, "s", "count", "--json").out)
    assert row["high"] is None and row["kept_low"] == 0 < row["low"]
    (line,) = csv.DictReader(io.StringIO(run("query", True, "s", "count", "--csv").out))
    assert line["high"] == "inf"


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("sketch", SKETCHES)
def test_a_report_draws_open_intervals(run, sketch, is_old, tmp_path):
    run("report", is_old, "-o", path := tmp_path / "page.html", sketch=SKETCHES[sketch])
    page = Page(path.read_text())
    assert not re.search(r"\b(inf|nan)\b", page.source)
    assert ("open on that side" in page.text) == ("at least" in page.text) == is_old
    assert ("of what was recorded" in page.text) != is_old


@pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
@pytest.mark.parametrize("is_old", [False, True])
def test_exported_rows_have_null_for_an_open_end_and_no_bare_share(run, is_old, tmp_path):
    output = run("export", is_old, "s", "count", "--to", path := tmp_path / "out.csv")
    (line,) = csv.DictReader(io.StringIO(path.read_text()))
    (row,) = answer_table(summary_of(POINTS, is_old), "id", "s", "count", 0.95)  # as Flink has it
    assert (line["high"] == "") == (row.high is None) == ("open on" in output.err) == is_old
    assert line["kept"] == "" and row.kept is None
    assert is_old or row.value == pytest.approx(len(TABLE), rel=0.15)
