"""Charts as inline SVG. Their colours are in the style sheet, for light and dark alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.estimate import Estimate
from hushsketch.drawing import words
from hushsketch.drawing.markup import tag
from hushsketch.drawing.scales import Axis, linear_axis

COLOURS = 6
SHADES = 8
SMALL, WIDE, LARGE, TALL = (330, 140), (510, 140), (510, 250), (510, 360)
_OUTLYING = 2  # times the largest value or the usual interval, where one would flatten the others

# In pixels, as the style sheet has them.
_LETTER, _MARGIN = 7, 18
_NARROWEST_CHART, _WIDE_CHART = 262, 440


@dataclass(frozen=True)
class Series:
    """A line in its band. A NaN among `positions` breaks both."""

    positions: NDArray[Any]
    estimate: Estimate
    name: str = ""

    @classmethod
    def steps(cls, starts: ArrayLike, ends: ArrayLike, estimates: Sequence[Estimate]) -> "Series":
        """Each estimate holds from its start to its end."""
        starts, ends = np.asarray(starts, float), np.asarray(ends, float)
        breaks = 2 * (np.flatnonzero(starts[1:] > ends[:-1]) + 1)
        positions = np.insert(np.column_stack([starts, ends]).ravel(), breaks, np.nan)
        rows = np.repeat([(each.value, each.low, each.high) for each in estimates], 2, axis=0)
        return cls(positions, Estimate(*np.insert(rows, breaks, np.nan, axis=0).T))


class _Plot:
    """Its marks stretch to the page's width, while its height and its text keep their size."""

    def __init__(self, across: Axis, up: Axis, size: tuple[int, int]) -> None:
        self._across, self._up, (self._width, self._height) = across, up, size
        widest = max((len(label) for _, label in up.ticks), default=0)
        self._gutter = 10 + _LETTER * max(widest, 3) + 18 * bool(up.title)
        self._top, self._bottom = 8, self._height - 22 - 18 * bool(across.title)

    def x(self, values: ArrayLike) -> Any:
        return self._across.share(values) * self._width

    def y(self, values: ArrayLike) -> Any:
        return self._bottom - self._up.share(values) * (self._bottom - self._top)

    def points(self, across: ArrayLike, up: ArrayLike) -> str:
        pairs = (f"{x:.1f},{y:.1f}" for x, y in zip(self.x(across), self.y(up), strict=True))
        return " ".join(pair for pair, _ in groupby(pairs))

    def chart(self, description: str, marks: Sequence[Element]) -> Element:
        rules = [f"M0,{self.y(value):.1f}H{self._width}" for value, _ in self._up.ticks]
        rules += [f"M{self.x(value):.1f},{self._bottom}v4" for value, _ in self._across.ticks]
        stretched = tag(
            "svg",
            tag("path", d="".join(rules), class_="rules"),
            *marks,
            viewBox=f"0 0 {self._width} {self._height}",
            preserveAspectRatio="none",
            aria_hidden="true",
        )
        height, labels = self._height, self._labels_across()
        gutter = tag(
            "svg", self._labels_up(), width=self._gutter, height=height, aria_hidden="true"
        )
        plot = tag("svg", stretched, labels, height=height, role="img", aria_label=description)
        return tag("div", gutter, plot, class_="chart")

    def _labels_up(self) -> Element:
        labels = [
            tag("text", label, x=self._gutter - 6, y=self.y(value) + 4, text_anchor="end")
            for value, label in self._up.ticks
        ]
        if title := self._up.title:
            labels.append(tag("text", title, x=-self._bottom / 2, y=11, transform="rotate(-90)"))
        return tag("g", *labels, class_="labels")

    def _labels_across(self) -> Element:
        """The style sheet hides the spare ones in a narrow chart."""
        wide = self._fitting(self._across.ticks, _WIDE_CHART)
        narrow, labels = self._fitting(wide, _NARROWEST_CHART), []
        for value, label in wide:
            spare = {} if (value, label) in narrow else {"class_": "spare"}
            place = f"{self._across.share(value):.1%}"
            labels.append(tag("text", label, x=place, y=self._bottom + 17, **spare))
        if title := self._across.title:
            labels.append(tag("text", title, x="50%", y=self._height - 4))
        return tag("g", *labels, class_="labels")

    def _fitting(self, ticks: Sequence[tuple[float, str]], width: int) -> list[tuple[float, str]]:
        """Those whose labels don't touch in a chart of this width."""
        room = _LETTER * (1 + max((len(label) for _, label in ticks), default=0))
        kept, free = [], 0.0
        for value, label in ticks:
            if (place := self._across.share(value) * (width - self._gutter - _MARGIN)) >= free:
                kept.append((value, label))
                free = place + room
        return kept


