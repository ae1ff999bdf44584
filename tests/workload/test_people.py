"""With a unit, a workload's answers are of all the recorded events."""

import numpy as np
import pytest

from tests.similarity.people import coverage, error, people, releases, width

ATTRIBUTES = {name: {"range": [0, 1], "bins": 4} for name in "xy"}
CELLS = {"type": "workload", "attributes": ATTRIBUTES, "queries": "cells"}
TABLES = {**CELLS, "queries": {"marginals": 2}, "strategy": "residual"}
BOUNDS = ["auto", 3, {"max_events": 3}]


def cells_of(table):
    return np.histogram2d(table.x, table.y, 4, [[0, 1], [0, 1]])[0].ravel()


@pytest.mark.parametrize("bound", BOUNDS, ids=str)
@pytest.mark.parametrize("busy_elsewhere", [False, True])
@pytest.mark.parametrize("sketch", [CELLS, TABLES], ids=["cells", "tables"])
def test_answers_are_of_all_events_and_agree(sketch, busy_elsewhere, bound):
    table = people(12_000, busy_elsewhere)
    readers, truth = [each["s"] for each in releases(table, sketch, bound, 12)], cells_of(table)
    answers, totals = [each.answers() for each in readers], [each.count() for each in readers]
    assert coverage(answers, truth) >= 0.88
    assert coverage([each.count("x=0.75..1 and y=0.75..1") for each in readers], truth[-1]) >= 0.6
    assert coverage(totals, len(table)) >= 0.6 and width(totals) < 0.4 * len(table)
    assert error(totals, len(table)) < 0.08
    assert busy_elsewhere or error(answers, truth) < 0.1
    assert answers[0].value.sum() == pytest.approx(totals[0].value)
    assert readers[0].count(answers[0].labels[5]).value == pytest.approx(answers[0].value[5])


@pytest.mark.parametrize("bound", BOUNDS, ids=str)
def test_signed_weights_allow_for_losses_of_either_sign(bound):
    table, weights = people(12_000, True), np.array([[1.0] * 15 + [-3], [-1] * 15 + [3]])
    answers = [each["s"].answers(weights) for each in releases(table, CELLS, bound, 6)]
    assert coverage(answers, weights @ cells_of(table)) >= 0.8


@pytest.mark.parametrize("bound", BOUNDS, ids=str)
def test_intervals_stay_narrow_where_nothing_is_lost(bound):
    answers = [each["s"].answers() for each in releases(people(12_000, sizes=3), CELLS, bound, 5)]
    assert width(answers) < 1.3 * width([each.bounded for each in answers])


def test_auto_samples_less_for_finer_answers():
    fine = {**CELLS, "attributes": {name: {"range": [0, 1], "bins": 32} for name in "xy"}}
    table, coarse = people(12_000), {**CELLS, "queries": {"prefixes": ["x"]}}
    limits = [
        releases(table, each, "auto", 1)[0].sketches["s"].limits[0] for each in (fine, coarse)
    ]
    assert limits[0] <= 3 and limits[1] >= 8
