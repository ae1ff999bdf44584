import json

import pytest
import yaml

from hushsketch.cli.main import main
from hushsketch.config.schema import job_schema
from hushsketch.tools.audit.attack import audit
from hushsketch.tools.audit.jobs import (
    example_sketches,
    expressions_job,
    standard_job,
    standard_jobs,
    units_totals_job,
)
from tests.audit import bugs

SKETCHES = example_sketches()
# The audit's own tests are exact, so sound code fails one of these less often than this.
FALSE_ALARM = 5e-10
EPSILON = 0.3
RUNS = 80  # enough to show an epsilon of 0.7


def audited(name, *, pure=False, unit=False, runs=RUNS, limit=None, spans=None):
    job = standard_job(name, pure=pure, unit=unit, epsilon=EPSILON, limit=limit, spans=spans)
    return audit(job, runs, FALSE_ALARM, readers=False)


def past_a_limit(name):
    return audited(name, unit=True, runs=4, limit=3, spans={"rollups": ["1d"]})[0].past_sensitivity


def described(job):
    return f"{job.name}-{job.privacy.delta}-{'unit' if job.privacy.unit else 'event'}"


def test_every_sketch_type_is_audited():
    types = job_schema()["properties"]["sketches"]["additionalProperties"]["discriminator"]
    assert {sketch["type"] for sketch in SKETCHES.values()} == set(types["mapping"])


@pytest.mark.parametrize("job", list(standard_jobs()), ids=described)
def test_the_worst_neighbours_come_near_the_budget_and_never_pass_it(job):
    findings = audit(job, 4, FALSE_ALARM, readers=False)
    assert not any(finding.violation or finding.unreached for finding in findings)
    finds_rows = job.name.startswith("found_keys")
    assert 0.3 < findings[-1 if finds_rows else 0].spent < 1 + 1e-9
    assert 0.9 < findings[0].declared < 1 + 1e-9
    assert len(findings) == 1 + job.name.startswith("top_keys") + 2 * finds_rows


@pytest.mark.parametrize(("name", "pure"), [("top_keys", False), ("workload", True)])
def test_sound_code_stays_under_its_epsilon(name, pure):
    for finding in audited(name, pure=pure, unit=not pure):
        assert finding.lower_bound <= EPSILON < finding.highest_bound


@pytest.mark.parametrize(
    ("name", "pure"),
    [("frequency", False), ("distance-l1", True), ("density", False), ("workload", True)],
)
def test_noise_far_too_small_is_caught(name, pure, monkeypatch):
    bugs.small_noise(monkeypatch)
    (finding,) = audited(name, pure=pure)
    assert finding.lower_bound > EPSILON
    assert finding.violation


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_missing_clamp_is_caught(monkeypatch):
    bugs.no_clamp(monkeypatch)
    (finding,) = audited("frequency")
    assert finding.lower_bound > EPSILON
    assert "frequency.counters" in finding.past_sensitivity


@pytest.mark.parametrize("name", ["workload", "inner-product"])
def test_a_missing_cap_is_caught(name, monkeypatch):
    bugs.no_cap(monkeypatch)
    (finding,) = audited(name, unit=True)
    assert finding.lower_bound > EPSILON
    assert finding.past_sensitivity


def test_a_cap_that_restarts_with_each_window_is_caught(monkeypatch):
    bugs.limit_per_window(monkeypatch)
    assert audited("shared", unit=True, runs=4)[0].past_sensitivity


def test_a_limit_that_ignores_collisions_is_caught(monkeypatch):
    bugs.collisions_ignored(monkeypatch)
    finding = audited("frequency", unit=True, limit=3, runs=4)[0]
    assert finding.past_sensitivity == ("frequency.counters", "frequency.limit/second/counters")


@pytest.mark.parametrize(
    ("bug", "statistic"),
    [
        (bugs.limit_per_window, "frequency.counters"),
        (bugs.limit_per_window, "workload.measurements"),
        (bugs.second_limit_too_high, "frequency.limit/second/counters"),
        (bugs.whole_mass_in_every_window, "frequency.limit/lost_sizes"),
        (bugs.whole_mass_in_every_window, "workload.limit/lengths"),
        (bugs.loss_counted_by_size, "workload.limit/kept_sizes"),
    ],
)
def test_faults_in_a_limit_or_in_measuring_what_it_took_are_caught(bug, statistic, monkeypatch):
    bug(monkeypatch)
    assert statistic in past_a_limit(statistic.partition(".")[0])


