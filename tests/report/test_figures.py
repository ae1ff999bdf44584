"""What the figures draw is where the data is."""

import re

import numpy as np
import pytest

from hushsketch.core.estimate import Estimate
from hushsketch.core.events import Keys
from hushsketch.core.released import Noise, Noisy, Released
from hushsketch.core.summary import Guarantee, Summary, encode
from hushsketch.drawing.charts import Series, band_chart
from hushsketch.drawing.scales import linear_axis
from hushsketch.sketches.density.one_bit import bit_probabilities, one_bit_blueprint
from hushsketch.sketches.density.peak import find_view
from hushsketch.sketches.frequency.report import rank_frequency
from hushsketch.summary.summaries import Summaries
from hushsketch.tools.report.page import render
from tests.evaluation.support import SKETCHES
from tests.report.support import Page, summaries_of


def cloud(centre, spread, count=3000):
    return {"vector": np.random.default_rng(3).normal(centre, spread, (count, len(centre)))}


def page_of(sketch, columns, ranges=None):
    return Page(render(summaries_of({"s": columns}, {"s": sketch}, epsilon=1000), ranges))


def test_the_rank_frequency_curve_follows_the_sorted_counts():
    counts = 3000 // np.arange(1, 301)
    keys = Keys.of(map(str, range(300)))[np.repeat(np.arange(300), counts)]
    sketches = {"s": {"type": "frequency", "key": "k"}}
    curve = rank_frequency(summaries_of({"s": {"key": keys}}, sketches, epsilon=1e4)[0]["s"])
    true, sizes = np.append(counts, [0] * 100)[curve.positions.astype(int) - 1], curve.estimate
    assert np.all((sizes.low <= true + 0.5) & (true - 0.5 <= sizes.high))
    assert sizes.value[:40] == pytest.approx(true[:40], rel=0.25)  # a level set is that wide
    assert np.all(sizes.high[:3] < 1.2 * sizes.low[:3])


@pytest.mark.parametrize(
    ("centre", "spread", "axes"),
    [
        ([30.0], 0.5, [0]),
        ([-12.0, 20.0], 0.5, [0, 1]),
        ([0.4] * 12, [0.05] * 7 + [0.8, 0.05, 0.05, 0.8, 0.05], [7, 10]),
    ],
)
def test_an_unbounded_density_is_found_and_sliced_where_it_spreads(centre, spread, axes):
    sketch = {"type": "density", "vector": "v", "dimension": len(centre)}
    reader = summaries_of({"s": cloud(centre, spread)}, {"s": sketch}, epsilon=1000)[0]["s"]
    everywhere = np.full(len(centre), np.inf)
    view = find_view(reader, 1.0, -everywhere, everywhere)
    assert view.peak == pytest.approx(centre, abs=0.2)
    assert view.axes == axes
    assert np.all((view.low < view.peak[axes] - 1) & (view.peak[axes] + 1 < view.high))
    assert np.all(view.high - view.low < 12)


def test_a_density_far_from_the_origin_needs_bounds_or_a_range():
    sketch = {"type": "density", "fields": ["lat", "lon"], "bandwidth": 0.01, "features": 1024}
    points, box = cloud([40.7, -74], 0.01), [(40.5, 41), (-74.3, -73.7)]
    assert "--range" in page_of(sketch, points).text
    for page in page_of(sketch, points, {"s": box}), page_of(sketch | {"bounds": box}, points):
        assert "Density over lat and lon" in page.texts
        assert "at lat = 40.7" in page.text or "at lat = 40.69" in page.text


def test_a_distance_profile_is_least_at_the_median():
    sketch = {"type": "distance", "fields": ["x", "y"], "bounds": [0, 80]}
    page = page_of(sketch, cloud([20.0, 60.0], 2))
    assert "Over the whole file, at y = 60. The sum is least near 20." in page.texts


def test_inner_products_show_the_mean_vector():
    sketch = {"type": "density", "kernel": "inner-product", "fields": ["x", "y"]}
    page = page_of(sketch, {"vector": np.tile([3.0, -4.0], (3000, 1))})
    assert (page.after("x"), page.after("y")) == ("0.6", "-0.8")
    wide = {"type": "density", "kernel": "inner-product", "vector": "v", "dimension": 200}
    asked = page_of(wide, cloud([1.0] * 200, 1, 50), {"s": [(0, 1)]})
    assert "the first 128 coordinates" in asked.text


