import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hushsketch.core.registry import open_reader
from hushsketch.core.released import add_released
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.core.summary import encode
from hushsketch.summary.codec import decode
from hushsketch.support.errors import FormatError, QueryError
from tests.workload.support import FLIGHTS, FOUR_RANGES, Setup, bins

GOLDEN = Path(__file__).parents[1] / "golden/workload-v1.hush"
COUNTS = np.arange(24).reshape(3, 8) * 100
DASHBOARD = {"marginals": 1, "filters": {"late": {"origin": "JFK", "delay": [15, 60]}}}


@pytest.fixture(scope="module")
def flights():
    return Setup.of(FLIGHTS, DASHBOARD, strategy="per-cell").noiseless(COUNTS)


def test_answers_are_labelled_and_convert_to_pandas(flights):
    frame = flights.answers().to_pandas()
    assert list(frame.columns) == ["value", "low", "high"]
    assert list(frame.index[:4]) == ["origin=JFK", "origin=LGA", "origin=EWR", "delay=0..15"]
    assert frame.loc["late", "value"] == COUNTS[0, 1:4].sum()
    assert flights.labels[-1] == "late"


def test_every_label_is_a_question_with_the_same_answer():
    odd = ["a b", 'say "hi"', "x,y", "and", "k=v", "1..2", "née", "\x1b[0m", "back\\slash!"]
    attributes = {"the kind": {"values": odd}, "and": {"range": [-1, 1e-3], "bins": 3}}
    queries = {"matrix": [[0.5] * 27], "ranges": True, "marginals": [[]], "filters": {"f": {}}}
    reader = Setup.of(attributes, queries, strategy="tree").reader(np.arange(27))
    for answer in reader.ask("answers"):
        (again,) = reader.ask(answer.label)
        assert again.result.value == pytest.approx(answer.result.value, abs=1e-6)
        assert again.result.high == pytest.approx(answer.result.high, abs=1e-6)
    assert all(len(reader.ask(question)) == 1 for question in reader.usual_questions())


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("total", COUNTS),
        ("origin=JFK,EWR", COUNTS[[0, 2]]),
        (' origin != "JFK" AND delay = 90.. ', COUNTS[1:, 6:]),
        ("delay=..15,105..", COUNTS[:, [0, 7]]),
        ("delay=15..90 and delay!=30..75", COUNTS[:, [1, 5]]),
        ("origin=JFK and origin=LGA", COUNTS[:0]),
        ({"origin": ["LGA"], "delay": (None, 30)}, COUNTS[1, :2]),
        ({"delay": "30..45"}, COUNTS[:, 2]),
    ],
)
def test_new_filters(flights, where, kept):
    assert flights.count(where).value == pytest.approx(kept.sum())


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("lat", "no query is named 'lat'; choose from late"),
        ("", "no query is named"),
        ("dest=JFK", "no attribute is named 'dest'; choose from origin, delay"),
        ("origin=SFO", "origin has no value 'SFO'"),
        ("delay=10..60", "10 is not an edge of the bins of delay; the nearest are 0 and 15"),
        ("delay=60..15", "holds no bin"),
        ("delay=15", "takes a range"),
        ("delay=nan..inf", "not a finite number"),
        ("origin=JFK and", "is not a filter"),
        ("origin=JFK or delay=0..15", "is not a filter"),
        ('origin="\\q"', "badly quoted"),
        ({"origin": None}, "has no value None"),
        (np.ones(24), "text or a mapping"),
    ],
)
def test_bad_questions_are_refused(flights, where, message):
    with pytest.raises(QueryError, match=message):
        flights.count(where)


@pytest.mark.parametrize("matrix", [[[1, 2], [3]], [[1, 2]], [[np.nan] * 24], [], "late"])
def test_bad_matrices_are_refused(flights, matrix):
    with pytest.raises(QueryError, match=r"weight|numbers"):
        flights.answers(matrix)


def test_a_new_query_is_answered_only_if_the_strategy_spans_it():
    reader = Setup.of(bins(100), FOUR_RANGES, strategy="orthogonal").noiseless(np.arange(100))
    assert reader.count("a=20..40").value == pytest.approx(sum(range(20, 40)))
    assert reader.answers([0.5] * 100).value == pytest.approx([2475])
    with pytest.raises(QueryError, match=r"doesn't span 'a=20..41'"):
        reader.count("a=20..41")
    with pytest.raises(QueryError, match="doesn't span 'row 1'"):
        reader.answers([[1] * 100, [1e-9] * 99 + [1.001e-9]])


