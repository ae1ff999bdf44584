"""`method: grid`, against kernel sums taken point by point."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.core.registry import open_reader
from hushsketch.core.released import add_released
from hushsketch.support.errors import JobError, QueryError
from hushsketch.tools.init.draft import draft_job
from hushsketch.tools.plan.plan import Plan
from hushsketch.tools.report.page import render
from tests.report.support import Page, summaries_of
from tests.similarity.support import (
    FOURIER,
    clusters,
    covered,
    design_of,
    exact_sums,
    job_of,
    reader_of,
    seeded_release,
    settings_of,
    sketch_of,
)

GRID = {"method": "grid", "bandwidth": 0.05, "bounds": [0, 1]}
MAP = {"method": "grid", "geographic": True, "fields": ["lon", "lat"]}


def great_circle_sums(points, queries, bandwidth):
    def on_the_sphere(places):
        lon, lat = np.radians(places).T
        return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    angles = np.arccos((on_the_sphere(queries) @ on_the_sphere(points).T).clip(-1, 1))
    return np.exp(-((6371 * angles / bandwidth) ** 2)).sum(axis=1)


@pytest.mark.parametrize(("kernel", "dimension"), list(product(FOURIER, [1, 2, 3])))
def test_every_kernel_is_summed_at_any_wider_bandwidth(kernel, dimension):
    points = clusters(3000, dimension)[0]
    reader = reader_of(design_of(kernel, dimension, epsilon=1e4, **GRID), points)
    queries = np.vstack([points[:30], np.full((2, dimension), [[-0.2], [40]])])
    for bandwidth, tolerance in (0.05, 0.08), (0.4, 0.02):
        truth = exact_sums(kernel, points, queries, bandwidth)
        found = reader.kernel_sum(queries, bandwidth=bandwidth)
        np.testing.assert_allclose(found.value, truth, atol=tolerance * truth.max())
        assert np.abs(found.value - truth).mean() < tolerance / 3 * truth.mean()
        assert covered(found, truth)[truth > 1e-3].mean() >= 0.9


@pytest.mark.parametrize("kernel", FOURIER)
def test_intervals_hold_where_points_lie_in_lumps(kernel):
    rng, design = np.random.default_rng(0), design_of(kernel, 2, epsilon=1e4, **GRID)
    held = []
    for place in [[0, 0], *rng.random((15, 2))]:
        points = np.tile(place, (1000, 1)).astype(float)
        queries = place + rng.normal(0, 0.04, (40, 2))
        truth = exact_sums(kernel, points, queries, 0.05)
        held.append(covered(reader_of(design, points).kernel_sum(queries), truth))
    assert np.mean(held) >= 0.95


@pytest.mark.parametrize(("kernel", "delta"), [("gaussian", 0), ("cauchy", 1e-6)])
@pytest.mark.parametrize("bandwidth", [0.05, 0.3])
def test_the_margin_is_the_noises_own(kernel, delta, bandwidth):
    design, rng = design_of(kernel, 2, delta=delta, **GRID), np.random.default_rng(0)
    sketch = sketch_of(design, rng.random((2000, 2)))
    readers = [open_reader(seeded_release(design, sketch, rng)) for _ in range(150)]
    found = [reader.kernel_sum([0.5, 0.5], bandwidth=bandwidth) for reader in readers]
    margin = np.mean([each.high - each.value for each in found])
    assert 1.7 < margin / np.std([each.value for each in found]) < 3.2


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_any_point_adds_exactly_the_sensitivity(dimension):
    design = design_of("gaussian", dimension, classes="ab", **GRID)
    inside = np.random.default_rng(0).random((20, dimension))
    for point in [*inside, *product([-1.7e308, 0, 1, 1.7e308], repeat=dimension)]:
        sketch = sketch_of(design, np.array([point], float), np.array([1]))
        nodes, bound = sketch.statistics()["nodes"], sketch.sensitivity()["nodes"]
        assert nodes.min() == 0 and nodes[1].sum() == nodes.sum() == bound.l1
        assert (nodes**2).sum() <= bound.l2_squared


def test_classes_and_windows_add_up():
    points, labels = clusters(6000, 2, spread=0.04)
    design, rng = design_of("gaussian", 2, classes="abc", **GRID), np.random.default_rng(0)
    halves = (sketch_of(design, points[half::2], labels[half::2]) for half in (0, 1))
    reader = open_reader(add_released([seeded_release(design, half, rng) for half in halves]))
    assert np.mean(reader.classify(points[:200]) == np.array([*"abc"])[labels[:200]]) > 0.95
    own = points[labels == 1]
    truth = exact_sums("gaussian", own, own[:50], 0.1) / len(own)
    np.testing.assert_allclose(reader.density(own[:50], "b", bandwidth=0.1).value, truth, atol=0.05)
    [answer] = reader.ask(f"density:{own[0, 0]},{own[0, 1]}~0.1@b")
    assert answer.result.value == pytest.approx(reader.density(own[0], "b", bandwidth=0.1).value)


@pytest.mark.parametrize(
    ("bounds", "centre"),
    [
        ([[-10, 30], [35, 70]], [20, 64]),
        ([[-180, 180], [-90, 90]], [180, -17]),
        ([[-180, 180], [-90, 90]], [0, 84]),
        ([[160, 200], [-30, 0]], [180, -17]),
    ],
)
def test_a_map_measures_kilometres_along_great_circles(bounds, centre):
    points = np.random.default_rng(0).normal(centre, [3, 1.2], (4000, 2))
    points[:, 0] = (points[:, 0] + 180) % 360 - 180
    design = design_of(
        "gaussian", 2, 100, **GRID | {"geographic": True, "bandwidth": 150, "bounds": bounds}
    )
    found = reader_of(design, points).kernel_sum(points[:100])
    truth = great_circle_sums(points, points[:100], 150)
    np.testing.assert_allclose(found.value, truth, atol=0.03 * truth.max())
    assert covered(found, truth).mean() >= 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "grid", "fields": ["a"]}, "needs `bounds`"),
        ({**GRID, "fields": [*"abcd"]}, "at most 3 dimensions"),
        ({**GRID, "fields": ["a"], "features": 64}, "no `features`"),
        ({**MAP, "method": "features"}, "needs `method: grid`"),
        ({**MAP, "bounds": [0, 1], "fields": ["lat", "lon"]}, "longitude, then latitude"),
        ({**MAP, "bounds": [-180, 180]}, "leave the Earth"),
    ],
)
def test_a_bad_grid_is_refused_at_load(settings, message):
    with pytest.raises(JobError, match=message):
        job_of(settings_of("gaussian", **settings))


def test_a_grid_past_the_limit_is_told_the_bandwidth_that_fits():
    def load(bandwidth):
        return job_of(settings_of("cauchy", **MAP, bounds=[-90, 90], bandwidth=bandwidth))

    with pytest.raises(JobError, match="the most is 4,194,304") as refusal:
        load(0.1)
    fitting = float(re.search(r"`bandwidth` to ([\d.]+),", str(refusal.value))[1])
    load(fitting)
    with pytest.raises(JobError, match="nodes"):
        load(0.9 * fitting)


def test_a_question_that_the_sketch_cant_answer_names_its_cure():
    points = np.zeros((1, 2))
    grid = reader_of(
        design_of("gaussian", 2, **GRID | {"geographic": True, "bandwidth": 50}), points
    )
    for question, message in [
        ("density:0,0~5", "50 or more"),
        ("density:0,0~wide", "no bandwidth"),
        ("density:0,0~inf", "up to"),
        ("density:0,91", "past a pole"),
    ]:
        with pytest.raises(QueryError, match=message):
            grid.ask(question)
    with pytest.raises(QueryError, match="only `method: grid`"):
        reader_of(design_of("gaussian", 2, features=32), points).density([0, 0], bandwidth=2)


def test_plan_recommends_a_grid_only_where_it_is_better():
    def note(events, **settings):
        job = job_of(settings_of("gaussian", fields=["a", "b"], **settings))
        return Plan.of(job, events).sketches["s"].note

    assert "set `method: grid`" in note(100_000, bounds=[0, 30])
    assert "with `bounds`, `method: grid`" in note(100_000)
    assert "grid" not in note(100, bounds=[0, 30]) + note(100_000, bounds=[0, 1e6])


def test_init_drafts_a_map_from_longitude_and_latitude(tmp_path):
    places = np.random.default_rng(0).normal([48.8, 2.3], 0.5, (500, 2))
    np.savetxt(
        tmp_path / "in.csv", places, "%.4f", ",", header="pickup_lat,pickup_lon", comments=""
    )
    (tmp_path / "job.yaml").write_text(draft_job(tmp_path / "in.csv"))
    drafted = hs.load_job(tmp_path / "job.yaml").sketches["map"]
    assert drafted.has_grid and drafted.geographic and 2 <= drafted.bandwidth <= 10
    assert drafted.fields == ("pickup_lon", "pickup_lat")


def test_the_report_draws_a_heat_map_only_of_what_is_there():
    def page(points):
        sketch = settings_of("gaussian", **MAP, bounds=[[-180, 180], [-60, 80]], bandwidth=200)
        return Page(render(summaries_of({"s": {"vector": points}}, {"s": sketch}, epsilon=1)))

    drawn = page(np.random.default_rng(0).normal([-74, 41], 2, (5000, 2)))
    assert "bandwidth 200 km" in drawn.text and "at bandwidth 280" in drawn.text
    assert any(path["d"] for path in drawn.all("path") if path["class"] == "shade8")
    assert "None was found" in page(np.zeros((0, 2))).text


def test_the_golden_map_still_answers():
    """It holds 3,000 points at Paris, and 1,000 at Berlin, which is 878 km away."""
    reader = hs.read(Path(__file__).parents[1] / "golden" / "density-v2.hush").latest()["places"]
    found = reader.kernel_sum([[2.35, 48.86], [13.4, 52.52]], bandwidth=878)
    np.testing.assert_allclose(found.value, [3000 + 1000 / np.e, 1000 + 3000 / np.e], rtol=0.03)


def test_a_confidence_in_percent_is_refused():
    reader = reader_of(design_of("gaussian", 2, **GRID), clusters(100, 2)[0])
    with pytest.raises(QueryError, match="confidence"):
        reader.kernel_sum([0.5, 0.5], confidence=95)
