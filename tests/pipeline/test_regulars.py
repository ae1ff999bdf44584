"""Someone who is present in every budget period of a span can't get a key named alone."""

import math

import pytest

from hushsketch.privacy.publication.spending import naming_rules, spending_of
from hushsketch.tools.audit.accountant import chance_above
from hushsketch.tools.plan.plan import Plan
from tests.jobs.support import hourly
from tests.pipeline.support import SMALL, design_of, event, summaries_of

HOURS = 96
UNIT = {"field": "user", "per": "1h"}
TABLE = {"type": "table", "by": "k", "measures": {"n": {"count": "events"}}}
TOP_KEYS = {**SMALL["keys"], "top_keys": True}
SPANS = {
    "running": {"running": f"{HOURS}h"},
    "rollup": {"rollups": [f"{HOURS}h"]},
    "sliding": {"sliding": [f"{HOURS}h"]},
    "window": {"window": f"{HOURS}h"},
}
NAMING = {
    "table": (TABLE, {"max_events": 1}),
    "limited table": ({**TABLE, "limit": 1}, {}),
    "auto table": ({**TABLE, "limit": "auto"}, {}),
    "top keys": (TOP_KEYS, {"max_events": 1}),
    "limited top keys": ({**TOP_KEYS, "limit": 1}, {}),
}


def design_for(span, naming, epsilon=300, per="1h"):
    sketch, bound = NAMING[naming]
    time = {**hourly(HOURS), **SPANS[span]}
    return design_of(time, UNIT | bound | {"per": per}, {"s": sketch}, epsilon=epsilon)


@pytest.mark.parametrize("naming", NAMING)
@pytest.mark.parametrize("span", SPANS)
def test_a_regular_alone_names_no_key_and_a_crowd_does(span, naming):
    records = [event(hour, "secret") for hour in range(HOURS)]
    records += [event(hour, "common", user) for hour in range(HOURS) for user in range(2, 60)]
    summaries = summaries_of(design_for(span, naming), records)
    every = [*summaries, *(each for tier in summaries.rollups for each in tier)]
    assert {name for each in every for name in each.sketches["s"].names} == {"common"}


@pytest.mark.parametrize("naming", NAMING)
@pytest.mark.parametrize("span", ["rollup", "sliding", "window"])
def test_the_chance_that_a_regular_names_a_key_is_within_the_delta_for_naming(span, naming):
    design = design_for(span, naming)
    tier = design.schedule.tiers - 1
    noise, threshold, most, names = naming_rules(design, tier)["s"]
    allowed = design.allowances_in(tier)["s"].selection_delta
    for keys in {1, min(2, names), names}:  # her weight in each period is spread over so many
        weight = math.floor(HOURS * most / math.sqrt(keys))
        assert keys * chance_above(noise, threshold - weight - 1) <= allowed


def test_a_running_threshold_allows_only_for_the_periods_so_far():
    def thresholds(per):
        summaries = summaries_of(design_for("running", "table", per=per))
        return [each.sketches["s"].facts["threshold"] for each in summaries]

    whole, daily = thresholds(f"{HOURS}h"), thresholds("24h")
    assert daily[:24] == whole[:24] and daily[24] > 1.3 * whole[24]


@pytest.mark.parametrize("span", SPANS)
def test_plan_and_summaries_state_a_delta_that_only_adds_up(span):
    design = design_for(span, "limited table")
    stated = summaries_of(design).between().cost
    assert stated.delta == pytest.approx(spending_of(design).over(HOURS)[1])
    assert stated.periods == HOURS and stated.delta <= HOURS * 1e-6


def test_plan_gives_the_count_that_names_a_key_at_the_end_of_a_running_span():
    named = Plan.of(design_for("running", "limited table").job).sketches["s"].smallest_named
    assert HOURS < named < HOURS + 10
