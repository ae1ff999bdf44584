"""The whole page. It runs no script and loads nothing, and its policy forbids both."""

import base64
import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from operator import itemgetter, methodcaller
from xml.etree.ElementTree import Element, tostring

from hushsketch import __version__
from hushsketch.core.bounding_loss import BoundingWarning, shortfall
from hushsketch.core.registry import MissingHook, find_type
from hushsketch.core.summary import Summary, blaming_format
from hushsketch.drawing import words
from hushsketch.drawing.markup import note, tag
from hushsketch.drawing.section import Measure, Ranges, ReportSection, drift_measures
from hushsketch.summary.editions import left_out
from hushsketch.summary.summaries import GapWarning, Summaries
from hushsketch.support.errors import QueryError
from hushsketch.support.text import printable
from hushsketch.tools.report.plain_sections import ChosenSection, UsualSection
from hushsketch.tools.report.timeline import MOST_WINDOWS, Timeline

_RECENT = 100  # windows, of which a section may say what moved
_READING = (
    "Every number carries noise. Bands and whiskers are 95% intervals, which cover noise, "
    "approximation and what bounding took, but not records that were clamped or skipped. One that "
    "runs off its chart reaches much further on that side, or has no end."
)


def windows_to_read(summaries: Summaries) -> int:
    return sum(min(len(tier), MOST_WINDOWS) for tier in (summaries, *summaries.rollups))


