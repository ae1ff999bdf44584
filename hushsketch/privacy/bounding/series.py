"""The series of spans through which a unit's accounts must last, laid out from the schedule."""

from functools import lru_cache

from hushsketch.config.schedule import Schedule
from hushsketch.privacy.bounding.limits import Limit
from hushsketch.privacy.bounding.pacing import Pace
from hushsketch.support.instants import BEGINNING, FOREVER

_MOST_VISITS = 1024  # under `per: forever`, where `time.end` may move and so can't set it


def series_of(schedule: Schedule, tier: int, number: int) -> str:
    return f"{tier}.{number % schedule.overlaps[tier]}"


@lru_cache(maxsize=64)
def most_visits(schedule: Schedule, tier: int) -> int:
    """No fewer than the spans of one series that a budget period usually meets."""
    if not schedule.dated:
        return 1
    if schedule.periods is None:
        return _MOST_VISITS
    if not tier:
        return schedule.windows_in_a_period() or 1
    grids, period = schedule.grids, schedule.periods.length
    if tier < len(grids) and period == grids[tier].length:
        return 1 + (schedule.periods.zone.utcoffset(None) is None)  # clocks may shift a window
    span = grids[tier].length.millis if tier < len(grids) else grids[0].length.millis
    return int(1.1 * period.millis / (span * schedule.overlaps[tier])) + 2


def pace_of(
    schedule: Schedule, tier: int, number: int, period: int, limit: Limit, has_changes: bool
) -> Pace:
    is_running = bool(schedule.running) and not tier
    # Under `max_events`, longer spans are sums of windows.
    power = 1 if limit.pure or limit.is_cap or is_running else 2
    key_power = 1 if has_changes and not tier else power  # a difference holds two windows' keys
    earlier, later = _place(schedule, tier, number, period)
    if limit.of_newcomers and limit.auto:
        later = None  # most units are new only once, so they get more than the windows left suggest
    return Pace(earlier, later, most_visits(schedule, tier), power, key_power, is_running)


@lru_cache(maxsize=256)
def _place(schedule: Schedule, tier: int, number: int, period: int) -> tuple[int, int | None]:
    if not schedule.dated:
        return 0, 0
    start = BEGINNING if schedule.periods is None else schedule.periods.boundary(period)
    start, end = max(start, schedule.start), min(schedule.period_end(period), schedule.end)
    if start == BEGINNING or end == FOREVER:
        return 0, None
    first, last = schedule.window_at(start), schedule.window_at(end - 1)
    if (length := schedule.overlaps[tier]) == 1:
        first, last = schedule.home_of(first, tier), schedule.home_of(last, tier)
    else:
        first, last = schedule.sliding_over(first, last, length)
    return max(number - first, 0) // length, max(last - number, 0) // length
