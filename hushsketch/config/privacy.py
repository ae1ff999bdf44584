"""The `privacy` section: the budget and whom it protects."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from hushsketch.config.time import Length
from hushsketch.core.settings import ALWAYS, FieldName, PinnedSection
from hushsketch.support.durations import Duration


class UnitConfig(PinnedSection):
    TERMS = {"field": ALWAYS, "max_events": 1, "per": None}

    field: FieldName
    """The field that names the person, device or account to protect."""
    max_events: int | None = Field(None, ge=1, le=100_000, strict=True)
    """Bound the sketches that have no `limit` by a fair sample of this many events in a period."""
    per: Length | Literal["forever", "rollup"] | None = None
    """The budget period; by default the longest span. `rollup` is the longest window or rollup."""

    def terms(self) -> dict[str, Any]:
        """Defaults aren't written here: they show as each sketch's `limit`, and as a length."""
        unstated = None, "rollup"
        return {n: v for n, v in super().terms().items() if n == "field" or v not in unstated}

    @field_validator("per", mode="before")
    @classmethod
    def _period(cls, value: object) -> object:
        if value in (None, "forever", "rollup"):
            return value
        period = value if isinstance(value, Duration) else Duration.parse(value)
        if period.millis < 1000:
            raise ValueError("a budget period must last at least 1s")
        return period


def _or_event(schema: dict[str, Any]) -> None:
    schema["anyOf"].append({"const": "event"})


class PrivacyConfig(PinnedSection):
    TERMS = {"epsilon": ALWAYS, "delta": ALWAYS, "unit": None}

    epsilon: float = Field(ge=1e-6, le=1e6)
    """The budget for everything that the job publishes about one event or unit."""
    delta: float = Field(ge=0, lt=1)
    """0 gives pure differential privacy. Otherwise keep it far below 1 / (number of people)."""
    unit: UnitConfig | None = Field(None, json_schema_extra=_or_event)
    """Whom to protect: all the events of a unit, or with `event` each event alone."""

    @property
    def states_unit(self) -> bool:
        """`unit` is None both where it is left out and where it is `event`."""
        return "unit" in self.model_fields_set

    @model_validator(mode="before")
    @classmethod
    def _null_states_nothing(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("unit") is None:
            return {name: value for name, value in given.items() if name != "unit"}
        return given

    @field_validator("unit", mode="before")
    @classmethod
    def _event_or_field(cls, unit: object) -> object:
        if isinstance(unit, str) and unit != "event":
            raise ValueError(f"write `{{field: {unit}}}` to protect each {unit}, or `event`")
        return None if unit == "event" else unit

    @field_validator("epsilon", "delta", mode="before")
    @classmethod
    def _not_boolean(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("must be a number")
        return value
