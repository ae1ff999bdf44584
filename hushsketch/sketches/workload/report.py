"""A workload's answers and, where they are too many to list, each attribute's counts."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from operator import methodcaller
from xml.etree.ElementTree import Element

import numpy as np

from hushsketch.core.summary import Summary
from hushsketch.drawing import words
from hushsketch.drawing.charts import Series, band_chart, bar_table
from hushsketch.drawing.markup import figure
from hushsketch.drawing.scales import linear_axis
from hushsketch.drawing.section import Measure, ReportSection
from hushsketch.sketches.workload.domain import Bins, Categories, Domain
from hushsketch.support.errors import QueryError

_LISTED = 16
_DRAWN = 12  # attributes
_FOLLOWED = 6
_QUICK_CELLS = 4096
_MOST_BINS = 64
_MOST_CATEGORIES = 500


class WorkloadSection(ReportSection):
    def description(self) -> str:
        names = ", ".join(attribute.name for attribute in self._domain.attributes)
        queries = words.counted(len(self.reader.labels), "answer")
        return f"Counts by {names}: {queries}, by the {self.reader.strategy} strategy."

    def measures(self) -> list[Measure]:
        slow = self._domain.cells > _QUICK_CELLS
        totals = [Measure("Events", methodcaller("count"), slow)] if self._spans("total") else []
        labels = [label for label in self._labels(_FOLLOWED - len(totals)) if label != "total"]
        followed = [Measure(label, methodcaller("count", label), slow) for label in labels]
        return totals + followed

    def figures(self, busiest: Summary) -> Iterator[Element]:
        rows = [(label, self.reader.count(label)) for label in self._labels(_LISTED)]
        count = len(self.reader.labels)
        which = f"{len(rows)} of {count:,}, over" if len(rows) < count else "Over"
        yield figure("Answers", bar_table("query", rows), caption=f"{which} {self.span}.")
        for attribute in self._domain.attributes[:_DRAWN] if len(rows) < count else ():
            try:
                if isinstance(attribute, Bins):
                    yield self._histogram(attribute)
                elif attribute.size <= _MOST_CATEGORIES:
                    yield self._categories(attribute)
            except QueryError:
                continue  # the strategy doesn't span this attribute's own counts

    @cached_property
    def _domain(self) -> Domain:
        return Domain.load(self.params["attributes"])

    @cached_property
    def _largest(self) -> list[int]:
        return np.argsort(-np.abs(self.reader.answers().value), kind="stable")[:_LISTED].tolist()

    def _spans(self, query: str) -> bool:
        try:
            self.reader.count(query)
        except QueryError:
            return False
        return True

    def _labels(self, most: int) -> list[str]:
        """The filters that the job named come first, and then the largest answers."""
        labels = self.reader.labels
        if len(labels) <= most:
            return list(labels)
        named = [name for block in self.params["queries"] for name in block.get("names", ())][:most]
        places = self._largest[: most - len(named)]
        return list(dict.fromkeys([*named, *(labels[int(place)] for place in places)]))

    def _histogram(self, attribute: Bins) -> Element:
        stride = -(-attribute.size // _MOST_BINS)
        edges = np.union1d(attribute.edges[::stride], attribute.edges[-1])
        counts = [self.reader.count({attribute.name: pair}) for pair in pairwise(edges.tolist())]
        joined = f", in runs of {stride} bins" if stride > 1 else ""
        caption = f"Over {self.span}{joined}. The end bins also hold what lies beyond them."
        title, series = f"Events by {attribute.name}", [Series.steps(edges[:-1], edges[1:], counts)]
        chart = band_chart(series, linear_axis(edges, attribute.name), title, "events")
        return figure(title, chart, caption=caption)

    def _categories(self, attribute: Categories) -> Element:
        rows = [(value, self.reader.count({attribute.name: value})) for value in attribute.values]
        rows.sort(key=lambda row: -row[1].value)
        return self.bars(f"Events by {attribute.name}", attribute.name, rows, _LISTED)
