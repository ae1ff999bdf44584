"""What an answer over many budget periods says that it cost."""

import json
from dataclasses import replace

import pytest

import hushsketch as hs
from hushsketch.core.summary import encode
from hushsketch.tools.plan.costs import usual_costs
from tests.jobs.support import hourly, in_process
from tests.pipeline.support import SMALL, design_of, summaries_of

UNIT = {"field": "user", "per": "1h"}
NAMING = {"keys": {**SMALL["keys"], "top_keys": True}}


@pytest.mark.parametrize(
    ("time", "delta"),
    [({}, 0), ({"rollups": ["4h"]}, 1e-6), ({"sliding": ["3h"], "running": "8h"}, 1e-6)],
)
def test_a_range_costs_what_plan_says(time, delta):
    design = design_of(hourly(8, **time), UNIT, NAMING if delta else SMALL, epsilon=2, delta=delta)
    summaries, planned = summaries_of(design), usual_costs(design)[-1]
    cost = summaries.between().cost
    assert cost.periods == planned.budgets == 8
    assert (cost.epsilon, cost.delta) == pytest.approx((planned.epsilon, planned.delta))
    assert summaries[0].cost is None and "over all 8 periods" in repr(summaries.between())


@pytest.mark.parametrize("sketches", [SMALL, NAMING])
def test_the_cost_of_summaries_that_do_not_say_is_worked_out(sketches):
    summaries = summaries_of(design_of(hourly(8, rollups=["4h"]), UNIT, sketches, epsilon=2))
    every = [*summaries, *summaries.rollups[0]]
    silent = hs.Summaries.from_payloads(encode(replace(each, spent=None)) for each in every)
    assert silent.between().cost.epsilon == pytest.approx(summaries.between().cost.epsilon)


def test_query_and_report_show_it(tmp_path):
    summaries = summaries_of(design_of(hourly(5), UNIT, SMALL, epsilon=2, delta=0))
    for number, summary in enumerate(summaries):
        summary.save(tmp_path / f"{number}.hush")
    asked = ("query", tmp_path, "keys", "total", "--from", "2024-03-01")
    assert "epsilon 10, delta 0 over all 5" in " ".join(in_process(*asked).stdout.split())
    assert json.loads(in_process(*asked, "--json").stdout)["cost"]["epsilon"] == 10
    in_process("report", tmp_path, "-o", tmp_path / "report.html")
    assert "epsilon over 5 periods</dt><dd>10<" in (tmp_path / "report.html").read_text()
