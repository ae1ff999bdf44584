"""What every section of the job file, and every sketch's section, has in common."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from hushsketch.core.columns import Column
from hushsketch.core.released import Noise
from hushsketch.core.sketch import Blueprint, Sensitivity

T = TypeVar("T")
# A list in the settings is kept as a tuple. Type checkers must let callers pass either.
if TYPE_CHECKING:
    Listed = Sequence[T]
else:
    Listed = tuple[T, ...]

FieldName = Annotated[str, Field(min_length=1)]


def checked_limit(value: Any) -> float | str | None:
    if value is None or value == "auto":
        return value
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and 1e-12 <= float(value) <= 1e18:
            return float(value)
    raise ValueError(f"must be a finite number above 0, or auto, not {reprlib.repr(value)}")


LimitSetting = Annotated[
    Any,
    PlainValidator(checked_limit),
    WithJsonSchema(
        {"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"enum": ["auto", None]}]}
    ),
]

ALWAYS = object()
"""In `TERMS`: a setting that is written whatever its value."""
NEVER = object()
"""In `TERMS`: a setting that may change under a running job, as nothing published depends on it."""


Title = Annotated[str, Field(min_length=1, max_length=200)]
Expression = Annotated[str, Field(min_length=1, max_length=100_000)]
Derived = Annotated[dict[FieldName, Expression], Field(max_length=64)]


class LimitRequest(NamedTuple):
    value: float | str
    range: tuple[float, float] | None
    corrects: bool = True  # false for a part that gives no answers
    spanning: str | None = None  # "units", "distinct" or "per_unit", which don't add across spans


class SketchBudget(Protocol):
    """What a sketch may know of its slice of the budget, in order to choose its shape."""

    @property
    def pure(self) -> bool: ...  # whether its noise is Laplace

    @property
    def amount(self) -> Fraction: ...  # epsilon if pure, else rho

    @property
    def multiplicity(self) -> int: ...  # how many events' sensitivity its noise must cover

    def noise(self, bound: Sensitivity) -> Noise: ...


class Section(BaseModel):
    """Validators raise ValueError with the cause and the cure; the loader adds the field's path."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class PinnedSection(Section):
    """Settings that decide what is published, so that ledgers and saved state pin them.

    `TERMS` is their stored form. It maps each of the class's own settings to the value at which it
    is left out, or to `ALWAYS` or `NEVER`. A released entry must not change, even if the setting's
    default does. Map a new setting to the value that means what jobs did without it.
    """

    TERMS: ClassVar[Mapping[str, Any]] = {}

    def terms(self) -> dict[str, Any]:
        """These settings as plain JSON, in a form that later versions write alike."""
        return {
            name: _plain(getattr(self, name))
            for name, omitted in self._all_terms().items()
            if omitted is not NEVER and getattr(self, name) != omitted
        }

    @classmethod
    def _all_terms(cls) -> dict[str, Any]:
        tables = (vars(base).get("TERMS", {}) for base in reversed(cls.__mro__))
        return {name: omitted for table in tables for name, omitted in table.items()}

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if unlisted := sorted(cls.model_fields.keys() - cls._all_terms().keys()):
            raise TypeError(
                f"{cls.__name__}.TERMS doesn't list {', '.join(unlisted)}; map each setting to "
                "its default, to ALWAYS if it has none, or to NEVER if nothing published "
                "depends on it"
            )


def _requiring_type(schema: dict[str, Any]) -> None:
    """In Python a class tells its own type, but a job file must name it."""
    schema["required"] = list(dict.fromkeys(["type", *schema.get("required", ())]))
    schema["properties"]["type"].pop("default", None)


class SketchConfig(PinnedSection, ABC):
    """A sketch's section of a job file. A type adds `type: Literal[NAME]` and its own settings."""

    model_config = ConfigDict(json_schema_extra=_requiring_type)

    TERMS = {
        "type": ALWAYS,
        "share": 1.0,
        "limit": None,
        "title": NEVER,
        "where": None,
        "derive": {},
    }

    share: float = Field(default=1.0, ge=1e-6, le=1e6)
    """This sketch's weight in the job's budget. Beside one other sketch, 3 gives it three
    quarters."""
    limit: LimitSetting = None
    """The most that one unit may add to this sketch in a budget period. It needs
    `privacy.unit.field`. The default is `auto`, which chooses a limit privately, unless the job
    sets `max_events`."""
    title: Title | None = None
    """What reports call this sketch. The default is its name."""
    where: Expression | None = None
    """This sketch counts only the records for which this SQL condition holds."""
    derive: Derived = {}
    """More fields for this sketch alone, by name. Each is an SQL expression over one record."""

    @abstractmethod
    def columns(self) -> dict[str, Column]:
        """What the sketch reads from a record, by the role names that its `update` uses."""

    @abstractmethod
    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        """Settle every public choice, given the sketch's slice of the budget.

        This runs once, where the job is assembled. Raise ValueError for settings that can't work.
        """

    def check_bounds(self) -> None:
        """Raises ValueError for settings that need a `limit` which they don't have.

        A job calls it after filling in the default limit, which settings made alone can't know.
        """

    def expanded(self, name: str) -> dict[str, Self]:
        """The sketches that it stands for, by name. Each of those stands for itself alone."""
        return {name: self}

    @property
    def part_of(self) -> str | None:
        """The name of the sketch that this one was `expanded` from, unless that is its own."""
        return None

    def selects_names(self) -> bool:
        """Whether the release names keys from an unknown domain, which spends delta."""
        return False

    @classmethod
    def lacks_limit(cls, settings: Mapping[str, Any]) -> bool:
        """Whether these settings, not yet checked, leave any part of the sketch without one."""
        return settings.get("limit") is None

    def limits(self) -> dict[str, LimitRequest]:
        """By part of the sketch, where "" is all of it."""
        return {} if self.limit is None else {"": LimitRequest(self.limit, self.limit_range())}

    def limit_range(self) -> tuple[float, float] | None:
        """For a `KeyedSketch`, the least and most that `auto` tries. None counts events."""
        return None

    def with_limit(self, part: str, limit: float | str) -> Self:
        """A copy with this limit on that part, for `evaluate` to try."""
        return self.model_copy(update={"limit": limit})

    def parts(self) -> list[str]:
        """What can have a limit of its own."""
        return [""]

    @property
    def is_capped(self) -> bool:
        """Whether `max_events` bounds any part of it."""
        return not self.limits().keys() >= set(self.parts())

    def titles(self) -> dict[str, str]:
        """By part."""
        return {"": self.title} if self.title else {}


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int() | float():
            return value
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case set() | frozenset():
            return sorted(map(_plain, value))
    if hasattr(value, "terms"):
        return _plain(value.terms())
    # Its str() could differ between runs or hide a change, and the ledger compares terms.
    raise TypeError(f"a {type(value).__name__} has no stored form; give it a `terms()` method")
