"""The `time` section: the public schedule of windows."""

from datetime import UTC, date, datetime, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from hushsketch.core.draws import MOST_RUNNING
from hushsketch.core.settings import ALWAYS, NEVER, FieldName, PinnedSection
from hushsketch.support.durations import PATTERN, Duration, made_of


def zone_named(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone; use a name like Europe/Paris") from None


ZoneName = Annotated[str, AfterValidator(lambda name: zone_named(name) and name)]
Length = Annotated[
    Duration,
    PlainValidator(lambda value: value if isinstance(value, Duration) else Duration.parse(value)),
    PlainSerializer(str, return_type=str),
    WithJsonSchema({"type": "string", "pattern": PATTERN}),
]
Instant = Annotated[datetime, WithJsonSchema({"type": "string"})]

_YEARS = range(1800, 2400)
_MOST_SLIDING = 400  # windows, all of which are merged for each release


class TimeConfig(PinnedSection):
    TERMS = {
        "field": None,
        "format": None,
        "zone": "UTC",
        "start": None,
        "window": ALWAYS,
        "rollups": (),
        "sliding": (),
        "running": None,
        "shares": None,
        # None of these can put one event into two windows, or change what a summary means.
        "end": NEVER,
        "clock": NEVER,
        "grace": NEVER,
        "max_ahead": NEVER,
    }

    field: FieldName | None = None
    """The field that holds each event's time. The default is the Kafka record's timestamp."""
    format: str | None = None
    """How `field` is written: a strptime pattern, `epoch-s`, `epoch-ms`, `epoch-us`, `epoch-ns` or
    `epoch-days`. Put `local-` before an epoch format if its numbers count local time in `zone`. By
    default, epoch numbers and ISO 8601 are read."""
    zone: ZoneName = "UTC"
    """The IANA time zone of times without an offset, and of days, weeks and months."""
    start: Instant | None = None
    """When the first window starts. A file and `clock: replay` need it. By default a live job
    begins at the next boundary between windows."""
    end: Instant | None = None
    """When the last window ends. That instant is not included. A file and `clock: replay` need it,
    and by default a live job never ends."""
    window: Length
    """The length of a window, such as `1d`. The units are `s`, `m`, `h`, `d`, `w` and `mo`."""
    rollups: tuple[Length, ...] = Field((), max_length=8)
    """Longer windows that get summaries of their own, such as `[1w, 1mo]`. List them in rising
    order. Each must be a multiple of `window`."""
    sliding: tuple[Length, ...] = Field((), max_length=4)
    """Spans that end with every window. With daily windows, `[7d]` publishes a summary of the last
    seven days each day."""
    running: Length | None = None
    """Keeps the noise of totals to date low. The totals start again after this length of time."""
    shares: tuple[Annotated[float, Field(ge=1e-6, le=1e6)], ...] | None = None
    """How to divide the budget. Give one weight for the window, then one for each rollup and each
    sliding span. By default they are equal."""
    clock: Literal["live", "replay"] = "live"
    """What closes windows. `live` uses the wall clock, and `replay` uses the records that
    `hushsketch replay` writes after each window."""
    grace: Length | None = None
    """How long after its end a live window still takes records. The default is a tenth of a window,
    but at least `2s` and at most `1m`."""
    max_ahead: Length = Duration(1, "h")
    """A live job skips a record whose time is more than this far ahead of the wall clock."""

    @property
    def tzinfo(self) -> tzinfo:
        return zone_named(self.zone)

    @property
    def lengths(self) -> tuple[Duration, ...]:
        """By tier."""
        return self.window, *self.rollups, *self.sliding

    @property
    def longest_rollup(self) -> Duration:
        """Or the window, if there is none."""
        return (self.window, *self.rollups)[-1]

    @property
    def longest_span(self) -> Duration:
        """Of any kind."""
        spans = self.longest_rollup, *self.sliding, self.running or self.window
        return max(spans, key=lambda length: length.millis)

    def noun(self, tier: int) -> str:
        return "sliding span" if tier > len(self.rollups) else "rollup" if tier else "window"

    @property
    def grace_millis(self) -> int:
        """By default a tenth of a window, between 2 seconds and a minute."""
        if self.grace is not None:
            return self.grace.millis
        return min(max(self.window.millis // 10, 2000), 60_000)

    @field_validator("start", "end", mode="before")
    @classmethod
    def _in_zone(cls, value: Any, info: ValidationInfo) -> datetime | None:
        if value is None:
            return None
        try:
            moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value)
        except (TypeError, ValueError):
            raise ValueError(f"{value!r} is not a time; write 2025-01-31T00:00:00Z") from None
        if moment.year not in _YEARS:
            raise ValueError(f"the year must lie between {_YEARS[0]} and {_YEARS[-1]}")
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone_named(info.data.get("zone", "UTC")))
        return moment.astimezone(UTC)

    @field_validator("window")
    @classmethod
    def _long_enough(cls, window: Duration) -> Duration:
        if window.millis < 1000:
            raise ValueError("a window must last at least 1s")
        return window

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.start and self.end and self.end <= self.start:
            raise ValueError("`end` must come after `start`")
        if self.clock == "replay" and not (self.start and self.end):
            raise ValueError("`clock: replay` needs `start` and `end`: the data can't set them")
        if self.shares is not None and len(self.shares) != len(self.lengths):
            raise ValueError(
                f"`shares` needs {len(self.lengths)} here: one for the window, and one for "
                "each of `rollups` and `sliding`"
            )
        return self

    @model_validator(mode="after")
    def _spans_hold_windows(self) -> Self:
        spans = [("sliding", each, _MOST_SLIDING) for each in self.sliding]
        spans += [("running", self.running, MOST_RUNNING)] if self.running else []
        for name, length, most in spans:
            uneven = name == "sliding" and length.millis % self.window.millis
            if uneven or length.millis <= self.window.millis or not self.window.divides(length):
                raise ValueError(
                    f"`{name}` must be a whole number of windows, at least 2, and {length} is not "
                    f"a longer multiple of {self.window}"
                )
            if length.millis > most * self.window.millis:
                raise ValueError(
                    f"`{name}` may hold {most:,} windows; shorten it, or lengthen `window`"
                )
        if len({each.millis for each in self.sliding}) < len(self.sliding):
            raise ValueError("`sliding` lists a length twice; drop one")
        return self

    @model_validator(mode="after")
    def _rollups_fit(self) -> Self:
        for tier, longer in enumerate(self.rollups, 1):
            shorter = self.lengths[made_of(self.lengths, tier)]
            if longer.millis <= self.lengths[tier - 1].millis or not shorter.divides(longer):
                raise ValueError(
                    f"each of `rollups` must be longer than the one before it and a multiple of "
                    f"`window`, and {longer} is not"
                )
            mixed = longer.follows_calendar and not shorter.follows_calendar
            if mixed and self.zone != "UTC" and not shorter.divides(Duration(1, "h")):
                raise ValueError(
                    f"days in {self.zone} may last 23 or 25 hours, which {shorter} doesn't "
                    "divide; drop `zone`, or write `rollups` in hours"
                )
        return self
