import base64
import hashlib
import re
from dataclasses import replace

import numpy as np
import pytest

from hushsketch.cli.main import main
from hushsketch.core.events import Keys
from hushsketch.core.summary import Guarantee, encode
from hushsketch.drawing import words
from hushsketch.summary.summaries import Summaries
from hushsketch.tools.report import timeline
from hushsketch.tools.report.page import render
from tests.evaluation.support import COUNTS, SKETCHES
from tests.report.support import Page, payloads_of, summaries_of, usual_events
from tests.summary import published

HOSTILE = '"></style></title></svg><script>alert(1)</script><img src=x onerror=alert(1)>&lt;'


@pytest.fixture(scope="module")
def page():
    return Page(render(Summaries.from_payloads(published.payloads())))


@pytest.fixture
def report(tmp_path, capsys):
    sink, output = tmp_path / "sink", tmp_path / "page.html"
    sink.mkdir()
    published.write(sink, published.payloads())

    def report(*flags, status=0):
        assert main(["report", str(sink), "-o", str(output), *flags]) == status
        assert output.exists() == (status == 0)
        return capsys.readouterr().err if status else Page(output.read_text("utf-8"))

    return report


def test_every_type_gets_its_figures(page):
    titles = ["Rank and frequency", "Top keys", "Distance profile along size", "Density along size"]
    assert {*titles, "Answers", "By window of 1 day", "By rollup of 2 days"} <= set(page.texts)
    assert page.after("a") == "300"
    assert "30 (30 to 30)" in page.texts


def test_the_page_loads_nothing_and_its_policy_admits_only_its_own_style(page):
    assert not {"script", "img", "link", "iframe", "object"} & {tag for tag, _ in page.elements}
    assert all(link["href"].startswith("#") for link in page.all("a"))
    assert not any({"style", "src"} & attributes.keys() for _, attributes in page.elements)
    style = re.search("<style>(.*)</style>", page.source, re.DOTALL)[1]
    assert "url(" not in style and "@import" not in style
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    (policy,) = (meta["content"] for meta in page.all("meta") if "http-equiv" in meta)
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")


def test_every_drawing_is_described_or_hidden_from_screen_readers(page):
    assert page.all("svg")
    assert all(svg.get("aria-label") or svg.get("aria-hidden") for svg in page.all("svg"))


def test_users_text_stays_text():
    def page_with(text):
        label = {"field": "c", "values": [text]}
        sketches = {
            text: SKETCHES["items"] | {"name_bytes": 200},
            "shapes": SKETCHES["shapes"] | {"fields": [text], "label": label},
            "spread": SKETCHES["spread"] | {"fields": [text]},
            "sizes": SKETCHES["sizes"]
            | {"attributes": {text: {"values": [text]}}, "queries": {"filters": {text: {}}}},
        }
        zeros = np.zeros(500, np.int64)
        points = {"vector": np.ones((500, 1)), "label": zeros}
        events = {text: {"key": Keys.of([text] * 500)}, "shapes": points, "sizes": {text: zeros}}
        summaries = summaries_of(
            events, sketches, [0, 1], name=text, unit={"field": text, "max_events": 1}
        )
        return Page(render(summaries))

    def structure(page):
        return {(tag, *attributes) for tag, attributes in page.elements}

    hostile = page_with(HOSTILE)
    assert structure(hostile) == structure(page_with("plain"))
    assert hostile.texts.count(HOSTILE) >= 10
    assert "a\\u202e\\x00" in page_with("a\u202e\x00").texts


@pytest.mark.parametrize("days", [None, [0]])
def test_a_lone_summary_shows_numbers_in_place_of_charts_over_time(days):
    page = Page(render(summaries_of(usual_events(), days=days, epsilon=1e6)))
    assert page.after("Events") == page.after("Points") == "2,000"
    assert ("One undated summary" in page.texts) == (days is None)
    assert not page.all("details")


def test_empty_windows_are_not_dressed_up_as_findings():
    page = Page(render(summaries_of({}, days=[0, 1], epsilon=1e6, delta=1e-12)))
    assert "No key was common enough to name." in page.texts
    assert "Too few events to tell from noise." in page.texts
    assert "None was found near the origin" in page.text


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 0), (1, 1e-6)])
def test_pure_noise_is_drawn_with_its_bands(epsilon, delta):
    sketches = SKETCHES | {"items": SKETCHES["items"] | {"top_keys": ["a"]}}
    page = Page(render(summaries_of({}, sketches, [0, 1], epsilon=epsilon, delta=delta)))
    assert sum(path["class"] == "band" for path in page.all("path")) >= 15


