"""Tables whose keys aren't public."""

import json
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.core.events import Keys
from hushsketch.core.released import Noisy
from hushsketch.privacy.bounding import table as tables
from hushsketch.privacy.bounding.table import KEYS
from hushsketch.privacy.mechanisms import found_rows, selection
from hushsketch.tools.audit.accountant import chance_above
from tests.jobs.support import START, hourly, in_process, job_file, write_lines
from tests.limits.support import parsed, spans
from tests.pipeline.support import design_of
from tests.table.support import UNIT, filled, releases

pytestmark = pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
BUYERS = {"buyers": {"count": "units", "limit": 3}}


@pytest.mark.parametrize(
    "measures",
    [
        BUYERS,
        {"n": {"count": "events", "limit": "auto"}},
        {"n": {"sum": "x", "limit": 9}},
        {"n": {"count": "events"}},
    ],
)
@pytest.mark.parametrize("epsilon", [1, 1e6])
def test_a_key_that_one_unit_holds_is_never_named(measures, epsilon):
    shared = pd.DataFrame({"user": range(2000), "k": "shared"})
    alone = pd.DataFrame({"user": np.arange(20_000) % 500 + 5000}).assign(
        k=lambda t: t.user.astype(str)
    )
    frame, unit = pd.concat([shared, alone]).assign(x=1e3), {**UNIT, "max_events": 4}
    assert filled({"by": "k", "measures": measures}, frame, unit, epsilon).release()["t"].keys == [
        "shared"
    ]


def test_intervals_hold_for_keys_that_only_just_cleared_the_threshold():
    sizes = np.repeat(np.arange(10, 30), 100)
    frame = pd.DataFrame({"k": np.arange(len(sizes)).repeat(sizes)})
    table = {"by": "k", "measures": {"n": {"count": "events"}}}
    answers = [reader.measure("n") for reader in releases(filled(table, frame), 5)]
    truth = np.concatenate([sizes[list(map(int, each.labels))] for each in answers])
    value, low, high = (
        np.concatenate([getattr(a, end) for a in answers]) for end in ("value", "low", "high")
    )
    assert len(truth) > 1000 and np.mean(value - truth) > 3  # so plain intervals would miss
    assert np.mean((low <= truth) & (truth <= high)) > 0.92


def test_a_unit_moves_no_row_or_count_of_keys_past_the_sensitivity():
    measures = BUYERS | {
        "total": {"sum": "x", "limit": 20},
        "usual": {"mean": "x", "bounds": [0, 9], "limit": 4},
        "spread": {"quantiles": "x", "bounds": [0, 9], "bins": 16, "limit": 4},
    }
    sketches = {"t": {"type": "table", "by": "k", "measures": measures}}
    design, rng = design_of(hourly(3, rollups=["3h"]), UNIT, sketches), np.random.default_rng(0)
    for count, keys in [(40, 1), (300, 20), (9000, 5000)]:
        batch = parsed(
            design,
            [1] * count,
            rng.integers(0, keys, count),
            rng.normal(3, 5, count),
            rng.uniform(0, 3, count),
        )
        named, bounds = Keys.of(map(str, range(keys))), design.empty_sketch("t").sensitivity()
        closed = spans(design, batch)
        for tier in ([each["t"] for at, each in closed.items() if at[0] == n] for n in (0, 1)):
            key_counts = np.array([table.key_count()[0] for table in tier])
            assert 0 < key_counts @ key_counts <= bounds[KEYS].l2_squared
            found = [table.candidates()[1] for table in tier]
            assert 0 < max(map(len, found)) <= tier[0].naming().keys
            assert sum(each @ each for each in found) <= bounds["buyers/rows"].l2_squared
            statistics = [table.with_rows(named).statistics() for table in tier]
            for label in statistics[0]:
                moves = np.concatenate([each[label].ravel() for each in statistics]).astype(float)
                assert moves @ moves <= bounds[label].l2_squared, label


@pytest.mark.parametrize(("keys", "full"), [(50, False), (99, True), (100, True), (400, True)])
def test_a_full_table_names_nothing_and_says_so(keys, full, monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 100)
    frame = pd.DataFrame({"k": np.arange(keys).repeat(5)})
    summarizer = filled({"by": "k", "measures": {"n": {"count": "events"}}}, frame, epsilon=1e6)
    (table,) = releases(summarizer, 1)
    assert len(table.keys) == (0 if full else keys)
    if full:
        with pytest.warns(hs.GapWarning, match="too many keys"):
            assert not len(table.measure("n").value)


def test_a_table_that_forgot_its_keys_is_taken_for_full_within_delta():
    design = design_of(
        None, UNIT, {"t": {"type": "table", "by": "k", "measures": BUYERS}}, epsilon=1
    )
    table, allowance = design.empty_sketch("t"), design.allowances["t"]
    noise = allowance.noises(table.sensitivity())[KEYS]

    def is_full(count):
        return found_rows.is_full(table, allowance, Noisy(np.array([count]), (noise,)))

    shortfall = tables.MOST_ROWS - bisect_left(range(tables.MOST_ROWS), True, key=is_full)
    risk = table.naming().keys * chance_above(noise, shortfall - 1)
    spare = allowance.selection_delta - selection.naming_mechanism(table, allowance)[1].delta
    assert spare / 100 < risk <= spare


