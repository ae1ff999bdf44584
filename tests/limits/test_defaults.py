"""What a job that says little gets, and how one that relied on earlier defaults goes on."""

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.config.terms import terms_of
from hushsketch.jobs.run import run_job
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design
from hushsketch.support.store import MemoryStore
from tests.jobs.support import NOISELESS, events, hourly, published, write_lines
from tests.limits.support import COUNTS, SKETCHES

UNIT = {"field": "user"}
FOUND = {"type": "table", "by": "k", "measures": {"n": {"count": "events"}}}


def job_of(sketch=COUNTS, unit=UNIT, **sections):
    job = {"name": "test", "source": "in.jsonl", "sink": "out", "sketches": {"s": sketch}}
    return hs.load_job(job, privacy=NOISELESS | {"unit": unit}, **sections)


def test_a_unit_with_no_other_setting_gets_norms_near_those_of_the_data():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(20_000), np.ceil(rng.lognormal(1.5, 0.8, 20_000)).astype(int))
    frame = pd.DataFrame({"user": users, "k": rng.zipf(1.3, len(users)) % 5000})
    spec = {"privacy": {"epsilon": 1, "delta": 1e-6, "unit": UNIT}}
    spec["sketches"] = {"s": {"type": "frequency", "key": "k"}}
    reader = hs.Summarizer(spec).update(frame).release()["s"]
    assert reader.norm("l2").value == pytest.approx(np.linalg.norm(frame.k.value_counts()), 0.06)


@pytest.mark.parametrize(
    "sketch",
    [
        *SKETCHES.values(),
        COUNTS | {"weight": "x"},
        FOUND | {"measures": {"n": {"count": "units"}, "x": {"sum": "x", "limit": 9}}},
    ],
)
def test_every_type_defaults_to_auto_also_in_an_edit(sketch):
    def terms(settings):
        edit = {"start": "2024-03-01T01:00:00Z", "sketches": {"new": settings, "s": None}}
        return terms_of(job_of(settings, time=hourly(2), edits=[edit]))

    assert terms(sketch) == terms(sketch | {"limit": "auto"})
    assert not job_of(sketch).has_cap


def test_settings_that_are_already_checked_default_to_auto_too():
    checked = job_of(unit="event").sketches["s"]
    assert job_of(checked).sketches["s"].limit == "auto"


@pytest.mark.parametrize(
    "sketch", [COUNTS | {"limit": 3}, FOUND | {"measures": {"n": {"count": "units", "limit": 3}}}]
)
def test_a_job_whose_limits_are_all_stated_keeps_its_terms(sketch):
    assert terms_of(job_of(sketch)) == terms_of(job_of(sketch, UNIT | {"max_events": 1}))


@pytest.mark.parametrize(
    ("spans", "period"),
    [
        ({}, "1d"),
        ({"rollups": ["1w", "1mo"], "sliding": ["7d"]}, "1mo"),
        ({"rollups": ["1w"], "sliding": ["28d", "14d"]}, "28d"),
        ({"rollups": ["1w"], "sliding": ["28d"], "running": "365d"}, "365d"),
    ],
)
def test_the_default_period_is_the_longest_span_of_any_kind(spans, period):
    assert job_of(time={"window": "1d", **spans}).guarantee.per == period


@pytest.mark.parametrize("unit", ["event", UNIT | {"max_events": 3}])
def test_a_weight_with_no_bound_is_refused(unit):
    with pytest.raises(hs.JobError, match=r"sketches\.s: `weight` needs a bound: set `max_weight`"):
        job_of(COUNTS | {"weight": "x"}, unit)


def test_revenue_with_a_unit_and_no_bound_is_not_clamped():
    frame = pd.DataFrame({"user": range(5000), "k": "a", "x": 40.0})
    reader = hs.Summarizer(job_of(COUNTS | {"weight": "x"})).update(frame).release()["s"]
    assert reader.count("a").value == pytest.approx(200_000, rel=1e-3)


@pytest.mark.parametrize("sketch", [COUNTS | {"top_keys": True}, FOUND])
def test_a_job_that_names_keys_says_whom_it_protects(sketch):
    with pytest.raises(hs.JobError, match=r"privacy\.unit: s publishes keys.*`unit: event`"):
        job_of(sketch, None)
    edit = {"start": "2024-03-01T01:00:00Z", "sketches": {"s": sketch}}
    with pytest.raises(hs.JobError, match=r"edits\.0: privacy\.unit: s publishes keys"):
        job_of(COUNTS, None, time=hourly(2), edits=[edit])
    assert job_of(sketch, "event", time=hourly(2), edits=[edit]).guarantee.unit is None


def test_unit_event_changes_no_terms_and_a_bare_field_gets_its_spelling():
    assert terms_of(job_of(unit="event")) == terms_of(job_of(unit=None))
    with pytest.raises(hs.JobError, match=r"privacy\.unit: write `\{field: user\}`"):
        job_of(unit="user")


@pytest.mark.parametrize(
    ("sketch", "spans", "step"),
    [
        (COUNTS, {}, {"max_events": 1}),
        (COUNTS | {"limit": 2}, {"running": "2h"}, {"per": "rollup"}),
        (COUNTS, {"sliding": ["2h"]}, {"max_events": 1, "per": "rollup"}),
    ],
)
def test_a_job_that_relied_on_an_earlier_default_is_told_how_to_go_on(
    sketch, spans, step, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HUSHSKETCH_STATE", str(tmp_path / "state"))
    write_lines(tmp_path / "in.jsonl", events(400, 4))
    before = job_of(sketch, UNIT | step, time=hourly(2, **spans))
    assert before.privacy.terms()["unit"] == UNIT  # as version 0.1.0 wrote its defaults
    run_job(before, "local")
    pipeline = InlinePipeline(Design.of(before), store=(savepoint := MemoryStore()))
    pipeline.save()

    advice = ".*".join(f"write `{name}: {value}`" for name, value in step.items())
    with pytest.raises(hs.JobError, match=advice):
        run_job(job_of(sketch, time=hourly(4, **spans)), "local")
    with pytest.raises(hs.JobError, match=advice):
        InlinePipeline(Design.of(job_of(sketch, time=hourly(2, **spans))), store=savepoint)

    edit = {"start": "2024-03-01T02:00:00Z", "sketches": {"s": COUNTS | {"limit": "auto"}}}
    run_job(job_of(sketch, UNIT | step, time=hourly(4, **spans), edits=[edit]), "local")
    windows = [each for (tier, _), each in published("out").items() if not tier]
    assert [each.edition for each in windows] == [0, 0, 1, 1]
    assert windows[-1].guarantee.limits == "all"


def test_a_job_that_auto_cannot_serve_is_told_how_it_ran_before():
    with pytest.raises(hs.JobError, match=r"endless windows.*write `max_events: 1`"):
        Design.of(job_of(unit=UNIT | {"per": "forever"}, time={"window": "1d"}))