@contextmanager
def without_warnings() -> Iterator[None]:
    """The page itself tells of gaps, and of what bounding took."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BoundingWarning)
        warnings.simplefilter("ignore", GapWarning)
        yield


@without_warnings()
def render(
    summaries: Summaries,
    ranges: Mapping[str, Ranges] | None = None,
    advance: Callable[[float], None] = lambda windows: None,
    shown: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """By sketch: `ranges` is where plots of points look, and `shown` the only questions to show.

    A sketch that is shown with no questions gets its whole section.
    """
    ranges, shown = ranges or {}, shown or {}
    whole = _whole(summaries)
    missing = [each for name in shown or [None] for each in left_out(whole, name)]
    if shown:
        for name in shown:
            whole[name]  # an unknown name is refused
        whole = replace(whole, sketches={name: whole.sketches[name] for name in shown})
    kinds = {name: part.blueprint.kind for name, part in whole.sketches.items()}
    classes = {name: found for name, kind in kinds.items() if (found := section_class_of(kind))}
    for name in ranges:
        if name not in classes or not classes[name].TAKES_RANGES:
            known = printable(", ".join(f"{each} ({kind})" for each, kind in kinds.items()))
            raise QueryError(
                f"--range: {name!r} is no density or distance sketch; here are {known}"
            )
    sections, measures = dict[str, ReportSection](), {}
    for name, section_class in classes.items():
        with blaming_format(name):
            if shown.get(name):
                sections[name] = ChosenSection(name, whole, summaries.latest(), shown[name])
            else:
                sections[name] = section_class(name, whole, ranges.get(name, ()))
            measures[name] = sections[name].measures()
            if whole.sketches[name].limits and measures[name]:
                measures[name].append(Measure("Share that the limit kept", methodcaller("kept")))
            measures[name] += drift_measures(sections[name]) if measures[name] else []
    timelines = [Timeline(tier, measures, advance) for tier in (summaries, *summaries.rollups)]
    parts, recent = [], summaries[-_RECENT:]
    for place, (name, kind) in enumerate(kinds.items()):
        content = [
            note("This version of hushsketch can't read that type; upgrade it, or add its package.")
        ]
        if name in sections:
            with blaming_format(name):
                content = _sketch(sections[name], timelines, recent)
        heading = tag("h2", tag("bdi", _title(whole, name)), " ", tag("small", kind))
        parts.append(tag("section", heading, *content, id=f"sketch-{place}"))
    footer = tag("footer", f"Made by hushsketch {__version__} from published summaries alone.")
    if missing:
        notes = (note(f"{each[0].upper()}{each[1:]}.") for each in missing)
        parts.append(tag("section", tag("h2", "Not in all of these windows"), *notes))
    body = tag("body", _header(summaries, whole), tag("main", _guarantee(whole), *parts), footer)
    page = tag("html", _head(whole.job), body, lang="en")
    return f"<!doctype html>\n{tostring(page, 'unicode', 'html')}\n"


def section_class_of(kind: str) -> type[ReportSection] | None:
    found = find_type(kind)
    try:
        return found.load("report") if found else None
    except MissingHook:
        return UsualSection


def _whole(summaries: Summaries) -> Summary:
    """The sum of the windows. The header tells of any gaps."""
    latest = summaries.latest()
    if len(summaries) == 1:
        return latest
    return summaries.between(summaries[0].start, latest.end)


def _title(whole: Summary, sketch: str) -> str:
    return whole.titles.get(sketch, {}).get("", sketch)


def _head(job: str) -> Element:
    style = Element("style")
    style.text = files("hushsketch.tools.report").joinpath("style.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.text.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{job}: hushsketch report"),
        style,
    )


def _header(summaries: Summaries, whole: Summary) -> Element:
    facts = ["One undated summary"]
    if whole.start:
        facts = [f"{words.span(whole)} UTC", words.counted(len(summaries), "window")]
        if rollups := sum(map(len, summaries.rollups)):
            facts.append(words.counted(rollups, "rollup"))
        if whole.gaps:
            facts.append(f"{words.counted(len(whole.gaps), 'gap')} with no summary")
    links = [
        tag("a", _title(whole, name), href=f"#sketch-{place}") for place, name in enumerate(whole)
    ]
    title = tag("div", tag("h1", whole.job), tag("p", " · ".join(facts)))
    return tag("header", title, tag("nav", *links, aria_label="Sketches"))


def _guarantee(whole: Summary) -> Element:
    guarantee = whole.guarantee
    terms = {
        "epsilon": f"{guarantee.epsilon:g}",
        "delta": f"{guarantee.delta:g}",
        "protects each": words.protected(guarantee),
    }
    sentences = [words.promise(guarantee), *words.limits(guarantee)]
    if cost := whole.cost:
        terms[f"epsilon over {cost.periods:,} periods"] = words.number(cost.epsilon)
        sentences.append(f"For one that is active throughout, the guarantee is {cost}.")
    tiles = [tag("div", tag("dt", term), tag("dd", value)) for term, value in terms.items()]
    text = tag(
        "div",
        tag("h2", "The privacy guarantee"),
        tag("p", " ".join(sentences)),
        note(_READING),
    )
    return tag("section", text, tag("dl", *tiles), class_="guarantee")


def _sketch(
    section: ReportSection, timelines: Sequence[Timeline], recent: Summaries
) -> list[Element]:
    name, (windows, *rollups) = section.name, timelines
    description = tag("div", tag("p", section.description(), class_="soft"), *_kept(section))
    if not windows.follows(name):
        return [description, tag("div", *section.figures(section.whole), class_="grid")]
    _, busiest = max((tier.busiest(name) for tier in timelines), key=itemgetter(0))
    grid = tag("div", *section.figures(busiest), class_="grid")
    if windows.count == 1:
        return [description, *windows.elements(name), grid]
    grid.extend(section.moves(recent))
    elements = [description, grid, tag("h3", windows.heading("window")), *windows.elements(name)]
    for tier in rollups:
        heading = tag("summary", tier.heading("sliding span" if tier.overlaps else "rollup"))
        elements.append(tag("details", heading, *tier.elements(name)))
    return elements


def _kept(section: ReportSection) -> Iterator[Element]:
    if not (kept := section.reader.kept()):
        return
    if warning := shortfall(kept):
        yield tag("p", tag("strong", f"{warning[0].upper()}{warning[1:]}."))
        return
    released, guarantee = section.reader.released, section.whole.guarantee
    least, *others = released.limits or [guarantee.max_events]
    limit = f"limit of {least:g}" + (f" to {others[-1]:g}" if others else "")
    limit = "tightest limit" if "limits" in released.facts else limit
    text = (
        f"Its {limit} for each {guarantee.unit} kept about {kept.value:.0%} of what was recorded "
        f"({kept.low:.0%} to {kept.high:.0%}). The figures below allow for the rest."
    )
    yield tag("p", text, class_="soft")
