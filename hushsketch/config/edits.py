"""The `edits` section: changes to a job that has published, each from a coming boundary on."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from hushsketch.config.lookups import Lookups
from hushsketch.config.sketch_types import MOST_SKETCHES, AnySketch, expanded
from hushsketch.config.time import Instant
from hushsketch.core.settings import ALWAYS, PinnedSection

SketchName = Annotated[str, Field(min_length=1, max_length=100)]


class EditConfig(PinnedSection):
    TERMS = {"start": ALWAYS, "epsilon": None, "delta": None, "sketches": {}, "lookups": {}}

    start: Instant
    """When the edit takes effect, as in `2025-01-31T00:00:00Z`. It must be the start of both a
    window and a budget period."""
    epsilon: float | None = Field(None, ge=1e-6, le=1e6, strict=True)
    """The job's epsilon from then on. By default it stays as it was."""
    delta: float | None = Field(None, ge=0, lt=1, strict=True)
    """The job's delta from then on. By default it stays as it was."""
    sketches: Annotated[
        dict[SketchName, AnySketch | None],
        Field(max_length=MOST_SKETCHES),
        AfterValidator(expanded),
    ] = {}
    """Sketches to add or to replace, by name, each with all its settings. `null` drops one."""
    lookups: Lookups = {}
    """Lookups to add or to replace, by name, each with all its settings."""

    @property
    def is_withdrawn(self) -> bool:
        return self.terms().keys() == {"start"}

    @field_validator("start")
    @classmethod
    def _has_offset(cls, start: Instant) -> Instant:
        if start.tzinfo is None or not 1800 <= start.year < 2400:
            raise ValueError("give a time with its offset, as in 2025-01-31T00:00:00Z")
        return start
