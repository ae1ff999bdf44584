"""Costs over many periods, against an independent accountant."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from dp_accounting.rdp.rdp_privacy_accountant import compute_epsilon

from hushsketch.config.schedule import Schedule
from hushsketch.privacy.accounting.composition import largest_rho, least_epsilon
from hushsketch.privacy.accounting.periods import periods_in_a_window
from hushsketch.support.durations import Duration, Grid
from hushsketch.support.instants import to_millis
from hushsketch.tools.plan.costs import spending_of, usual_costs
from tests.evaluation.support import COUNTS, DAYS, SKETCHES, design_with

ORDERS = 1 + np.geomspace(0.01, 1000, 3000)


def design_for(window, per, sketches=COUNTS, delta=1e-6, **time):
    unit = {"field": "user", "per": per, "max_events": 1} if per else None
    return design_with(sketches, 1, delta, unit, time={"window": window, **time})


def cost_of(design, budgets):
    return spending_of(design).over(budgets)


def epsilon_of(design, tier_rhos, delta=1e-6):
    rho = tier_rhos * float(sum(each.amount for each in design.allowances.values()))
    return compute_epsilon(ORDERS, rho * ORDERS, delta)[0]


@pytest.mark.parametrize(
    ("window", "per", "time", "budgets", "tier_rhos"),
    [
        ("1d", "1d", {}, 365, 365),
        ("1h", "1d", {}, 30, 30),
        ("1d", "1mo", {}, 12, 12),
        ("1d", "7d", {"rollups": ["7d"]}, 10, 20),
        # Periods that meet in one window move it together.
        ("7d", "1d", {}, 10, 7**2 + 3**2),
        ("1d", "1d", {"rollups": ["4d"]}, 8, 8 + 2 * 4**2),
        ("1mo", "1d", {}, 31, 31**2),
        ("2d", "3d", {}, 2, 2**2),
        ("24h", "1d", {"zone": "Europe/Paris"}, 2, 2**2),
        # Whole hours fit the days of Paris, but not those of a zone that moves by half an hour.
        ("1h", "1d", {"zone": "Europe/Paris", "rollups": ["1d"]}, 2, 2 + 2),
        ("1h", "1d", {"zone": "Australia/Lord_Howe", "rollups": ["1d"]}, 2, 2**2 + 2**2),
        ("1d", None, {}, 10, 10**2),
    ],
)
def test_rho_adds_across_windows_and_squares_within_one(window, per, time, budgets, tier_rhos):
    design = design_for(window, per, **time)
    expected = epsilon_of(design, tier_rhos)
    assert cost_of(design, budgets) == (pytest.approx(expected, rel=1e-3), 1e-6)


def test_pure_epsilons_add():
    assert cost_of(design_for("7d", "1d", delta=0), 30) == (30, 0)


def test_naming_keys_spends_delta_in_every_period():
    items = {"items": SKETCHES["items"]}
    design = design_for("1d", "1d", items)
    assert cost_of(design, 1) == (1, 1e-6)
    assert cost_of(design, 100) == pytest.approx((epsilon_of(design, 100, 5e-7), 101 * 5e-7), 1e-3)
    # A key that only one person sends is named once they send it often enough.
    assert cost_of(design_for("1d", None, items), 500)[1] == 1


def test_the_periods_shown_follow_the_schedule():
    def spans(design):
        return {cost.budgets: cost.span for cost in usual_costs(design)}

    assert spans(design_for("1d", "forever")) == {1: "the whole job"}
    assert spans(design_for("1d", "1d"))[365] == "a year"
    assert spans(design_for("1d", "1mo"))[12] == "a year"
    bounded = design_for("1d", "1d", start=DAYS["start"], end=DAYS["end"])
    assert spans(bounded) == {1: None, 2: None, 4: "the whole job"}


@pytest.mark.parametrize("epsilon", [1e-3, 1, 50])
@pytest.mark.parametrize("delta", [1e-3, 1e-30])
def test_the_two_conversions_are_inverses(epsilon, delta):
    assert least_epsilon(largest_rho(epsilon, delta), delta) == pytest.approx(epsilon, rel=1e-9)


# Each with a year in which its clock did something odd.
ZONES = {
    "UTC": 2024,
    "Europe/Paris": 2024,
    "Asia/Kolkata": 2024,
    "Australia/Lord_Howe": 2024,  # by half an hour
    "Antarctica/Troll": 2024,  # by two hours
    "Antarctica/Casey": 2020,  # by three
    "Antarctica/Vostok": 1994,  # by seven
    "America/Havana": 2024,  # at midnight
    "Africa/Casablanca": 2024,
    "America/Caracas": 2016,
    "Asia/Kathmandu": 1985,  # by a quarter of an hour
    "Africa/Monrovia": 1971,  # by 44 minutes and a half
    "Pacific/Apia": 2011,  # skipped a day
    "Pacific/Kwajalein": 1969,  # repeated 23 hours
}
TIERS = ["1h 1d 1w", "1h 1mo", "30m 1h 1d", "20m 1d", "6h 24h", "1d 1mo 3mo", "2d", "36h"]
PERIODS = ["30m", "1h", "5h", "24h", "1d", "3d", "1w", "1mo"]


def spans_by_tier(schedule):
    """Walks every window. A rollup takes each shorter one as its last window closes."""
    windows = schedule.grids[0]
    edges = np.unique([windows.boundary(n) for n in range(windows.index(schedule.end) + 1)])
    starts, ends, last_windows = edges[:-1], edges[1:], edges[:-1]
    for grid in schedule.grids:
        firsts = np.unique(grid.indices(last_windows), return_index=True)[1]
        lasts = np.append(firsts[1:], len(starts)) - 1
        starts, ends, last_windows = starts[firsts], ends[lasts], last_windows[lasts]
        yield starts, ends


@pytest.mark.parametrize(("zone", "year"), ZONES.items())
def test_no_window_meets_more_periods_than_are_counted(zone, year):
    zone = ZoneInfo(zone)
    start, end = (
        to_millis(datetime(*day, tzinfo=zone)) for day in [(year, 1, 1), (year + 1, 3, 1)]
    )
    for tiers in TIERS:
        grids = tuple(Grid(start, Duration.parse(length), zone) for length in tiers.split())
        spans = list(spans_by_tier(Schedule(grids, None, start, end)))
        for per in PERIODS:
            periods = Grid(start, Duration.parse(per), zone)
            met = [(periods.indices(b - 1) - periods.indices(a)).max() + 1 for a, b in spans]
            counted = periods_in_a_window(Schedule(grids, periods, start, end))
            assert (np.array(met) <= counted).all(), (tiers, per)
