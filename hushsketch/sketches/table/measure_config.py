"""One of a table's `measures` in the job file."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from hushsketch.config.expressions.syntax import parse
from hushsketch.core.settings import (
    NEVER,
    Expression,
    FieldName,
    LimitSetting,
    PinnedSection,
    Title,
)
from hushsketch.privacy.bounding.keyed import auto_range

_KINDS = ("count", "distinct", "sum", "mean", "quantiles", "per_unit")
# Larger limits would make these kinds' steps too coarse.
_AUTO_RANGES = {"mean": (1, 32), "per_unit": (1, 64)}

Bound = Annotated[float, Field(ge=-1e18, le=1e18)]


class MeasureConfig(PinnedSection):
    """One column of a `table`. Give exactly one kind of measure, such as `sum`."""

    TERMS = dict.fromkeys([*_KINDS, "where", "bounds", "bins", "limit"]) | {
        "share": 1.0,
        "title": NEVER,
    }

    count: Literal["events", "units"] | None = None
    """Count events, or the distinct units that they come from."""
    distinct: FieldName | None = None
    """Count the distinct values of this field. Each value must belong to one unit, as an order's id
    does."""
    sum: FieldName | None = None
    """Add up this field, which may be negative."""
    mean: FieldName | None = None
    """Average this field over events."""
    quantiles: FieldName | None = None
    """Answer any quantile of this field."""
    per_unit: FieldName | None = None
    """Add up this field for each unit, and answer the mean and variance of those totals. An
    `experiment` compares these."""
    where: Expression | None = None
    """This measure counts only the records for which this SQL condition holds."""
    bounds: tuple[Bound, Bound] | None = None
    """`[low, high]`. Each value is clamped to this range, or for `per_unit` each unit's total.
    `mean`, `quantiles` and `per_unit` need it, and so does a `sum` that has no limit."""
    bins: Literal[16, 64, 256, 1024, 4096] | None = None
    """How many bins `quantiles` divides `bounds` into. The default is 1,024 for a table of up to
    256 public keys, and otherwise 256."""
    limit: LimitSetting = None
    """The most that one unit adds in a budget period, or `auto`. The default is the table's."""
    share: float = Field(default=1.0, ge=1e-6, le=1e6)
    """This measure's weight in the table's budget."""
    title: Title | None = None
    """What reports call this measure. The default is its name."""

    @field_validator("where")
    @classmethod
    def _is_one_expression(cls, where: str | None) -> str | None:
        """Its table puts it inside another."""
        if where is not None:
            parse(where)
        return where

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [getattr(self, kind) for kind in _KINDS].count(None) != len(_KINDS) - 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        if self.bounds and not self.bounds[1] - self.bounds[0] >= 1e-12:
            raise ValueError("`bounds` are [low, high], with the low one first")
        if self.bounds and (self.count or self.distinct):
            raise ValueError("a count has no `bounds`; drop them, or bound a unit with `limit`")
        if not self.bounds and (self.mean or self.quantiles or self.per_unit):
            raise ValueError("it needs `bounds`, such as [0, 50]; values beyond them are clamped")
        if self.bins and not self.quantiles:
            raise ValueError("only quantiles have `bins`; drop it")
        return self

    @property
    def kind(self) -> str:
        return self.count or next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def field(self) -> str | None:
        """That it reads as a number."""
        return self.sum or self.mean or self.quantiles or self.per_unit

    @property
    def largest(self) -> float | None:
        return self.bounds and max(map(abs, self.bounds))

    @property
    def auto_range(self) -> tuple[float, float]:
        return _AUTO_RANGES.get(self.kind) or auto_range(self.largest, counts=not self.sum)
