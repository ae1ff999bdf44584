"""The queries of a `workload` sketch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from hushsketch.core.settings import PinnedSection
from hushsketch.sketches.workload.domain import Bins, Domain
from hushsketch.sketches.workload.filters import parse_filter
from hushsketch.sketches.workload.queries import MAX_WEIGHTS
from hushsketch.sketches.workload.questions import ALL_ANSWERS
from hushsketch.sketches.workload.spans import Span
from hushsketch.sketches.workload.tables import limits
from hushsketch.sketches.workload.tables.queries import restricted_axes

MAX_ORDERED_BINS = 4096
MAX_QUERIES = 2**24

SHORTHANDS: dict[str, dict[str, Any]] = {
    "ranges": {"ranges": True},
    "prefixes": {"prefixes": True},
    "marginals": {"marginals": 1},
    "cells": {"cells": True},
}

FilterName = Annotated[str, Field(min_length=1, max_length=200)]


class QueriesConfig(PinnedSection):
    """Any mix of these. Answers come in the order in which they are listed here."""

    TERMS = {
        "matrix": None,
        "cells": False,
        "ranges": False,
        "prefixes": False,
        "marginals": None,
        "filters": {},
    }

    matrix: list[list[float]] | None = None
    """One row for each query, with a weight for each cell. The last attribute varies fastest."""
    cells: bool = False
    """Asks for the count in every cell."""
    ranges: bool | list[str] = False
    """Asks for every range of bins of the listed attributes, or of all attributes if it is `true`.
    Categories are taken one at a time."""
    prefixes: bool | list[str] = False
    """Like `ranges`, but only those that start at the first bin."""
    marginals: int | list[list[str]] | None = None
    """Asks for tables of counts. Give a list of attributes for each table, or a number k for every
    table of k attributes."""
    filters: dict[FilterName, str | dict[str, Any]] = Field(default_factory=dict)
    """Asks for counts by name, as in `{late: {origin: JFK, delay: [15, 60]}}`."""

    @field_validator("matrix", mode="before")
    @classmethod
    def _rectangular_and_finite(cls, rows: Any) -> Any:
        if rows is None:
            return None
        lists = list | tuple | np.ndarray
        if not (isinstance(rows, lists) and len(rows) and all(isinstance(r, lists) for r in rows)):
            raise ValueError("must be a list of rows, such as [[1, 1, 0], [0, 1, 1]]")
        for index, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise ValueError(
                    f"the matrix is ragged: row {index} has {len(row)} weights and row 0 has "
                    f"{len(rows[0])}; give every row one weight for each cell"
                )
        try:
            sizes = np.abs(np.array(rows, float).reshape(len(rows), len(rows[0])))
        except (TypeError, ValueError, OverflowError):
            raise ValueError("every weight must be a finite number") from None
        for row, column in np.argwhere(~(sizes <= 1e15))[:1]:
            raise ValueError(
                f"row {row}, column {column} is {rows[row][column]}; "
                "every weight must be a finite number, of size at most 1e15"
            )
        if not sizes.any():
            raise ValueError("every weight is zero; give a query to answer")
        for row in np.flatnonzero(sizes.any(axis=1) & (sizes.max(axis=1) < 1e-15))[:1]:
            raise ValueError(f"every weight in row {row} is under 1e-15; scale the row up")
        return rows.tolist() if isinstance(rows, np.ndarray) else rows

    @field_validator("ranges", "prefixes", mode="before")
    @classmethod
    def _names(cls, names: object) -> object:
        if not (isinstance(names, bool) or _is_names(names)):
            raise ValueError("must be true, or a list of attributes such as [delay]")
        return names

    @field_validator("marginals", mode="before")
    @classmethod
    def _tables(cls, tables: object) -> object:
        listed = isinstance(tables, list | tuple) and all(map(_is_names, tables))
        if not (listed or tables is None or isinstance(tables, int)):
            raise ValueError(
                "must be a number of attributes, or a list of tables like [[origin], [day, hour]]"
            )
        return tables

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError(f"no query is asked; give one of {', '.join(type(self).model_fields)}")
        return self

    def describe(self, domain: Domain) -> list[dict[str, Any]]:
        """The blocks that `Workload.load` reads. Refuses whatever doesn't fit the domain."""
        domain.require_histogram()
        listed = len(self.matrix or ()) + len(self.filters)
        if listed * domain.cells > MAX_WEIGHTS:
            raise ValueError(
                f"queries: {listed:,} rows and filters over {domain.cells:,} cells pass the limit "
                f"of {MAX_WEIGHTS:,} weights; use fewer bins, or split the sketch"
            )
        if self.matrix and len(self.matrix[0]) != domain.cells:
            raise ValueError(
                f"queries.matrix: rows have {len(self.matrix[0]):,} weights, but the attributes "
                f"make {domain.cells:,} cells; give one weight for each cell"
            )
        boxes = list(self._boxes(domain))
        _require_few(listed, boxes)
        spans = (
            [box[a].kind if a in box else "total" for a in range(len(domain.shape))]
            for box in boxes
        )
        return [
            *([{"form": "matrix"}] if self.matrix else []),
            *({"form": "boxes", "spans": kinds} for kinds in spans),
            *([self._filters(domain)] if self.filters else []),
        ]

    def describe_tables(self, domain: Domain) -> list[dict[str, Any]]:
        """The same for `strategy: residual`, whose blocks name only the attributes they read."""
        if self.matrix:
            raise ValueError(
                "queries.matrix: rows weigh every cell, and `strategy: residual` keeps only "
                "tables; write them as `filters`, or drop `strategy`"
            )
        with _naming("queries.marginals"):
            if isinstance(self.marginals, int) and 0 < self.marginals <= len(domain.shape):
                limits.require_room_for_all(self.marginals, domain.shape)
        boxes = list(self._boxes(domain))
        filters = [self._filters(domain)] if self.filters else []
        filtered = [restricted_axes(domain, runs) for entry in filters for runs in entry["runs"]]
        with _naming("queries"):
            limits.require_room(dict.fromkeys([*map(tuple, boxes), *filtered]), domain.shape)
        _require_few(len(filtered), boxes)
        spans = ((list(box), [span.kind for span in box.values()]) for box in boxes)
        return [
            *({"form": "table", "axes": axes, "spans": kinds} for axes, kinds in spans),
            *filters,
        ]

    def _boxes(self, domain: Domain) -> Iterator[dict[int, Span]]:
        names = [attribute.name for attribute in domain.attributes]
        for kind in ("cells", "ranges", "prefixes"):
            if chosen := getattr(self, kind):
                with _naming(f"queries.{kind}"):
                    yield _spans(domain, kind, names if chosen is True else chosen)
        with _naming("queries.marginals"):
            tables: Any = self.marginals or []
            if isinstance(tables, int):
                if not 0 < tables <= len(names):
                    raise ValueError(f"a table has 1 to {len(names)} attributes, not {tables}")
                tables = combinations(names, tables)
            for table in tables:
                yield _spans(domain, "cells", table)

    def _filters(self, domain: Domain) -> dict[str, Any]:
        runs = []
        for name, condition in self.filters.items():
            with _naming(f"queries.filters.{name}"):
                if name == ALL_ANSWERS:
                    raise ValueError("that name asks for every answer; choose another")
                runs.append(parse_filter(domain, condition))
                if not all(runs[-1]):
                    raise ValueError("no cell passes this filter; loosen or remove it")
        return {"form": "filters", "names": list(self.filters), "runs": runs}


