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
    """The field that names the person, device or account to protect. A record without it is
    skipped."""
    max_events: int | None = Field(None, ge=1, le=100_000, strict=True)
    """Gives each sketch that has no `limit` a random sample of at most this many of a unit's events
    in each budget period. Without it, those sketches have `limit: auto`."""
    per: Length | Literal["forever", "rollup"] | None = None
    """The budget period, which is the time over which one epsilon and delta cover a unit. Write a
    length, `forever`, or `rollup` for the longest window or rollup. The default is the job's
    longest window, rollup, sliding span or running span."""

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
    """The budget for everything that the job publishes about one event, or about one unit in one
    budget period. A smaller one is more private, and 1 is a usual choice."""
    delta: float = Field(ge=0, lt=1)
    """Roughly, the chance that the bound of `epsilon` fails. Keep it far below 1 divided by the
    number of people. 0 gives pure differential privacy."""
    unit: UnitConfig | None = Field(None, json_schema_extra=_or_event)
    """Whom to protect. `{field: NAME}` protects all the events of each unit, and `event` protects
    each event alone. The default protects events, but a job that finds its keys in the data must
    say which it wants."""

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
