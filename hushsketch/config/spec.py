"""What a job computes, apart from where it runs."""

from collections.abc import Mapping
from datetime import tzinfo
from itertools import pairwise
from typing import Any, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from hushsketch.config.edits import EditConfig, SketchName
from hushsketch.config.expressions.formulas import Formulas, Use, formulas_of, uses_of
from hushsketch.config.input import WHOLE_VALUE, InputConfig, lies_in
from hushsketch.config.lookup_versions import LookupVersion, versions_of
from hushsketch.config.lookups import Lookups
from hushsketch.config.privacy import PrivacyConfig
from hushsketch.config.public_file import PublicFile
from hushsketch.config.sketch_types import MOST_SKETCHES, AnySketch, expanded, with_default_limit
from hushsketch.config.time import TimeConfig, ZoneName, zone_named
from hushsketch.core.columns import VectorColumn
from hushsketch.core.settings import Derived, Expression, Section
from hushsketch.core.summary import Guarantee
from hushsketch.support.durations import Duration


class Spec(Section):
    name: str = Field(min_length=1, max_length=100)
    """The job's name, which is shown in summaries and in Flink."""
    input: InputConfig = InputConfig()
    """How source records are encoded, where the default doesn't fit."""
    lookups: Lookups = {}
    """Public tables to join to each record, by name. A lookup called `product` gives fields such as
    `product.department`."""
    derive: Derived = {}
    """More fields, by name. Each is an SQL expression over one record."""
    where: Expression | None = None
    """Only the records for which this SQL condition holds are counted."""
    time: TimeConfig | None = None
    """The schedule of windows. Omit it for one undated summary of a file."""
    zone: ZoneName | None = None
    """The IANA time zone in which `where` and `derive` read times, for a job that has no `time`
    section. By default a column keeps its own zone."""
    privacy: PrivacyConfig
    """The budget, and whom it protects."""
    sketches: dict[SketchName, AnySketch] = Field(min_length=1, max_length=MOST_SKETCHES)
    """What to summarise, by the names that readers will use."""
    edits: tuple[EditConfig, ...] = Field((), max_length=256)
    """Changes to the budget, sketches and lookups of a job that has published, oldest first."""
    unconfirmed: tuple[str, ...] = ()
    """The settings that `hushsketch init` took from private data. The job publishes nothing until
    you have checked them and deleted this line."""

    _edited: "Spec | None" = None

    def editions(self) -> list[Self]:
        """The job as it starts, and after each edit. None of them has `edits`."""
        editions = self._editions()
        if any(edit.lookups for edit in self.edits):
            editions[0]._edited = self  # workers get the first, and need the later lookups too
        return editions

    def lookup_versions(self) -> list[LookupVersion]:
        job = self._edited or self
        return versions_of(job._editions(), job.edits)

    def _editions(self) -> list[Self]:
        editions = [self.model_copy(update={"edits": ()})]
        for edit in self.edits:
            last = editions[-1]
            budget = edit.model_dump(include={"epsilon", "delta"}, exclude_none=True)
            kept = {
                n: each for n, each in last.sketches.items() if each.part_of not in edit.sketches
            }
            sketches = {name: each for name, each in (kept | edit.sketches).items() if each}
            changes = {"privacy": last.privacy.model_copy(update=budget), "sketches": sketches}
            changes["lookups"] = last.lookups | edit.lookups
            editions.append(last.model_copy(update=changes))
        return editions

    @property
    def budget_period(self) -> Duration | None:
        """None when there is no unit, or its bounds hold forever."""
        unit = self.privacy.unit
        if unit is None or self.time is None or unit.per == "forever":
            return None
        if unit.per == "rollup":
            return self.time.longest_rollup
        return unit.per or self.time.longest_span

    @property
    def named_zone(self) -> tzinfo | None:
        name = self.time.zone if self.time else self.zone
        return zone_named(name) if name else None

    @property
    def guarantee(self) -> Guarantee:
        epsilon, delta, unit = self.privacy.epsilon, self.privacy.delta, self.privacy.unit
        if unit is None:
            return Guarantee(epsilon, delta, max_events=self.input.max_items or 1)
        per = str(self.budget_period or "forever")
        limited = any(sketch.limits() for sketch in self.sketches.values())
        limits = "none" if not limited else "some" if self.has_cap else "all"
        field = self.derive.get(unit.field, unit.field)
        return Guarantee(epsilon, delta, field, unit.max_events or 1, per, limits=limits)

    @property
    def titles(self) -> dict[str, dict[str, str]]:
        return {name: found for name, each in self.sketches.items() if (found := each.titles())}

    @property
    def has_cap(self) -> bool:
        """Whether `max_events` applies to any sketch."""
        unlimited = any(sketch.is_capped for sketch in self.sketches.values())
        return unlimited and self.privacy.unit is not None

    def formulas(self) -> tuple[Formulas, dict[str, Formulas]]:
        """Its own, and each sketch's. Raises ValueError, with the place, for a wrong expression."""
        time, unit = self.time, self.privacy.unit
        return formulas_of(
            self, self.sketches, time.field if time else None, unit.field if unit else None
        )

    @property
    def published_files(self) -> list[PublicFile]:
        """Those that its sketches name, in any edition."""
        sketches = (each for edition in self.editions() for each in edition.sketches.values())
        return [value for each in sketches for _, value in each if isinstance(value, PublicFile)]

    @property
    def text_columns(self) -> list[tuple[str, str]]:
        """The sketch and the role of each vector that a model makes from text."""
        return [
            (name, role)
            for name, sketch in self.sketches.items()
            for role, column in sketch.columns().items()
            if isinstance(column, VectorColumn) and column.text
        ]

    def uses(self) -> list[Use]:
        """The fields, of records or of lookups, that its unit, expressions and sketches read."""
        own, of_sketches = self.formulas()
        keys = [self.privacy.unit.field] if self.privacy.unit else []
        keys += [lookup.field for lookup in self.lookups.values()]
        uses: list[Use] = [(name, "text") for name in keys if (name, "text") not in own.derived]
        uses += own.fields()
        for name, sketch in self.sketches.items():
            formulas = of_sketches[name]
            for column in sketch.columns().values():
                uses += [use for use in uses_of(column) if use not in formulas.derived]
                if isinstance(column, VectorColumn) and column.vector is not None:
                    uses.append((column.vector, column.dimension))
            uses += formulas.fields()
        return uses

    @field_validator("time", mode="before")
    @classmethod
    def _has_more_than_a_zone(cls, time: Any) -> Any:
        if isinstance(time, Mapping) and time.keys() == {"zone"}:
            raise ValueError(
                "it needs a `window`; for one undated summary, write `zone` in place of `time`"
            )
        return time

    @field_validator("sketches", mode="before")
    @classmethod
    def _limits_default_to_auto(cls, sketches: Any, info: ValidationInfo) -> Any:
        """Before a sketch is checked, since what else it needs depends on its having a limit."""
        privacy = info.data.get("privacy")
        if not (privacy and privacy.unit and isinstance(sketches, Mapping)):
            return sketches
        if privacy.unit.max_events:
            return sketches
        return {name: with_default_limit(section) for name, section in sketches.items()}

    @field_validator("sketches")
    @classmethod
    def _expanded(cls, sketches: dict[str, Any]) -> dict[str, Any]:
        return expanded(sketches)

    @field_validator("edits", mode="before")
    @classmethod
    def _edited_limits_default_to_auto(cls, edits: Any, info: ValidationInfo) -> Any:
        def filled(edit: Any) -> Any:
            edit = dict(edit) if isinstance(edit, EditConfig) else edit
            if not (isinstance(edit, Mapping) and "sketches" in edit):
                return edit
            return {**edit, "sketches": cls._limits_default_to_auto(edit["sketches"], info)}

        return list(map(filled, edits)) if isinstance(edits, list | tuple) else edits

    @model_validator(mode="after")
    def _has_one_zone(self) -> Self:
        if self.time and self.zone:
            raise ValueError("zone: this job has windows, which share its zone; write `time.zone`")
        return self

    @model_validator(mode="after")
    def _can_limit(self) -> Self:
        for name, sketch in self.sketches.items():
            if self.privacy.unit is None and (sketch.limit or (parts := list(sketch.limits()))):
                place = name if sketch.limit else f"{name}.measures.{parts[0]}"
                raise ValueError(
                    f"sketches.{place}.limit: it bounds what one unit adds, and there is no "
                    "`privacy.unit`; name the field that identifies a person, or drop `limit`"
                )
        return self

    @model_validator(mode="after")
    def _edits_are_sound(self) -> Self:
        if self.edits and not (self.time and (self.budget_period or not self.privacy.unit)):
            raise ValueError(
                "edits: they start with a budget period, and this job has only one; give it "
                "`time` and a `per` that is a length, or use a new sink"
            )
        for place, (edit, (before, after)) in enumerate(
            zip(self.edits, pairwise(self.editions()), strict=True)
        ):
            try:
                if place and edit.start <= self.edits[place - 1].start:
                    raise ValueError("it must start after the edit before it")
                if (before.privacy.delta == 0) != (after.privacy.delta == 0):
                    raise ValueError("delta can't change to or from 0; use a new sink")
                if unknown := edit.sketches.keys() - before.sketches.keys() - after.sketches.keys():
                    raise ValueError(f"there is no sketch {min(unknown)!r} to drop; check its name")
                type(self).model_validate(dict(after))
            except ValueError as error:
                cause = (
                    error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
                )
                raise ValueError(f"edits.{place}: {cause.removeprefix('Value error, ')}") from None
        return self

    @model_validator(mode="after")
    def _can_correlate(self) -> Self:
        if self.time and self.time.running and self.privacy.delta == 0:
            raise ValueError(
                "time.running: only Gaussian noise gains from being correlated; give "
                "`privacy.delta` a value above 0, or use `rollups` for long totals"
            )
        return self

    @model_validator(mode="after")
    def _expressions_are_sound(self) -> Self:
        self.formulas()
        self.lookup_versions()
        return self

    @model_validator(mode="after")
    def _record_has_one_unit(self) -> Self:
        """Else which of a record's items count would depend on other units' items."""
        each, unit = self.input.each, self.privacy.unit
        if each is None or unit is None:
            return self
        formula = self.formulas()[0].derived.get((unit.field, "text"))
        names = [name for name, _ in formula.fields()] if formula else [unit.field]
        inner = [name for name in names if not lies_in(name, *self.input.key_and_headers)]
        if any(each == WHOLE_VALUE or lies_in(name, each) for name in inner):
            raise ValueError(
                "privacy.unit.field: with `input.each` a record must belong to one unit, so "
                "name a field outside the items, or the `input.key` or one of `input.headers`"
            )
        return self

    @model_validator(mode="after")
    def _can_name_keys(self) -> Self:
        for name, sketch in self.sketches.items():
            if not sketch.selects_names():
                continue
            setting = "top_keys" if hasattr(sketch, "top_keys") else "keys"
            if self.privacy.delta == 0:
                raise ValueError(
                    f"sketches.{name}.{setting}: naming unknown keys needs a `privacy.delta` "
                    f"above 0; with delta 0, give `{setting}` a public list of keys"
                )
            if not self.privacy.states_unit:
                raise ValueError(
                    f"privacy.unit: {name} publishes keys that it finds in the data, so say whom "
                    "that protects. Write `unit: {field: FIELD}`, with the field that identifies "
                    "a person. With `unit: event`, one person's own events can get her key "
                    f"published. A public list in `{setting}` needs neither"
                )
        return self
