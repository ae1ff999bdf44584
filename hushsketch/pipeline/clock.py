"""When windows close. A seal at time T closes the windows that end by T."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from hushsketch.support.errors import JobError
from hushsketch.support.instants import BEGINNING, FOREVER, from_millis, iso, now_millis, to_millis

if TYPE_CHECKING:
    from hushsketch.privacy.publication.design import Design

# A tombstone with this header is a seal under `clock: replay`. Its value is 8 bytes, big-endian.
SEAL_HEADER = "hushsketch-seal"

_ZONE_STEP = 15 * 60_000  # every time zone's offset is a multiple of this
_PROBE_MILLIS = 500
_HORIZON_STEPS = 64


def logged_seal(record: Any) -> int | None:
    """The time of a Kafka record that is a seal."""
    seal = dict(record.headers).get(SEAL_HEADER) if record.value is None else None
    return int.from_bytes(seal, signed=True) if seal and len(seal) == 8 else None


@dataclass(frozen=True)
class Clock:
    """Live, seals follow the wall clock. Otherwise they come from the log or the end of input."""

    live: bool = False
    first: int = BEGINNING  # the start of the first window that a fresh run releases
    end: int = FOREVER
    origin: int = 0
    tick: int = 1  # every boundary between windows is origin + a multiple of this
    grace: int = 0
    max_ahead: int = FOREVER
    cutover: int = FOREVER  # the job's `source_cutover`; only saved offsets heed it
    skip_until: int = BEGINNING  # earlier windows that are still to be released become a gap

    @classmethod
    def recorded(cls, design: "Design") -> "Clock":
        """For a file or a replayed log, whose windows are all known beforehand."""
        schedule = design.schedule
        if schedule.dated and (schedule.start == BEGINNING or schedule.end == FOREVER):
            raise JobError(
                "time.start and time.end: a file needs both, since its data must not decide "
                "which windows are published; or omit `time` for one undated summary"
            )
        return cls(first=schedule.start, end=schedule.end)

    @classmethod
    def for_stream(cls, design: "Design", backfill: bool = False) -> "Clock":
        time, schedule, now = design.job.time, design.schedule, now_millis()
        if time is None:
            raise JobError("time: a Kafka source needs windows, such as `time: {window: 1h}`")
        if time.clock == "replay":
            return cls.recorded(design)
        if time.start is None and backfill:
            raise JobError("time.start: --backfill needs it, to know where to begin")
        if time.start is None:
            first = schedule.grids[0].boundary(schedule.window_at(now) + 1)
        else:
            first = schedule.start if backfill else schedule.open_from(now)
        grid = schedule.grids[0]
        tick = grid.length.millis if grid.is_even else _ZONE_STEP
        cutover = FOREVER
        if design.job.source_cutover:
            cutover = to_millis(design.job.source_cutover)
            if (start := grid.boundary(grid.index(cutover))) != cutover:
                example = iso(from_millis(start))
                raise JobError(f"source_cutover: it must be a window's start, such as {example}")
        grace, max_ahead = time.grace_millis, time.max_ahead.millis
        return cls(True, first, schedule.end, grid.origin, tick, grace, max_ahead, cutover)

    def skipping(self, design: "Design", until: datetime | None) -> "Clock":
        if until is None:
            return self
        schedule = design.schedule
        if not schedule.dated or until.tzinfo is None:
            raise JobError(
                "--skip-until needs a job with `time`, and an offset, as in 2025-01-31T00:00:00Z"
            )
        # A mistyped year would otherwise be saved, and silence the job until then.
        latest = schedule.boundary_from(self.horizon_at(now_millis()) if self.live else self.end)
        if to_millis(until) > latest:
            example = iso(from_millis(latest))
            raise JobError(
                f"--skip-until: no lost record can lie past {example}; give that at most"
            )
        return replace(
            self, skip_until=schedule.boundary_from(max(to_millis(until), schedule.start))
        )

    def seal_at(self, now: int) -> int:
        if not self.live:
            return BEGINNING
        time = now - self.grace
        return self.end if time >= self.end else time - (time - self.origin) % self.tick

    def horizon_at(self, now: int) -> int:
        """The latest time that a record seen by `now` may bear. It moves in steps, rounded up."""
        if self.max_ahead == FOREVER:
            return FOREVER
        limit = now + self.max_ahead
        return limit + -limit % max(self.max_ahead // _HORIZON_STEPS, 1)

    def probe_after(self, now: int) -> int:
        """When to ask the brokers next: soon, and in any case when a seal falls due."""
        until_seal = self.tick - (now - self.grace - self.origin) % self.tick
        return now + (min(until_seal, _PROBE_MILLIS) if self.live else _PROBE_MILLIS)
