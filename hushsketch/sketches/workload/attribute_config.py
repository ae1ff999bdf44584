"""The attributes of a `workload` sketch: numeric bins or categories."""

from collections import Counter
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from hushsketch.core.columns import CategoryColumn, Column, NumberColumn
from hushsketch.core.settings import Listed, PinnedSection
from hushsketch.sketches.workload.domain import MAX_ATTRIBUTE_SIZE
from hushsketch.support.keys import canonical_key

# A category is kept as text. Type checkers must let callers pass numbers too.
if TYPE_CHECKING:
    Category = str | float
else:
    Category = Annotated[
        str,
        BeforeValidator(canonical_key),
        WithJsonSchema({"type": ["string", "number", "boolean"]}),
    ]
Edge = Annotated[float, Field(ge=-1e100, le=1e100)]


class AttributeConfig(PinnedSection):
    """The public values or bins of one of a `workload`'s fields."""

    TERMS = {"range": None, "bins": None, "edges": None, "values": None, "other": None}

    range: tuple[Edge, Edge] | None = None
    """`[low, high]`, which is cut into `bins` equal bins. Values outside it count in the nearest
    bin."""
    bins: int | None = Field(default=None, ge=1, le=MAX_ATTRIBUTE_SIZE, strict=True)
    """How many equal bins `range` has."""
    edges: Listed[Edge] | None = Field(
        default=None, min_length=2, max_length=MAX_ATTRIBUTE_SIZE + 1
    )
    """The rising edges of uneven bins, in place of `range` and `bins`."""
    values: Listed[Category] | None = Field(
        default=None, min_length=1, max_length=MAX_ATTRIBUTE_SIZE
    )
    """The categories. A record with any other value is skipped, unless `other` is set."""
    other: Category | None = None
    """The name of one more category, which counts all unlisted values."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = set(self.terms())
        if given not in ({"range", "bins"}, {"edges"}, {"values"}, {"values", "other"}):
            raise ValueError(
                "give `range` and `bins`, or `edges`, or `values` and perhaps `other`, "
                "as in {range: [0, 64], bins: 64} or {values: [JFK, LGA]}"
            )
        if any(low >= high for low, high in pairwise(self.range or self.edges or ())):
            raise ValueError(f"`{'range' if self.range else 'edges'}` must rise from low to high")
        if self.range and self.bins:
            low, high = self.range
            if (high - low) / self.bins <= 1e-15 * max(abs(low), abs(high), 1e-100):
                raise ValueError("these bins are too narrow to tell apart; use fewer `bins`")
        if self.values:
            if "" in self.values:
                raise ValueError("empty text is a missing value, so it can't be one of `values`")
            value, uses = Counter([*self.values, self.other]).most_common(1)[0]
            if uses > 1:
                raise ValueError(f"the category {value!r} appears twice; list each one once")
        return self

    def column(self, field: str) -> Column:
        if self.values is None:
            return NumberColumn(field)
        names = tuple(map(str, self.values))
        return CategoryColumn(field, names, keep_unlisted=self.other is not None)

    def describe(self, name: str) -> dict[str, Any]:
        return {"name": name, **self.terms()}
