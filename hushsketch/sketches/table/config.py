"""The `table` sketch's section of the job file."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from hushsketch.core.columns import EVERY_RECORD, CategoryColumn, Column, KeyColumn, NumberColumn
from hushsketch.core.compound import compound_key
from hushsketch.core.settings import (
    ALWAYS,
    FieldName,
    LimitRequest,
    Listed,
    PinnedSection,
    SketchBudget,
    SketchConfig,
)
from hushsketch.core.sketch import PART_OF, Blueprint
from hushsketch.privacy.bounding.keyed import auto_range, step_under
from hushsketch.sketches.table.layout import FINDER, NOT_ADDITIVE, MeasureLayout
from hushsketch.sketches.table.measure_config import MeasureConfig
from hushsketch.support.keys import canonical_key

_MOST_KEYS, _MOST_CELLS = 1_000_000, 1 << 24
_UNIT_KEYS = 1024
_FEW_KEYS = 256  # up to here quantiles get finer bins
_FINDER_LIMIT = 1.5
_ROWS_WEIGHT = 2  # in a table's budget, where each subtotal has 1
_KEYS_NOISE = 100_000  # leaves a wide margin on both sides of the count at which a table is full

Fields = Annotated[
    Listed[FieldName], BeforeValidator(lambda by: [by] if isinstance(by, str) else by)
]
Scalar = str | bool | int | float
MeasureName = Annotated[str, Field(min_length=1, max_length=100)]


class Subtotal(PinnedSection):
    """What `TableConfig.expanded` writes on the table that it makes of one of `subtotals`."""

    TERMS = {"of": ALWAYS, "by": ALWAYS}

    of: str
    by: Fields


class TableConfig(SketchConfig):
    """The settings of a `table`: counts, sums, means and quantiles for each group of records."""

    TERMS = {"by": (), "keys": None, "measures": ALWAYS, "subtotals": (), "subtotal": None}

    type: Literal["table"] = "table"
    by: Fields = Field(default=(), max_length=8)
    """The fields to group by. Omit it for one row."""
    keys: Listed[Scalar | Listed[Scalar]] | None = Field(
        default=None, min_length=1, max_length=_MOST_KEYS
    )
    """The public list of rows. If `by` has several fields, each row is a list of their values. By
    default the rows are found privately, and rare ones are left out."""
    measures: dict[MeasureName, MeasureConfig] = Field(min_length=1, max_length=32)
    """The table's columns, by the names that readers will use."""
    subtotals: Listed[Fields] = Field(default=(), max_length=16)
    """Coarser groupings to publish too. Each is a list of some of the fields in `by`, and an empty
    list is the grand total."""
    subtotal: SkipJsonSchema[Subtotal | None] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.keys and any(len(row) != len(self.by) for row in self.rows):
            raise ValueError(f"each of `keys` needs a value for each of the {len(self.by)} in `by`")
        if len(set(self.rows)) < len(self.rows):
            raise ValueError('`keys` lists a key twice; 1, 1.0 and "1" are one key')
        "".join(map("".join, self.rows)).encode()  # a lone surrogate raises a ValueError
        if self.keys and math.prod(map(len, self._values())) >= 2**62:
            raise ValueError("`keys` has too many distinct values; group by fewer fields")
        groupings = [*self.subtotals, *([self.subtotal.by] if self.subtotal else [])]
        for fields in groupings:
            if not set(fields) <= set(self.by) or len(set(fields)) < len(fields):
                raise ValueError(f"subtotals: {list(fields)} must be different fields from `by`")
        if len({frozenset(each) for each in (self.by, *self.subtotals)}) <= len(self.subtotals):
            raise ValueError(
                "subtotals: each must differ from `by` and from the others; write "
                "[[country], []] for a subtotal by country and a grand total"
            )
        for name in self.measures:
            if set(name) & set("/:[]()"):
                raise ValueError(
                    f"measures.{name}: a name can't hold any of / : [ ] ( ); rename it"
                )
        return self

    def check_bounds(self) -> None:
        for name, measure in self.measures.items():
            if measure.limit or self.limit:
                continue
            if measure.kind in NOT_ADDITIVE:
                what = "counting units" if measure.count else f"`{measure.kind}`"
                raise ValueError(
                    f"measures.{name}: {what} needs a `privacy.unit.field`, and beside "
                    "`max_events` a `limit` such as 3"
                )
            if measure.sum and not measure.bounds:
                raise ValueError(
                    f"measures.{name}: a sum needs `bounds` on each value, such as [0, 500], or "
                    "with `privacy.unit` a `limit`"
                )

    @property
    def rows(self) -> list[tuple[str, ...]]:
        listed = (key if isinstance(key, tuple) else (key,) for key in self.keys or ())
        return [tuple(map(canonical_key, key)) for key in listed]

    @property
    def grouping(self) -> tuple[str, ...]:
        """A subtotal of listed rows reads all of `by`, so that it counts only those rows."""
        return tuple(self.subtotal.by if self.subtotal else self.by)

    @property
    def part_of(self) -> str | None:
        return self.subtotal.of if self.subtotal else None

    def expanded(self, name: str) -> dict[str, Self]:
        """A measure's `where` becomes a derived field, and each subtotal a table of its own."""
        derive = self.derive | {
            _condition(own): f"case when (\n{each.where}\n) then 1 end"
            for own, each in self.measures.items()
            if each.where
        }
        share = max(self.share / (_ROWS_WEIGHT + len(self.subtotals)), 1e-6)
        common = {"derive": derive, "subtotals": (), "share": share}
        own_share = _ROWS_WEIGHT * share if self.subtotals else self.share
        tables = {name: self.model_copy(update=common | {"share": own_share})}
        for fields in self.subtotals:
            words = f"by {', '.join(fields)}" if fields else "in total"
            changes = {
                "by": self.by if self.keys else fields,
                "subtotal": Subtotal(of=name, by=fields),
                "title": self.title and f"{self.title}, {words}"[:200],
            }
            own = ".".join([name, "by", *fields] if fields else [name, "total"])
            if own in tables or len(own) > 100:
                raise ValueError(f"{own!r} can't name a subtotal; give its fields shorter names")
            tables[own] = self.model_copy(update=common | changes)
        return tables

    def columns(self) -> dict[str, Column]:
        columns: dict[str, Column] = {
            f"by{place}": KeyColumn(field, optional=True) for place, field in enumerate(self.by)
        }
        for place, values in enumerate(self._values()):
            columns[f"by{place}"] = CategoryColumn(self.by[place], values)
        for name, measure in self.measures.items():
            if measure.field:
                columns[f"value/{name}"] = NumberColumn(measure.field, optional=True)
            if measure.distinct:
                columns[f"distinct/{name}"] = KeyColumn(measure.distinct, optional=True)
            if measure.where:
                columns[f"where/{name}"] = NumberColumn(_condition(name), optional=True)
        return columns or {"every": NumberColumn(EVERY_RECORD)}

    def selects_names(self) -> bool:
        return bool(self.by) and self.keys is None

    def parts(self) -> list[str]:
        return list(self.measures)

    @classmethod
    def lacks_limit(cls, settings: Mapping[str, Any]) -> bool:
        measures = settings.get("measures")
        own = measures.values() if isinstance(measures, Mapping) else ()
        limits = (m.get("limit") if isinstance(m, Mapping) else getattr(m, "limit", 0) for m in own)
        return super().lacks_limit(settings) and None in limits

    def limits(self) -> dict[str, LimitRequest]:
        requests = {
            name: LimitRequest(
                limit,
                measure.auto_range,
                spanning=measure.kind if measure.kind in NOT_ADDITIVE else None,
            )
            for name, measure in self.measures.items()
            if (limit := measure.limit or self.limit)
        }
        if requests and self._selecting() == FINDER:
            requests[FINDER] = LimitRequest(_FINDER_LIMIT, auto_range(None, counts=True), False)
        return requests

    def with_limit(self, part: str, limit: float | str) -> Self:
        changed = self.measures[part].model_copy(update={"limit": limit})
        return self.model_copy(update={"measures": self.measures | {part: changed}})

    def titles(self) -> dict[str, str]:
        own = {name: measure.title for name, measure in self.measures.items() if measure.title}
        return super().titles() | own

    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        measures, selecting = dict(sorted(self.measures.items())), self._selecting()
        if selecting == FINDER:
            share = min(sum(each.share for each in measures.values()) / 2, 1e6)
            counted = "units" if self.limits() else "events"
            measures[FINDER] = MeasureConfig.model_validate({"count": counted, "share": share})
        layouts = [self._layout(name, each) for name, each in measures.items()]
        if (cells := len(self.rows) * sum(each.cells for each in layouts)) > _MOST_CELLS:
            raise ValueError(
                f"its keys and measures make {cells:,} cells, and the limit is {_MOST_CELLS:,}; "
                "list fewer `keys`, or give quantiles fewer `bins`"
            )
        params: dict[str, Any] = {
            "by": list(self.grouping),
            "keys": None if selecting else self._listed(self.grouping),
            "measures": [each.params() for each in layouts],
            "selecting": selecting,
            "keys_share": self._keys_share(layouts, allowance) if selecting else 0,
        }
        if self.subtotal:
            params[PART_OF] = self.subtotal.of
        if self.subtotal and self.keys:
            params["within"] = {"by": list(self.by), "keys": self._listed(self.by)}
        return Blueprint("table", params)

    def _selecting(self) -> str | None:
        """Counts of units find the most keys for their noise."""
        if not self.selects_names():
            return None
        counts = [
            (each.count != "units", name)
            for name, each in self.measures.items()
            if each.count and not each.where
        ]
        return min(counts)[1] if counts else FINDER

    def _layout(self, name: str, measure: MeasureConfig) -> MeasureLayout:
        request, unit_keys = self.limits().get(name), 0
        if request:
            assert request.range
            most = request.range[1] if isinstance(request.value, str) else request.value
            step = step_under(most, 21)
            unit_keys = _UNIT_KEYS * self.selects_names()
        elif measure.sum:
            step = step_under(measure.largest or 1, 21)
        else:
            step = 2.0**-16 if measure.mean else 1.0
        few = not self.selects_names() and len(self.rows) <= _FEW_KEYS
        bins = (measure.bins or (1024 if few else 256)) if measure.quantiles else 0
        return MeasureLayout(
            name, measure.kind, measure.share, step, measure.bounds, bins, unit_keys, bool(request)
        )

    def _keys_share(self, layouts: list[MeasureLayout], allowance: SketchBudget) -> float:
        keys = max(math.hypot(*(each.unit_keys for each in layouts)), allowance.multiplicity)
        needed = (keys / _KEYS_NOISE) ** 2 / 2 / float(allowance.amount)
        least = 1e-3 if self.limits() else 1e-4  # leaves room for thinner tiers, and for edits
        return min(2.0 ** math.ceil(math.log2(max(needed, least))), 0.25)

    def _values(self) -> list[tuple[str, ...]]:
        """Each field's distinct public values."""
        return [tuple(sorted(set(values))) for values in zip(*self.rows, strict=True)]

    def _listed(self, fields: Sequence[str]) -> list[str]:
        """The public keys by these fields, each once."""
        places = range(len(fields)) if fields == self.by else [*map(self.by.index, fields)]
        rows = (tuple(row[place] for place in places) for row in self.rows or [()])
        return list(dict.fromkeys(row[0] if len(row) == 1 else compound_key(row) for row in rows))


def _condition(measure: str) -> str:
    return f"measures.{measure}.where"