@pytest.mark.parametrize("name", ["frequency", "workload"])
def test_sound_code_stays_within_a_limit(name):
    assert past_a_limit(name) == ()


def test_a_second_measurement_that_nothing_pays_for_is_caught(monkeypatch):
    bugs.second_measurement_unpaid(monkeypatch)
    assert audited("frequency", unit=True, limit=3, runs=4)[0].declared > 1.1


def test_a_threshold_that_allows_for_one_window_of_many_is_caught(monkeypatch):
    job = standard_job("top_keys", pure=False, unit=True, limit=3, spans={"rollups": ["1d"]})
    assert not audit(job, 4, FALSE_ALARM, readers=False)[0].violation
    bugs.naming_for_one_window(monkeypatch)
    assert audit(job, 4, FALSE_ALARM, readers=False)[0].declared > 1


def test_units_totals_that_get_a_whole_limit_in_every_window_are_caught(monkeypatch):
    bugs.units_totals_unpaced(monkeypatch)
    (finding,) = audit(units_totals_job(), 4, FALSE_ALARM, readers=False)
    assert "table.spend/rows" in finding.past_sensitivity


def test_a_sensitivity_a_twentieth_too_small_is_caught(monkeypatch):
    bugs.low_sensitivity(monkeypatch)
    assert "frequency.counters" in audited("frequency", runs=4)[0].past_sensitivity


def test_tiers_that_each_spend_the_whole_budget_are_caught(monkeypatch):
    bugs.budget_per_tier(monkeypatch)
    (finding,) = audited("shared", pure=True, runs=4)
    assert finding.spent > 1.5
    assert finding.violation


@pytest.mark.parametrize(
    ("bug", "spans", "sign"),
    [
        (bugs.budget_per_sliding_span, {"sliding": ["3h"]}, lambda finding: finding.spent > 1.3),
        (bugs.correlation_unpaid, {"running": "1d"}, lambda finding: finding.spent > 1.2),
        (bugs.thin_noise, {"running": "1d"}, lambda finding: finding.thin_noise),
    ],
)
def test_faults_over_a_run_of_windows_are_caught(bug, spans, sign, monkeypatch):
    name = "frequency" if bug is bugs.thin_noise else "workload"
    job = standard_job(name, pure=False, unit=False, spans=spans)
    assert not audit(job, 4, FALSE_ALARM, readers=False)[0].violation
    bug(monkeypatch)
    (finding,) = audit(job, 4, FALSE_ALARM, readers=False)
    assert finding.violation and sign(finding)


def test_names_chosen_without_noise_are_caught(monkeypatch):
    bugs.no_naming_noise(monkeypatch)
    assert audited("top_keys")[1].lower_bound > EPSILON


def test_names_without_a_threshold_are_caught(monkeypatch):
    bugs.no_naming_threshold(monkeypatch)
    assert audited("top_keys", unit=True)[1].lower_bound > EPSILON


