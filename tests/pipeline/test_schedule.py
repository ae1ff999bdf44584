from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushsketch.pipeline.clock import Clock
from hushsketch.support.durations import Duration, Grid
from hushsketch.support.errors import JobError
from hushsketch.support.instants import from_millis, iso, now_millis, to_millis
from tests.jobs.support import hourly
from tests.pipeline.support import at, design_of


def spans(time, count):
    schedule = design_of(time).schedule
    return [tuple(iso(from_millis(edge)) for edge in schedule.span(i)) for i in range(count)]


@given(
    length=st.sampled_from(["1s", "7m", "1h", "1d", "3d", "1w", "1mo", "3mo", "12mo"]),
    zone=st.sampled_from([UTC, *map(ZoneInfo, ["Europe/London", "Australia/Lord_Howe"])]),
    origin=st.integers(10**12, 2 * 10**12),
    times=st.lists(st.integers(0, 4 * 10**12), min_size=1, max_size=20),
)
def test_every_instant_lies_in_its_own_period(length, zone, origin, times):
    grid = Grid(origin, Duration.parse(length), zone)
    times += [grid.boundary(grid.index(times[0])) + step for step in (-1, 0)]
    for time, index in zip(times, grid.indices(np.array(times)).tolist(), strict=True):
        assert grid.boundary(index) <= time < grid.boundary(index + 1)


def test_days_follow_the_zone_through_a_clock_change():
    time = {"start": "2024-03-30", "window": "1d", "zone": "Europe/Paris"}
    assert spans(time, 2) == [
        ("2024-03-29T23:00:00Z", "2024-03-30T23:00:00Z"),
        ("2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z"),
    ]


def test_months_follow_the_calendar_and_the_end_cuts_the_last():
    time = {"start": "2024-01-31", "end": "2024-04-10", "window": "1mo"}
    assert [end[:10] for _, end in spans(time, 3)] == ["2024-02-29", "2024-03-31", "2024-04-10"]


def test_without_a_start_weeks_begin_on_monday_and_hold_whole_days():
    schedule = design_of({"window": "1d", "rollups": ["1w"]}).schedule
    week = schedule.span(schedule.window_at(to_millis(datetime(2024, 3, 7, tzinfo=UTC)), 1), 1)
    assert iso(from_millis(week[0])) == "2024-03-04T00:00:00Z"
    assert schedule.span(schedule.window_at(week[0]))[0] == week[0]


@pytest.mark.parametrize("zone", ["Asia/Singapore", "Asia/Kathmandu"])
def test_hours_nest_in_days_where_the_zones_offset_has_changed(zone):
    schedule = design_of({"window": "1h", "rollups": ["1d"], "zone": zone}).schedule
    midnight = schedule.span(schedule.window_at(at(5), 1), 1)[0]
    assert schedule.span(schedule.window_at(midnight))[0] == midnight


@pytest.mark.parametrize(
    ("time", "named"),
    [
        ({"window": "soon"}, "time.window"),
        ({"window": 30}, "time.window"),
        ({"window": "0s"}, "time.window"),
        ({"window": "2h", "rollups": ["3h"]}, "rollups"),
        ({"window": "1w", "rollups": ["1mo"]}, "rollups"),
        ({"window": "6h", "rollups": ["1d"], "zone": "Europe/Paris"}, "rollups"),
        ({"window": "1h", "zone": "Mars/Base"}, "time.zone"),
        ({"window": "1h", "start": "yesterday"}, "time.start"),
        ({"window": "1h", "start": "2024-02-01", "end": "2024-01-01"}, "end"),
        ({"window": "1h", "clock": "replay"}, "start"),
    ],
)
def test_a_bad_schedule_is_refused_by_name(time, named):
    with pytest.raises(JobError, match=named):
        design_of(time)


def test_a_file_may_not_choose_its_own_windows():
    with pytest.raises(JobError, match="needs both"):
        Clock.recorded(design_of({"field": "ts", "window": "1h"}))


def test_a_live_job_reaches_back_only_with_backfill():
    before, hour = now_millis(), 3_600_000
    design = design_of({**hourly(1), "end": None})
    assert Clock.for_stream(design, backfill=True).first == at(0)
    assert before - hour < Clock.for_stream(design).first <= now_millis()
    assert before < Clock.for_stream(design_of({"window": "1h"})).first <= now_millis() + hour