@pytest.mark.parametrize(
    "sketch",
    [
        {"type": "density", "features": 256},
        {"type": "density", "kernel": "inner-product"},
        {"type": "distance", "metric": "l2-squared", "bounds": [-1, 1]},
    ],
)
def test_an_embedding_gets_its_classes_and_drift_but_no_coordinate(sketch):
    sketch = sketch | {"vector": "v", "dimension": 384, "label": {"field": "k", "values": ["a"]}}
    columns = cloud([0.05] * 384, 0.01, 200) | {"label": np.zeros(200, np.int64)}
    page = Page(render(summaries_of({"s": columns}, {"s": sketch}, days=[0, 1], epsilon=1000)))
    titles = re.findall("<h4>([^:<]*)", page.source)
    assert titles == ["Points in each class", "Points", "Drift"]


@pytest.mark.parametrize("span", [(0, 8), (40.7001, 40.7009), (-74.3, -73.7), (0, 1e30)])
def test_labels_keep_their_size_and_make_room_on_a_phone(span):
    places = np.linspace(*span)
    chart = band_chart([Series(places, Estimate(places, places, places))], linear_axis(span), "")
    assert not chart.findall(".//*[@viewBox]//text")  # which would scale it
    shown = [each for each in chart.findall(".//*[@role='img']//text") if not each.get("class")]
    shares = [float(each.get("x").rstrip("%")) / 100 for each in shown]
    assert len(shown) > 1 and 230 * np.diff(shares).min() > 7 * max(len(e.text) for e in shown)


@pytest.mark.parametrize(("kernel", "title"), [("gaussian", "Density"), ("inner-product", "Mean")])
def test_a_summary_from_the_shuffle_model_is_drawn(kernel, title):
    blueprint, noise = one_bit_blueprint(kernel, 2), (Noise("poisson", 10.0),)
    sums = bit_probabilities(blueprint, cloud([0.6, 0.8], 0.01)["vector"]).sum(axis=0)
    statistics = {
        "features": Noisy(sums.round().astype(np.int64)[None], noise),
        "count": Noisy(np.array([3000]), (Noise("poisson", 0.0),)),
    }
    guarantee = Guarantee(3, 1e-6, model="shuffle")
    summary = Summary("phones", None, None, 0, guarantee, {"s": Released(blueprint, statistics)})
    page = Page(render(Summaries.from_payloads([encode(summary)])))
    assert (page.after("protects each"), page.after("Points")) == ("client", "3,000")
    assert any(text.startswith(f"{title} ") for text in page.texts)
    assert "None was found" not in page.text


def test_a_large_workload_shows_its_named_filters_and_each_attribute():
    attributes = {"size": {"range": [0, 100], "bins": 100}, "kind": {"values": ["a", "b"]}}
    queries = {"ranges": True, "filters": {"small": {"size": [0, 10]}}}
    sketch = SKETCHES["sizes"] | {"attributes": attributes, "queries": queries}
    page = page_of(sketch, {"size": np.arange(5000) % 50, "kind": np.ones(5000, np.int64)})
    assert (page.after("small"), page.after("b")) == ("1,000", "5,000")
    assert "in runs of 2 bins" in page.text


def test_a_workload_that_doesnt_span_its_total_is_still_shown():
    sketch = SKETCHES["sizes"] | {"queries": {"matrix": [[1, 1, 0, 0, 0]]}, "strategy": "per-query"}
    page = page_of(sketch, {"size": np.ones(700)})
    assert page.after("row 0") == "700"
    assert "Events" not in page.texts


@pytest.mark.parametrize(
    "values", [[0, 0], [5, 5], [-3e-9, 1e-9], [0, 1e30], [40.7001, 40.7009], [0, np.inf], [np.nan]]
)
@pytest.mark.parametrize("padded", [False, True])
def test_an_axis_has_a_few_distinct_labels_within_it(values, padded):
    axis = linear_axis(values, padded=padded)
    places, labels = zip(*axis.ticks, strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 10
    assert np.all(np.diff(axis.share(places)) > 0)


@pytest.mark.parametrize(
    ("highs", "top"), [([12] * 6 + [9000], "15"), ([12] * 6 + [np.inf], "15"), ([900] * 7, "1k")]
)
def test_one_wide_interval_does_not_flatten_the_other_windows(highs, top):
    places, values = np.arange(7.0), np.full(7, 10.0)
    line = Series(places, Estimate(values, values - 2, np.array(highs, float)))
    labels_up = band_chart([line], linear_axis(places), "").find(".//g[@class='labels']")
    assert labels_up[-1].text == top
