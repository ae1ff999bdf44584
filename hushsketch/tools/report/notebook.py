"""Estimates, readers and summaries as HTML for a notebook's cell, with the report's charts."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import islice
from xml.etree.ElementTree import Element, tostring

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.reader import Reader
from hushsketch.core.registry import sketch_type
from hushsketch.core.summary import Guarantee, Summary
from hushsketch.drawing import words
from hushsketch.drawing.charts import bar_table
from hushsketch.drawing.markup import figure, note, tag
from hushsketch.drawing.section import ReportSection
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import HushsketchError, QueryError
from hushsketch.tools.report.page import section_class_of, without_warnings
from hushsketch.tools.report.plain_sections import UsualSection

_ROWS, _TILES = 30, 6
_SCOPE = "hushsketch"
_UNKNOWN = Guarantee(math.nan, math.nan)  # a reader doesn't know it, and no section shows it


@without_warnings()
def as_html(shown: object) -> str:
    match shown:
        case Estimate():
            content = [*_estimate(shown)]
        case Reader():
            content = [tag("p", repr(shown)[1:-1], class_="soft"), *_reader(shown)]
        case Summary():
            content = [*_summary(shown)]
        case Summaries():
            content = [tag("p", repr(shown)[1:-1], class_="soft")]
            content += [tag("h3", "The latest window"), *_summary(shown.latest())] if shown else []
    style = Element("style")
    style.text = _scoped_style()
    return tostring(tag("div", style, *content, class_=_SCOPE), "unicode", "html")


@cache
def _scoped_style() -> str:
    """Nested in one class, so that it changes nothing else on the notebook's page."""
    rules = files("hushsketch.tools.report").joinpath("style.css").read_text("utf-8")
    own = re.sub(r"(:root|\bbody) \{", "& {", rules)
    return f".{_SCOPE} {{\n{own}& {{ margin: 0; padding: 12px 16px; }}\n}}"


def _estimate(estimate: Estimate) -> Iterator[Element]:
    if not estimate.ndim:
        yield tag("p", repr(estimate))
        return
    size = math.prod(estimate.shape)
    places = list(islice(np.ndindex(estimate.shape), _ROWS))
    names = [", ".join(map(str, place)) for place in places]
    if estimate.labels is not None:
        names = [*map(str, islice(estimate.labels, _ROWS))]
    rows = [(name, estimate._at(row)) for row, name in enumerate(names)]
    yield bar_table("", rows) if rows else note("It holds no answers.")
    if size > len(rows):
        yield note(f"These are the first {len(rows)} of {size:,}; `to_pandas()` has them all.")


def _summary(summary: Summary) -> Iterator[Element]:
    yield tag("h2", tag("bdi", summary.job))
    yield tag("p", repr(summary)[1:-1], class_="soft")
    yield note(words.promise(summary.guarantee))
    for name, part in summary.sketches.items():
        title = summary.titles.get(name, {}).get("", name)
        heading = tag("h2", tag("bdi", title), " ", tag("small", part.blueprint.kind))
        try:
            yield tag("section", heading, *_reader(summary[name], name, summary))
        except HushsketchError as error:  # the other sketches can still be shown
            yield tag("section", heading, note(str(error)))


def _reader(reader: Reader, name: str = "", whole: Summary | None = None) -> Iterator[Element]:
    kind = reader.released.blueprint.kind
    if whole is None:
        job, name, start, end = reader._source or ("", kind, None, None)
        whole = Summary(job, start, end, 0, _UNKNOWN, {name: reader.released})
        whole._readers[name] = reader  # it may be a segment or a difference
    is_plain = type(reader) is sketch_type(kind).load("reader")
    section = ((is_plain and section_class_of(kind)) or UsualSection)(name, whole)
    if not isinstance(section, UsualSection):
        yield tag("p", section.description(), class_="soft")
        yield tag("dl", *islice(_tiles(section), _TILES), class_="tiles")
    figures: list[Element] = []
    try:
        figures.extend(section.figures(whole))
    except QueryError as error:  # such as one that a sum of windows can't answer
        figures.append(figure("Not shown", note(str(error))))
    yield tag("div", *figures, class_="grid")


def _tiles(section: ReportSection) -> Iterator[Element]:
    for measure in section.measures():
        with suppress(QueryError):
            answer = measure.of(section.reader)
            value = tag("dd", words.number(answer.value), tag("small", words.interval(answer)))
            yield tag("div", tag("dt", measure.title), value)