@pytest.mark.parametrize("bug", [bugs.failure_spoils_the_batch, bugs.derived_from_the_batch])
def test_an_expression_that_lets_one_record_reach_others_is_caught(bug, monkeypatch):
    bug(monkeypatch)
    (finding,) = audit(expressions_job(), 4, FALSE_ALARM, readers=False)
    assert finding.violation and "`where` or `derive`" in finding.interference[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_derived_value_that_escapes_its_clamp_is_caught(monkeypatch):
    job = expressions_job(unit=False)
    assert not audit(job, 4, FALSE_ALARM, readers=False)[0].violation
    bugs.derived_nan_gets_through(monkeypatch)
    assert audit(job, 4, FALSE_ALARM, readers=False)[0].past_sensitivity


def test_a_found_row_that_moves_too_far_is_caught(monkeypatch):
    bugs.found_rows_count_twice(monkeypatch)
    assert audited("found_keys", unit=True, runs=4)[2].past_sensitivity == (
        "found_keys.amount/rows",
    )


def test_a_table_that_can_find_no_key_raises_no_alarm_beside_one_that_can():
    job = standard_job("found_keys", pure=False, unit=True)
    by_unit = job.sketches["found_keys"].model_copy(update={"by": ("user",)})
    job = job.model_copy(update={"sketches": {**job.sketches, "by_unit": by_unit}})
    finding = audit(job, 40, FALSE_ALARM, readers=False)[-1]
    assert finding.neighbours == "unit in a found row" and not finding.violation


def test_a_found_row_that_is_published_exactly_is_caught(monkeypatch):
    bugs.found_counts_published_exact(monkeypatch)
    assert audited("found_keys")[2].thin_noise == ("found_keys.lines/rows",)


def test_a_late_key_without_the_noise_that_it_missed_is_caught(monkeypatch):
    bugs.late_keys_miss_no_noise(monkeypatch)
    job = standard_job("found_keys", pure=False, unit=False, spans={"running": "1d"})
    assert audit(job, 4, FALSE_ALARM, readers=False)[0].thin_noise == (
        "found_keys.lines/rows/before",
    )


def test_a_threshold_that_a_regular_could_beat_is_caught(monkeypatch):
    job = standard_job("found_keys", pure=False, unit=True, spans={"rollups": ["4d"]})
    assert not audit(job, 4, FALSE_ALARM, readers=False)[0].violation
    bugs.naming_for_one_period(monkeypatch)
    assert audit(job, 4, FALSE_ALARM, readers=False)[0].declared > 1


def test_thin_noise_and_a_large_rho_each_fail_the_audit(monkeypatch):
    for plant in (bugs.thin_noise, bugs.large_rho):
        with monkeypatch.context() as patch:
            plant(patch)
            assert audited("workload", runs=4)[0].violation


def test_noise_that_only_the_pipeline_gets_wrong_is_caught(monkeypatch):
    bugs.richer_in_the_pipeline(monkeypatch)
    assert "frequency.counters" in audited("frequency", runs=4)[0].thin_noise


def test_a_sketch_that_no_canary_reaches_is_named():
    job = standard_job("density", pure=True, unit=False)
    wider = job.sketches["density"].model_copy(update={"dimension": 3, "bounds": None})
    job = job.model_copy(update={"sketches": {"wider": wider, **job.sketches}})
    assert audit(job, 4, FALSE_ALARM, readers=False)[0].unreached == ("wider",)


@pytest.fixture
def job_file(tmp_path):
    """Its fields serve several purposes at once, and its source and sink don't exist."""
    settings = {
        "name": "[bold]shop",
        "source": str(tmp_path / "absent.csv"),
        "sink": str(tmp_path / "sink"),
        "input": {"separator": ";"},
        "time": {"field": "day", "format": "%d/%m/%Y", "zone": "Asia/Tokyo", "window": "1mo"},
        "privacy": {
            "epsilon": EPSILON,
            "delta": 0,
            "unit": {"field": "a.id", "per": "forever", "max_events": 1},
        },
        "sketches": {
            "users": SKETCHES["frequency"] | {"key": "a.id"},
            "amounts": {"type": "distance", "fields": ["amount"], "bounds": [3, 4], "cells": 4},
            "kinds": {"type": "workload", "attributes": {"k": {"values": [1]}}, "queries": "cells"},
        },
    }
    path = tmp_path / "job.yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


def test_the_command_passes_a_sound_job_and_says_when_it_had_too_few_runs(job_file, capsys):
    assert main(["audit", str(job_file), "--runs", "8", "--false-alarm", "5e-10"]) == 0
    output = capsys.readouterr()
    assert output.out.splitlines()[1].startswith("[bold]shop  worst unit")
    assert output.out.splitlines()[1].endswith("ok")
    assert "raise --runs" in output.err
    assert list(job_file.parent.iterdir()) == [job_file]


def test_the_command_exits_1_on_a_violation(job_file, capsys, monkeypatch):
    bugs.small_noise(monkeypatch)
    assert main(["audit", str(job_file), "--runs", "40", "--json"]) == 1
    finding = json.loads(capsys.readouterr().out)
    assert finding["violation"]
    assert finding["lower_bound"] > finding["epsilon"]
    assert "users.counters" in finding["thin_noise"]
    assert finding["interference"] == []


@pytest.mark.parametrize(
    ("plant", "words"),
    [
        (bugs.thin_noise, "too little noise on amounts."),
        (bugs.small_scales, "the declared noise costs 125% of the budget"),
        (bugs.encoding_by_first_record, "JSON Lines: a record that starts with a byte-order mark"),
    ],
)
def test_the_command_says_what_it_found(job_file, capsys, monkeypatch, plant, words):
    plant(monkeypatch)
    assert main(["audit", str(job_file), "--runs", "8"]) == 1
    assert words in " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    "flag", [["--runs", "0"], ["--false-alarm", "1"], ["--false-alarm", "nan"]]
)
def test_meaningless_flags_are_refused(flag, capsys):
    assert main(["audit", *flag]) == 2
    assert flag[0] in capsys.readouterr().err
