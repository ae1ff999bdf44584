"""The page is built as a tree, so text can only ever be text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from hushsketch.support.text import printable


def tag(name: str, /, *children: Element | str | None, **attributes: str | float) -> Element:
    """`class_` is written as class, and `aria_label` as aria-label. None is left out."""
    element = Element(name)
    for key, value in attributes.items():
        text = printable(value) if isinstance(value, str) else f"{round(value, 1):g}"
        element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child is not None and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child is not None:
            element.text = (element.text or "") + printable(child)
    return element


def figure(title: str, *content: Element | None, caption: str | None = None) -> Element:
    return tag(
        "figure", tag("h4", title), *content, tag("figcaption", caption) if caption else None
    )


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def folded_table(summary: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Element:
    """The numbers behind a chart. The first cell of each row names it."""
    head = tag("thead", tag("tr", *(tag("th", header, scope="col") for header in headers)))
    body = [
        tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        for name, *cells in rows
    ]
    table = tag("table", head, tag("tbody", *body), class_="numbers")
    return tag("details", tag("summary", summary), tag("div", table, class_="scroll", tabindex=0))