@pytest.mark.parametrize(
    ("queries", "strategy"), [("marginals", "per-query"), ({"ranges": ["delay"]}, "tree")]
)
def test_a_cell_is_refused_where_only_its_margins_were_measured(queries, strategy):
    reader = Setup.of(FLIGHTS, queries, strategy=strategy).noiseless(COUNTS)
    assert reader.count("delay=15..45").value == pytest.approx(COUNTS[:, 1:3].sum())
    with pytest.raises(QueryError, match="doesn't span"):
        reader.count("origin=JFK and delay=0..15")


def test_noisy_answers_agree_with_each_other():
    reader = Setup.of(FLIGHTS, "marginals", strategy="per-query").reader(COUNTS)
    by_origin, by_delay = np.split(reader.answers().value, [3])
    assert by_origin.sum() == pytest.approx(by_delay.sum())
    assert by_origin.sum() == pytest.approx(reader.count().value)


def test_confidence_sets_the_width(flights):
    assert flights.count(confidence=0.5).high < flights.count().high
    assert flights.ask("late", 0.999)[0].result.high > flights.count("late").high
    with pytest.raises(QueryError, match="confidence"):
        flights.answers(confidence=95)


def test_windows_of_separate_runs_add_up():
    windows = [Setup.of(bins(40), "ranges").summary(np.arange(40) * k) for k in (1, 2)]
    both = open_reader(add_released([window.sketches["w"] for window in windows]))
    np.testing.assert_allclose(
        both.answers().value, sum(window["w"].answers().value for window in windows), atol=1e-6
    )
    assert both.expected_error == pytest.approx(windows[0]["w"].expected_error * 2**0.5)


def test_summaries_of_different_strategies_are_not_added():
    parts = [Setup.of(bins(8), "ranges", strategy=s).summary() for s in ("tree", "per-cell")]
    with pytest.raises(QueryError, match="can't be combined"):
        add_released([part.sketches["w"] for part in parts])


def test_a_saturated_summary_is_refused():
    reader = Setup.of(bins(8), "ranges", strategy="tree").reader([COUNTER_LIMIT // 4] * 8)
    with pytest.raises(QueryError, match="more events than its strategy can count"):
        reader.answers()


def test_all_ranges_over_4096_cells_are_never_written_out():
    tracemalloc.start()
    reader = Setup.of(bins(4096), "ranges").noiseless(np.ones(4096))
    answers = reader.answers()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8 * answers.value.nbytes  # the matrix would take 4,096 times as much
    assert len(answers.labels) == 4096 * 4097 // 2
    for index in (0, 4095, 4096, 5_000_000, -1):
        alone = reader.count(answers.labels[index])
        assert (alone.value, alone.high) == pytest.approx(
            (answers.value[index], answers.high[index])
        )
    with pytest.raises(QueryError, match="too many to list"):
        reader.ask("answers")


@pytest.mark.parametrize(
    "damage",
    [
        {"attributes": [{"name": "a", "range": [0, 8], "bins": 9}]},
        {"attributes": [{"name": "a", "range": [0, 8], "bins": 10**12}]},
        {"queries": [{"form": "boxes", "spans": ["spirals"]}]},
        {"strategy": {"name": "tree", "form": "spiral"}},
    ],
)
def test_a_misshapen_summary_is_refused(damage):
    summary = Setup.of(bins(8), "ranges", strategy="tree").summary()
    released = summary.sketches["w"]
    blueprint = replace(released.blueprint, params={**released.blueprint.params, **damage})
    data = encode(replace(summary, sketches={"w": replace(released, blueprint=blueprint)}))
    with pytest.raises(FormatError):
        decode(data)["w"]


@pytest.mark.parametrize(
    ("name", "question", "kept"),
    [
        ("grouped", "late", COUNTS[0, 1:4]),
        ("rows", "row 0", COUNTS * 0.5),
        ("marginals", "origin=LGA", COUNTS[1]),
        ("tree", "origin=EWR and delay=30..105", COUNTS[2, 2:7]),
        ("stacked", "delay=0..45", COUNTS[:, :3]),
    ],
)
def test_the_golden_summary_reads_right(name, question, kept):
    """It holds COUNTS, with one sketch for each form of strategy."""
    reader = decode(GOLDEN.read_bytes())[name]
    usual, sure = reader.count(question), reader.count(question, confidence=0.999)
    assert sure.low < kept.sum() < sure.high
    assert usual.high - usual.low < 20


def test_reading_imports_nothing_slow():
    script = (
        "import sys; from hushsketch.summary.codec import decode;"
        "summary = decode(open(sys.argv[1], 'rb').read());"
        "[summary[name].ask('answers') for name in summary];"
        "print(*{'numba', 'pandas', 'pydantic', 'pyflink', 'scipy'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, GOLDEN]).strip()