def test_a_missing_window_breaks_the_line():
    page = Page(render(summaries_of(usual_events(), COUNTS, [0, 1, 3])))
    assert "1 gap with no summary" in page.text
    assert {path["d"].count("M") for path in page.all("path") if path["class"] == "line"} == {2}


def test_a_thousand_windows_make_a_small_page(monkeypatch):
    summaries = summaries_of(usual_events(), COUNTS, range(1000))
    page = Page(render(summaries))
    assert len(page.source) < 600_000
    assert "The latest 120 as a table" in page.texts
    assert "use --to" not in page.text
    monkeypatch.setattr(timeline, "MOST_WINDOWS", 200)
    assert "The latest 200 of 1,000." in render(summaries)


def test_slow_answers_are_taken_for_the_latest_windows(monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_SLOW_WINDOWS", 2)
    monkeypatch.setattr(timeline, "_MOST_ROWS", 2)
    page = Page(render(Summaries.from_payloads(published.payloads())))
    labels = [svg.get("aria-label") for svg in page.all("svg")]
    assert "Events over time: between 70 and 160, and 160 at the end." in labels
    assert "Largest key over time: between 90 and 120, and 120 at the end." in labels
    assert "most to least frequent, over 2025-01-03 to 2025-01-05" in page.text


def test_a_sketch_of_an_unknown_type_spares_the_others():
    summary = summaries_of(usual_events(), COUNTS).latest()
    sizes = summary.sketches["sizes"]
    future = replace(sizes, blueprint=replace(sizes.blueprint, kind="quantile"))
    payload = encode(replace(summary, sketches={"future": future, "sizes": sizes}))
    page = Page(render(Summaries.from_payloads([payload])))
    assert "upgrade it" in page.text
    assert "Answers" in page.texts


@pytest.mark.parametrize(
    ("guarantee", "phrases"),
    [
        (Guarantee(1, 1e-6), ["any one event", "at most 2.72,", "1 in 1,000,000", "not people"]),
        (Guarantee(1e-4, 0), ["at most 1.000101."]),
        (Guarantee(2, 0, "user", 5, "7d"), ["one period of 7d", "7.39.", "at most 5 events"]),
        (Guarantee(1, 1e-20, "user", 1, "forever"), ["user were added", "1e-20", "event in all"]),
        (Guarantee(3, 1e-6, model="shuffle"), ["client had sent different data", "shuffler"]),
        (Guarantee(1e6, 0), ["e^1e+06", "protects little"]),
    ],
)
def test_the_guarantee_in_plain_words(guarantee, phrases):
    text = " ".join([words.promise(guarantee), *words.limits(guarantee)])
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_command_reports_on_a_range_of_time(report):
    page = report("--from", "2025-01-02", "--to", "2025-01-04", "--range", "shapes=-1..4")
    assert "2025-01-02 to 2025-01-04 UTC · 2 windows" in page.texts
    assert page.after("a") == "150"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "2030-01-01"], "windows here run from"),
        (["-o", "/no/such/folder/page.html"], "a folder that exists"),
        (["-o", "0.hush"], "such as report.html"),
        (["--range", "items=0..1"], "no density or distance sketch"),
        (["--range", "shapes=0..1,0..2"], "one for each"),
    ],
)
def test_bad_flags_are_named(report, flags, message):
    assert message in report(*flags, status=2)


@pytest.mark.parametrize("text", ["0..1", "shapes=1..0", "shapes=1", "shapes=0..inf"])
def test_a_malformed_range_is_refused(report, capsys, text):
    with pytest.raises(SystemExit):
        report("--range", text)
    assert "is no range" in capsys.readouterr().err


def test_an_empty_sink_is_explained(tmp_path, capsys):
    assert main(["report", str(tmp_path), "-o", str(tmp_path / "page.html")]) == 2
    assert "no window has been published" in capsys.readouterr().err


def test_summaries_of_changing_shape_are_refused(tmp_path, capsys):
    wider = {"sizes": COUNTS["sizes"] | {"attributes": {"size": {"values": [1]}}}}
    published.write(tmp_path, payloads_of({}, COUNTS, [0]) + payloads_of({}, wider, [1]))
    assert main(["report", str(tmp_path), "-o", str(tmp_path / "page.html")]) == 2
    assert "can't be combined" in capsys.readouterr().err