def _is_names(names: object) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)


def _require_few(listed: int, boxes: Sequence[dict[int, Span]]) -> None:
    count = listed + sum(math.prod(span.count for span in box.values()) for box in boxes)
    if count > MAX_QUERIES:
        raise ValueError(
            f"queries: {count:,} queries pass the limit of {MAX_QUERIES:,}; use fewer bins, "
            "or name fewer attributes, as in {ranges: [NAME]}"
        )


def _spans(domain: Domain, kind: Any, names: Sequence[str]) -> dict[int, Span]:
    """For each named attribute, in the domain's order."""
    spans = {}
    for axis in sorted(map(domain.axis, names)):
        attribute = domain.attributes[axis]
        spans[axis] = Span(kind if isinstance(attribute, Bins) else "cells", attribute.size)
        if spans[axis].kind != "cells" and attribute.size > MAX_ORDERED_BINS:
            raise ValueError(
                f"{attribute.name} has {attribute.size:,} bins, past the limit of "
                f"{MAX_ORDERED_BINS:,} for {kind}; use fewer"
            )
    if all(span.kind != kind for span in spans.values()) and kind != "cells":
        raise ValueError("categories have no order; name an attribute with bins, or ask for cells")
    return spans


@contextmanager
def _naming(setting: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{setting}: {error}") from None