def band_chart(
    series: Sequence[Series],
    across: Axis,
    description: str,
    up: Axis | str = "",
    size: tuple[int, int] = LARGE,
) -> Element:
    """Given only a title, the upward axis spans zero and the bands."""
    if isinstance(up, str):
        up = linear_axis(_extent([each.estimate for each in series]), up, padded=True)
    plot, marks = _Plot(across, up, size), []
    for colour, each in enumerate(series):
        bands, lines, answer = [], [], each.estimate
        for rows in np.ma.clump_unmasked(np.ma.masked_invalid(each.positions)):
            places = each.positions[rows]
            lower = plot.points(places[::-1], answer.low[rows][::-1])
            bands.append(f"M{plot.points(places, answer.high[rows])} {lower}Z")
            lines.append(f"M{plot.points(places, answer.value[rows])}")
        dense = " dense" * (len(each.positions) > size[0])
        band = tag("path", d="".join(bands), class_="band")
        line = tag("path", d="".join(lines), class_=f"line{dense}")
        marks.append(tag("g", band, line, class_=f"colour{colour}"))
    keys = [tag("li", s.name, class_=f"colour{n}") for n, s in enumerate(series) if s.name]
    return tag(
        "div", plot.chart(description, marks), tag("ul", *keys, class_="key") if keys else None
    )


def _extent(estimates: Sequence[Estimate]) -> NDArray[Any]:
    """What an axis must span. An open or outlying interval runs off the chart past its value."""
    rows = [np.reshape([each.value, each.low, each.high], (3, -1)) for each in estimates]
    value, low, high = np.hstack([np.empty((3, 0)), *rows])
    reaches = np.maximum(-low, high)
    closed, sizes = reaches[np.isfinite(reaches)], np.abs(value)
    usual = max(np.median(closed) if len(closed) else 0, np.nanmax(sizes, initial=0))
    far = _OUTLYING * usual or np.inf
    lows = np.where(low <= -far, value - sizes / 4, low)
    highs = np.where(high >= far, value + sizes / 4, high)
    return np.concatenate([[0], lows, highs])


def heat_map(values: NDArray[Any], across: Axis, up: Axis, description: str) -> Element:
    """`values` has a row for each step up. Cells of NaN stay blank; some cell must be positive."""
    plot, top = _Plot(across, up, TALL), float(np.nanmax(values))
    shades = np.ceil(np.nan_to_num(values) / top * SHADES).astype(int)
    xs = plot.x(np.linspace(across.low, across.high, values.shape[1] + 1))
    ys = plot.y(np.linspace(up.low, up.high, values.shape[0] + 1))
    marks = []
    for shade in range(1, SHADES + 1):
        # Each shade also lies under the darker ones, so that no seam shows between them.
        edges = np.diff(shades >= shade, axis=1, prepend=False, append=False)
        runs = np.argwhere(edges).reshape(-1, 4)
        outline = "".join(
            f"M{xs[start]:.1f},{ys[row]:.1f}H{xs[end]:.1f}V{ys[row + 1]:.1f}H{xs[start]:.1f}Z"
            for row, start, _, end in runs
        )
        marks.append(tag("path", d=outline, class_=f"shade{shade}"))
    swatches = [tag("span", class_=f"shade{shade}") for shade in range(1, SHADES + 1)]
    ramp = tag("p", "0", *swatches, words.number(top), class_="ramp")
    return tag("div", plot.chart(description, marks), ramp)


def bar_table(heading: str, rows: Sequence[tuple[str, Estimate]]) -> Element:
    """A real table, with a bar and its interval drawn in each row."""
    axis = linear_axis(_extent([each for _, each in rows]))

    def row(name: str, answer: Estimate) -> Element:
        zero, value, low, high = 100 * axis.share([0, answer.value, answer.low, answer.high])
        start, width = f"{min(zero, value):.1f}%", f"{abs(value - zero):.1f}%"
        bar = tag("rect", x=start, width=width, y=2, height=12, rx=2)
        reach = tag("line", x1=f"{low:.1f}%", x2=f"{high:.1f}%", y1=8, y2=8)
        return tag(
            "tr",
            tag("th", tag("bdi", name), scope="row"),
            tag("td", tag("svg", bar, reach, height=16, aria_hidden="true"), class_="bar"),
            tag("td", words.number(answer.value)),
            tag("td", words.interval(answer), class_="soft"),
        )

    headers = [tag("th", heading, scope="col"), tag("td")]
    level = f"{100 * rows[0][1].confidence:.10g}%" if rows else "95%"
    headers += [tag("th", text, scope="col") for text in ("estimate", f"{level} interval")]
    body = tag("tbody", *(row(*each) for each in rows))
    return tag("table", tag("thead", tag("tr", *headers)), body, class_="bars")