def test_five_million_keys_are_far_from_full():
    for epsilon in (0.1, 1, 10):
        design = design_of(
            None, UNIT, {"t": {"type": "table", "by": "k", "measures": BUYERS}}, epsilon=epsilon
        )
        noise = design.allowances["t"].noises(design.empty_sketch("t").sensitivity())[KEYS]
        assert tables.MOST_ROWS - 20 * noise.scale > 5_000_000


@pytest.fixture(scope="module")
def sink(tmp_path_factory):
    """`=b` is common in the first hour alone."""
    folder, start = tmp_path_factory.mktemp("table"), int(START.timestamp())
    sizes = {(0, "<a>"): 400, (1, "<a>"): 600, (0, "=b"): 300, (1, "=b"): 1}
    records = [
        {"ts": start + 3600 * hour, "k": key, "user": f"{key}{user}", "price": 2, "n": 3}
        for (hour, key), size in sizes.items()
        for user in range(size)
    ]
    measures = BUYERS | {"revenue": {"sum": "revenue", "limit": 9, "title": "Takings & more"}}
    sketches = {"t": {"type": "table", "by": "k", "measures": measures, "title": "Sales"}}
    settings = {"time": hourly(2), "derive": {"revenue": "price * n"}, "sketches": sketches}
    privacy = {"epsilon": 1e6, "delta": 1e-6, "unit": UNIT}
    source = write_lines(folder / "in.jsonl", records)
    job = job_file(folder / "job.yaml", source, folder / "out", privacy=privacy, **settings)
    in_process("run", job, "--engine", "local")
    return folder / "out"


def test_windows_add_and_say_where_a_key_was_missing(sink):
    table = hs.read(sink).between()["t"]
    with pytest.warns(hs.GapWarning, match="1 of 2 keys weren't named in all 2 windows"):
        found = table.to_pandas().round()
        summed = table.measure("buyers").bounded
    assert found[["revenue", "windows"]].T.to_dict("list") == {"<a>": [6000, 2], "=b": [1800, 1]}
    assert summed.value.round().tolist() == [1000, 300]
    assert found.buyers_low.tolist() == [600, 300] and found.buyers_high["<a>"] == 1000
    assert 301 <= found.buyers_high["=b"] < 310 and 1806 <= found.revenue_high["=b"] < 1900


def test_query_prints_a_table_and_inert_csv(sink):
    lines = in_process("query", sink, "t", "--latest").stdout.splitlines()
    assert lines[3].split() == ["start", "end", "k", "buyers", "revenue"]
    assert lines[4].split()[2:4] == ["<a>", "600"]
    result = in_process("query", sink, "t", "revenue", "--csv", "--from", "2024-03-01")
    header, _, last, others = (line.split(",") for line in result.stdout.splitlines())
    assert header[:6] == ["start", "end", "k", "revenue", "revenue_low", "revenue_high"]
    assert others[2] == "(others)" and float(others[4]) <= 0 and float(others[5]) < 60
    assert last[2] == "'=b" and round(float(last[3])) == 1800
    assert "weren't named in all" in result.stderr
    row = json.loads(in_process("query", sink, "t", "buyers[<a>]", "--latest", "--json").stdout)
    assert (row["key"], row["measure"], round(row["value"])) == (["<a>"], "buyers", 600)


def test_a_report_uses_titles_and_keeps_keys_as_text(sink, tmp_path):
    in_process("report", sink, "-o", page := tmp_path / "report.html")
    text = page.read_text()
    assert "Takings &amp; more: &lt;a&gt;" in text and "<bdi>Sales</bdi>" in text
    assert "not named" in text and "<a>" not in text
    in_process("report", sink, "-o", page, "--show", "t", "buyers")
    assert "buyers[=b]" in page.read_text() and "revenue" not in page.read_text()
    assert (
        "no measure" in in_process("report", sink, "-o", page, "--show", "t", "x", status=2).stderr
    )


@pytest.mark.usefixtures("few_trials")
def test_plan_and_evaluate_take_a_table(sink):
    job = sink.parent / "job.yaml"
    assert "revenue/rows" in in_process("plan", job).stdout
    lines = in_process("evaluate", job, "--epsilon", 1e6, "--json").stdout.splitlines()
    rows = list(map(json.loads, lines))
    answer = next(row for row in rows if row.get("label") == "revenue[=b]")
    assert answer["recorded"] == answer["exact"] == 1800 and abs(answer["error"]) < 1
    assert {row["sketch"] for row in rows if row.get("recommended")} == {"t.buyers", "t.revenue"}


def test_a_stored_table_still_opens():
    """It is the first window of `sink`."""
    summary = hs.read(Path(__file__).parents[1] / "golden" / "table-v1.hush").latest()
    assert summary.titles["t"] == {"": "Sales", "revenue": "Takings & more"}
    assert summary["t"].to_pandas().revenue.round().to_dict() == {"<a>": 2400, "=b": 1800}


def test_the_count_of_keys_is_sized_for_a_long_period_or_the_job_is_refused():
    def noise(epsilon):
        table = {"type": "table", "by": "k", "measures": {"n": {"count": "events"}}}
        time, unit = {"field": "ts", "window": "1h"}, UNIT | {"per": "7d"}
        design = design_of(time, unit, {"t": table}, epsilon=epsilon, delta=1e-6)
        return design.allowances["t"].noises(design.empty_sketch("t").sensitivity())[KEYS].scale

    assert noise(1) <= 100_000
    with pytest.raises(hs.HushsketchError, match="too thin to find keys"):
        noise(0.002)
