"""The settings that the sketches of vectors share: where vectors and labels come from."""

from typing import Any, Self

from pydantic import Field, StrictBool, StrictInt, StrictStr, field_validator, model_validator

from hushsketch.core.columns import CategoryColumn, Column, VectorColumn
from hushsketch.core.settings import (
    ALWAYS,
    FieldName,
    Listed,
    PinnedSection,
    SketchBudget,
    SketchConfig,
)
from hushsketch.runtime.embedding import PINNED_DIMENSION, PINNED_MODEL
from hushsketch.support.keys import canonical_key

MAX_DIMENSION = 16_384
MAX_COUNTERS = 2**24
_LARGEST_BOUND = 1e18

Range = tuple[float, float]


class LabelConfig(PinnedSection):
    """A field, and the public list of its values that are kept apart."""

    TERMS = {"field": ALWAYS, "values": ALWAYS}

    field: FieldName
    """The field that holds each record's class or segment."""
    values: Listed[StrictBool | StrictInt | StrictStr | float] = Field(
        min_length=1, max_length=4096
    )
    """The public list of its values. A record with any other value is skipped."""

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(canonical_key, self.values))

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.keys)) < len(self.values):
            raise ValueError('`values` lists a class twice (1, 1.0 and "1" are one); drop one')
        return self


class VectorSource(SketchConfig):
    TERMS = {"fields": None, "vector": None, "text": None, "dimension": None, "label": None}

    fields: Listed[FieldName] | None = Field(default=None, min_length=1, max_length=MAX_DIMENSION)
    """One numeric field for each coordinate. Give exactly one of `fields`, `vector` and `text`."""
    vector: FieldName | None = None
    """A field that holds the whole vector, as an array. It needs `dimension`."""
    text: FieldName | None = None
    """A field of raw text, which a built-in model turns into a vector. It needs the `text`
    extra."""
    dimension: int | None = Field(default=None, ge=1, le=MAX_DIMENSION, strict=True)
    """The length of `vector`."""
    label: LabelConfig | None = None
    """Keeps the points of each class apart, at no extra cost in budget."""

    @property
    def coordinates(self) -> int:
        return PINNED_DIMENSION if self.text else self.dimension or len(self.fields or ())

    @property
    def classes(self) -> int:
        return len(self.label.values) if self.label else 1

    def columns(self) -> dict[str, Column]:
        columns: dict[str, Column] = {
            "vector": VectorColumn(
                self.coordinates, self.vector, tuple(self.fields or ()), self.text
            )
        }
        if self.label:
            columns["label"] = CategoryColumn(self.label.field, self.label.keys)
        return columns

    def shared_params(self, **more: Any) -> dict[str, Any]:
        return {
            "version": 1,
            "dimension": self.coordinates,
            "fields": list(self.fields) if self.fields else None,
            **more,
            "labels": list(self.label.values) if self.label else None,
        } | ({"model": PINNED_MODEL} if self.text else {})

    def require_room(self, counters_per_class: int, setting: str) -> None:
        counters = counters_per_class * self.classes
        if counters > MAX_COUNTERS:
            raise ValueError(
                f"this needs {counters:,} counters, and the most is {MAX_COUNTERS:,}; "
                f"lower {setting}, or list fewer classes"
            )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.fields, self.vector, self.text].count(None) != 2:
            raise ValueError("give either `fields`, or `vector` and `dimension`, or `text`")
        if self.vector and self.dimension is None:
            raise ValueError("`vector` needs `dimension`, the length of each array")
        if self.text and self.dimension not in (None, PINNED_DIMENSION):
            raise ValueError(f"a `text` has {PINNED_DIMENSION} coordinates; drop `dimension`")
        if self.fields and self.dimension not in (None, len(self.fields)):
            raise ValueError(f"`fields` lists {len(self.fields)} coordinates; drop `dimension`")
        return self


class VectorConfig(VectorSource):
    """Of `distance` and `density`."""

    TERMS = {"bounds": None, "seed": 0}

    bounds: Range | Listed[Range] | None = None
    """`[low, high]` for all coordinates, or one such pair for each. Values outside are clamped."""
    seed: int = Field(default=0, ge=0, lt=2**53, strict=True)
    """The public seed of random directions. It has no bearing on the noise."""

    def shared_params(self, **more: Any) -> dict[str, Any]:
        bounds = [list(pair) for pair in self.ranges] or None
        return super().shared_params(bounds=bounds, **more) | {"seed": self.seed}

    def precision(self, allowance: SketchBudget) -> float:
        """Under pure DP: the inverse of the noise on a count of all classes, up to a constant."""
        return float(allowance.amount) / allowance.multiplicity / self.classes**0.5

    @property
    def ranges(self) -> tuple[Any, ...]:
        if not self.bounds:
            return ()
        return tuple(self.bounds) if isinstance(self.bounds[0], tuple) else (self.bounds,)

    @field_validator("bounds", mode="before")
    @classmethod
    def _pairs(cls, bounds: Any) -> Any:
        if bounds is None:
            return None
        nested = isinstance(bounds, list | tuple) and bounds and isinstance(bounds[0], list | tuple)
        pairs = [_range(pair) for pair in (bounds if nested else [bounds])]
        return tuple(pairs) if nested else pairs[0]

    @model_validator(mode="after")
    def _has_a_range_for_each(self) -> Self:
        if len(self.ranges) not in (0, 1, self.coordinates):
            raise ValueError(
                f"`bounds` has {len(self.ranges)} pairs for {self.coordinates} coordinates; "
                "give one pair for all, or one for each"
            )
        return self


def _range(pair: Any) -> Range:
    try:
        low, high = map(float, pair if isinstance(pair, list | tuple) else ())
    except (ValueError, TypeError, OverflowError):
        raise ValueError("write [low, high], or one such pair for each coordinate") from None
    if not -_LARGEST_BOUND <= low < high <= _LARGEST_BOUND or high - low < 1 / _LARGEST_BOUND:
        raise ValueError(
            f"[{low:g}, {high:g}] is no usable range; write [low, high] with low below high, "
            f"both finite and within {_LARGEST_BOUND:g} of zero"
        )
    return low, high
