"""With a unit, answers are of all the recorded points, and not of the sample that was kept."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import hushsketch as hs
from tests.seeding import seeded
from tests.similarity.people import as_of_old, coverage, error, people, releases, width

BOX = {"fields": ["x", "y"], "bounds": [0, 1]}
LABEL = {"label": {"field": "kind", "values": ["near", "far"]}}
SKETCHES = {
    "distance": {"type": "distance", "cells": 256, **BOX, **LABEL},
    "grid": {"type": "density", "method": "grid", "bandwidth": 0.2, **BOX},
    "features": {"type": "density", "features": 256, "bandwidth": 0.2, **BOX},
}
BOUNDS = {"auto": "auto", "limit": 3, "cap": {"max_events": 3}}
RELEASES = {"distance": 20, "grid": 6, "features": 6}  # a count is one answer, and needs more
QUERIES = np.array([[0.2, 0.2], [0.5, 0.3], [0.1, 0.6], [0.85, 0.85]])
each_bound = pytest.mark.parametrize("bound", BOUNDS)


@cache
def case(sketch, bound, busy_elsewhere):
    table = people(12_000, busy_elsewhere)
    with seeded(f"{sketch} {bound} {busy_elsewhere}"):
        summaries = releases(table, SKETCHES[sketch], BOUNDS[bound], RELEASES[sketch])
    return table, [each["s"] for each in summaries]


@each_bound
@pytest.mark.parametrize("busy_elsewhere", [False, True])
def test_distances_counts_and_quantiles_are_of_all_points(bound, busy_elsewhere):
    table, readers = case("distance", bound, busy_elsewhere)
    points, far = table[["x", "y"]].to_numpy(), (table.kind == "far").to_numpy()
    distances = cdist(QUERIES, points, "cityblock")
    asked = [
        (lambda r: r.count(), len(table)),
        (lambda r: r.count("far"), far.sum()),
        (lambda r: r.distance_sum(QUERIES), distances.sum(axis=1)),
        (lambda r: r.segment("far").distance_sum(QUERIES), distances[:, far].sum(axis=1)),
        (lambda r: r.cdf(QUERIES), (points <= QUERIES[:, None]).mean(axis=1)),
        (lambda r: r.quantile(0.5), np.quantile(points, 0.5, axis=0)),
        (lambda r: r.quantile(0.9, "far"), np.quantile(points[far], 0.9, axis=0)),
    ]
    for question, truth in asked:
        answers = list(map(question, readers))
        assert coverage(answers, truth) >= 0.7
        assert math.isfinite(width(answers))
        assert busy_elsewhere or error(answers, truth) < 0.15  # unscaled, it is over 0.2


@each_bound
@pytest.mark.parametrize("busy_elsewhere", [False, True])
@pytest.mark.parametrize("sketch", ["grid", "features"])
def test_kernel_sums_are_scaled_and_densities_are_not(sketch, bound, busy_elsewhere):
    table, readers = case(sketch, bound, busy_elsewhere)
    kernels = np.exp(-cdist(QUERIES, table[["x", "y"]], "sqeuclidean") / 0.2**2)
    for method, truth in (("kernel_sum", kernels.sum(axis=1)), ("density", kernels.mean(axis=1))):
        answers = [getattr(reader, method)(QUERIES) for reader in readers]
        assert coverage(answers, truth) >= 0.9
        assert busy_elsewhere or error(answers, truth) < 0.2


def test_the_second_measurement_finds_the_busy_units():
    table, readers = case("grid", "limit", True)
    truth = np.exp(-cdist(QUERIES[-1:], table[["x", "y"]], "sqeuclidean") / 0.2**2).sum()
    answers = [reader.kernel_sum(QUERIES[-1]) for reader in readers]
    assert error(answers, truth) < 0.35 and all(each.bounded.high < truth / 5 for each in answers)


def test_the_bounded_answer_is_of_the_sample():
    table, (reader, *_) = case("distance", "limit", False)
    bounded, kept = reader.count().bounded, table.groupby("user").size().clip(upper=3).sum()
    assert bounded.value == pytest.approx(kept, rel=0.02) and bounded.bounded is bounded
    assert reader.ask("count")[0].result.bounded.value == bounded.value
    medians = [answer.result.bounded.value for answer in reader.ask("quantile:0.5")]
    assert medians == reader.quantile(0.5).bounded.value.tolist()
    assert "kept" not in repr(reader.count())


@each_bound
def test_a_distance_between_distributions_allows_for_busy_units(bound):
    (plain, firsts), (moved, seconds) = (case("distance", bound, b) for b in (False, True))
    x, y = (each[["x", "y"]].sample(2500, random_state=0) for each in (plain, moved))
    between, *within = (cdist(a, b, "cityblock").mean() for a, b in ((x, y), (x, x), (y, y)))
    answers = [first.energy_distance(second) for first, second in zip(firsts, seconds, strict=True)]
    assert coverage(answers, truth := 2 * between - sum(within)) >= 0.8
    assert bound == "auto" or coverage([each.bounded for each in answers], truth) == 0


@each_bound
def test_intervals_stay_narrow_where_nothing_is_lost(bound):
    summaries = releases(people(12_000, sizes=3), SKETCHES["distance"], BOUNDS[bound], 5)
    for question in ("count@far", "distance:0.5,0.5", "cdf:0.3,0.3", "quantile:0.5"):
        answers = [summary["s"].ask(question)[0].result for summary in summaries]
        assert width(answers) < 1.6 * width([each.bounded for each in answers])


def test_an_older_summary_says_that_it_cannot_be_corrected():
    (summary,) = releases(people(2000), SKETCHES["distance"], BOUNDS["cap"], 1)
    with pytest.warns(hs.BoundingWarning, match="open on that side"):
        reader = as_of_old(summary)["s"]
    for answer in (reader.count(), reader.distance_sum([0.5, 0.5])):
        assert (answer.value, answer.high) == (answer.bounded.value, math.inf)
        assert answer.low == pytest.approx(answer.bounded.low)
    shares, median = reader.cdf([0.3, 2.0]), reader.quantile(0.5)
    assert (shares.low.tolist(), shares.high.tolist()) == ([0, 1], [1, 1])
    assert median.low.max() < 0.01 and median.high.min() > 0.99
    assert reader.energy_distance(reader).high == pytest.approx(4)
