"""Estimates as arrays, and everything that a notebook shows."""

from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from tests.shop import shop_days

HOSTILE = '</style><script>alert("x")</script><img src=x onerror=y>'


def batch(values, labels=None):
    value = np.array(values, float)
    kept = hs.Estimate(value / 2, value / 2 - 1, value / 2 + 1, 0.9, labels)
    return hs.Estimate(value, value - 1, value + 2, 0.9, labels, 0.5, kept)


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += "" if self.lasttag == "style" else data


def test_numpy_sees_the_values():
    sales = batch([30, 10, 20])
    assert np.argsort(sales).tolist() == [1, 2, 0] and np.sum(sales) == 60 and len(sales) == 3
    assert np.array(list(sales)).tolist() == [30, 10, 20]
    np.array(sales)[0] = 0
    assert sales.value[0] == 30


@pytest.mark.parametrize(
    "index", [[2, 0], slice(None, None, -2), np.array([2, 0]), ["c", "a"], [-1, -3]]
)
def test_a_selection_keeps_its_ends_labels_and_bounded_answer(index):
    part = batch([30, 10, 20], ["a", "b", "c"])[index]
    assert (part.value.tolist(), part.high.tolist()) == ([20, 30], [22, 32])
    assert (part.labels, part.confidence, part.kept) == (["c", "a"], 0.9, 0.5)
    assert part.bounded.value.tolist() == [10, 15]


def test_positions_masks_and_labels():
    sales = batch([30, 10, 20], [(1, 2), (2, 4), ("DE", "web")])
    assert sales[1].value == sales[2, 4].value == 10 and sales["DE", "web"].bounded.value == 10
    assert sales[sales.low > 15].labels == [(1, 2), ("DE", "web")]
    assert (2, 4) in sales and "x" not in sales
    assert len(empty := sales[sales.low > 99]) == 0 and empty and "no answers" in Page(empty).text
    grid = batch([[1, 2], [3, 4]], list("abcd"))
    assert grid[1, 0].value == grid["c"].value == 3 and grid[:, 1].labels == ["b", "d"]
    assert [row.labels for row in grid] == [["a", "b"], ["c", "d"]]


def test_mistakes_are_refused():
    with pytest.raises(hs.QueryError, match="no answers have the label 'z'"):
        batch([1, 2], ["a", "b"])["z"]
    with pytest.raises(hs.QueryError, match="2 answers have the label"):
        batch([1, 2], ["a", "a"])["a"]
    with pytest.raises(IndexError):
        batch([1, 2])[2]
    for misuse in (len, iter, lambda one: one[0]):
        with pytest.raises(TypeError, match="one answer"):
            misuse(batch([1])[0])


def test_formatting():
    sales = batch([1234.5, 2])
    assert f"{sales[0]:,.1f} {sales:.0e}" == "1,234.5 [1e+03, 2e+00]"
    assert f"{sales[1]}" == "2 (90%: 1 to 4)"
    assert "90%: 1 to 4" in pd.DataFrame([{"answer": sales[1]}]).to_string()


def test_an_estimate_is_a_table_of_bars():
    page = Page(batch(range(100), [HOSTILE] * 100))
    assert page.tags.count("svg") == 30 and "script" not in page.tags
    assert all(text in page.text for text in (HOSTILE, "90% interval", "first 30 of 100"))
    assert "inf%" not in replace(batch([1]), high=np.array([np.inf]))._repr_html_()


def test_summaries_and_readers_draw_charts_and_keep_text_as_text():
    days = shop_days(HOSTILE, HOSTILE)
    today = days.latest()
    readers = [today[name] for name in today] + [today["products"] - days[0]["products"]]
    readers += [today[name].segment("coffee") for name in ("segments", "places", "trips")]
    for shown in (days, today, days.between(), *readers):
        page = Page(shown)
        assert "svg" in page.tags and page.tags.count("style") == 1, shown
        assert not {"script", "img"} & set(page.tags)
    assert HOSTILE in Page(today).text and "Rank and frequency" in Page(today["products"]).text
    assert repr(today["products"]).startswith("<FrequencyReader of products in ")


def test_the_style_reaches_nothing_else_on_the_page():
    style = batch([1])._repr_html_().partition("<style>")[2].partition("</style>")[0]
    depths = np.cumsum([{"{": 1, "}": -1}.get(each, 0) for each in style])
    assert style.startswith(".hushsketch {") and depths[len(".hushsketch ") : -1].min() == 1
    assert ":root" not in style
