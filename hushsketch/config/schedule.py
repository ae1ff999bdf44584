"""Windows, rollups and budget periods, laid out from the job file alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.spec import Spec
from hushsketch.support.durations import Duration, Grid, made_of
from hushsketch.support.errors import JobError
from hushsketch.support.instants import BEGINNING, DAY, FOREVER, from_millis, iso, to_millis

_SURVEYED = 30 * 365 * DAY


@dataclass(frozen=True)
class Schedule:
    """An undated job has one window, number 0, that runs from BEGINNING to FOREVER."""

    grids: tuple[Grid, ...] = ()  # by tier: the window, then each rollup
    periods: Grid | None = None  # None when units' bounds never reset
    start: int = BEGINNING
    end: int = FOREVER
    sliding: tuple[int, ...] = ()  # the later tiers: how many windows each of their spans holds
    running: Grid | None = None

    @classmethod
    def of(cls, job: Spec) -> "Schedule":
        if job.time is None:
            return cls()
        time = job.time
        lengths = (time.window, *time.rollups)
        # Without a start, all tiers share one origin, so that windows nest in the others.
        origin = Grid.natural(lengths[-1], time.tzinfo).origin

        def grid(length: Duration) -> Grid:
            return Grid(to_millis(time.start) if time.start else origin, length, time.tzinfo)

        period = job.budget_period
        return cls(
            grids=tuple(map(grid, lengths)),
            periods=None if period is None else grid(period),
            start=to_millis(time.start) if time.start else BEGINNING,
            end=to_millis(time.end) if time.end else FOREVER,
            sliding=tuple(each.millis // time.window.millis for each in time.sliding),
            running=grid(time.running) if time.running else None,
        )

    @property
    def dated(self) -> bool:
        return bool(self.grids)

    @property
    def tiers(self) -> int:
        return len(self.overlaps)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        """For the window and each rollup, the tier that it is made of."""
        lengths = [grid.length for grid in self.grids]
        return tuple(made_of(lengths, tier) for tier in range(len(lengths) or 1))

    @property
    def overlaps(self) -> tuple[int, ...]:
        """By tier, how many of its spans a window lies in."""
        return (1,) * len(self.parents) + self.sliding

    def windows_of(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.grids[0].indices(times) if self.dated else np.zeros_like(times)

    def window_at(self, time: int, tier: int = 0) -> int:
        """A sliding span has the number of its first window."""
        return self._grid(tier).index(time) if self.dated else 0

    def span(self, window: int, tier: int = 0) -> tuple[int, int]:
        """The job's end cuts the last window short."""
        if not self.dated:
            return BEGINNING, FOREVER
        grid = self._grid(tier)
        return grid.boundary(window), min(grid.boundary(window + self.overlaps[tier]), self.end)

    def home_of(self, window: int, tier: int) -> int:
        """The rollup that holds a window.

        A change of the clock can leave a shorter span across a longer one's end. It joins the one
        in which it starts, or that one would never close.
        """
        if not tier:
            return window
        parent = self.parents[tier]
        return self.window_at(self.span(self.home_of(window, parent), parent)[0], tier)

    def spans_over(self, window: int) -> list[tuple[int, int]]:
        """The tier and number of each rollup and each whole sliding span that holds a window."""
        spans = [(tier, self.home_of(window, tier)) for tier in range(1, len(self.grids))]
        for tier, length in enumerate(self.sliding, len(self.grids)):
            first, last = self.sliding_over(window, window, length)
            spans += [(tier, number) for number in range(first, last + 1)]
        return spans

    def sliding_over(self, first: int, last: int, length: int) -> tuple[int, int]:
        """The first and last whole sliding span of this length that meet a run of windows."""
        first -= length - 1
        if self.start != BEGINNING:
            first = max(first, self.window_at(self.start))
        if self.end != FOREVER:
            last = min(last, self.window_at(self.end - 1) - length + 1)
        return first, last

    def is_closed(self, tier: int, number: int, horizon: int) -> bool:
        """Whether all of a span's windows lie before the one that starts at `horizon`."""
        if horizon in (BEGINNING, FOREVER):
            return horizon == FOREVER
        if 0 < tier < len(self.grids):
            return self.home_of(self.window_at(horizon), tier) > number
        return self.span(number, tier)[1] <= horizon

    def numbers(self, first: int, last: int, tier: int) -> range:
        """Of the tier's spans that meet these two times and those between.

        A sliding span must have all its windows among theirs.
        """
        final = self.window_at(last, tier) - self.overlaps[tier] + 1
        return range(self.window_at(first, tier), final + 1)

    def running_span(self, start: int) -> tuple[int, int]:
        """The span of running totals in which a window starts, and its windows from that one on."""
        assert self.running is not None
        number = self.running.index(start)
        end = min(self.running.boundary(number + 1), self.end)
        return number, self.window_at(end - 1) - self.window_at(start) + 1

    def _grid(self, tier: int) -> Grid:
        return self.grids[tier if tier < len(self.grids) else 0]

    def open_from(self, sealed: int) -> int:
        """The start of the first window that a seal at this time leaves open."""
        if sealed >= self.end:
            return FOREVER
        if sealed <= self.start or not self.dated:
            return self.start
        return self.span(self.window_at(sealed))[0]

    def boundary_from(self, time: int) -> int:
        """The first edge of a window at or after this time."""
        return self.span(self.window_at(min(time, self.end) - 1))[1]

    def releases_from(self, first: int) -> int | None:
        """How many summaries start from this time on, or None if they never end."""
        if not self.dated:
            return 1
        if self.end == FOREVER:
            return None
        if first >= self.end:
            return 0
        counts = [grid.index(self.end - 1) - grid.index(first - 1) for grid in self.grids]
        return sum(counts) + sum(max(counts[0] - length + 1, 0) for length in self.sliding)

    def spans_across(self, edges: Sequence[int], first: int) -> int:
        """How many of the summaries from `first` on have one of these times inside them."""
        near = {
            (self.window_at(edge, tier) - back, tier)
            for edge in edges
            for tier, overlap in enumerate(self.overlaps)
            for back in range(overlap)
        }
        spans = [self.span(n, t) for n, t in near if n in self.numbers(first, self.end - 1, t)]
        return sum(
            start >= first and any(start < edge < end for edge in edges) for start, end in spans
        )

    def require_boundary(self, time: int) -> None:
        grid = self.periods or self.grids[0]
        if any(each.boundary(each.index(time)) != time for each in (grid, self.grids[0])):
            example = iso(from_millis(grid.boundary(grid.index(time) + 1)))
            raise JobError(
                f"`start` must be the start of a window and of a budget period, such as {example}"
            )

    def periods_of(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.zeros_like(times) if self.periods is None else self.periods.indices(times)

    def period_end(self, period: int) -> int:
        return FOREVER if self.periods is None else self.periods.boundary(period + 1)

    def place_in_period(self, window: int, period: int) -> int:
        """How many windows before this one the period meets."""
        start = self.start if self.periods is None else self.periods.boundary(period)
        return window - self.window_at(max(start, self.start))

    def windows_in_a_period(self) -> int | None:
        """The most that the first few hundred periods meet, or None if one has no end."""
        if not self.dated:
            return 1
        if self.periods is None:
            bounded = self.start != BEGINNING and self.end != FOREVER
            return self.place_in_period(self.window_at(self.end - 1), 0) + 1 if bounded else None
        count = min(max(_SURVEYED // self.periods.length.millis, 2), 1500)
        edges = np.array([self.periods.boundary(period) for period in range(count + 1)])
        return int((self.windows_of(edges[1:] - 1) - self.windows_of(edges[:-1])).max()) + 1
