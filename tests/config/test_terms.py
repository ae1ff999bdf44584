"""What ledgers and savepoints pin stays as version 1 wrote it."""

import json
from pathlib import Path
from typing import Literal

import pytest

from hushsketch import load_job
from hushsketch.config.terms import settings_of, state_terms_of, written_terms
from hushsketch.core.edit_terms import edit_term
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.ledger import changed_terms
from hushsketch.sketches.frequency.config import FrequencyConfig
from hushsketch.support.instants import FOREVER

GOLDEN = Path(__file__).parents[1] / "golden" / "terms-v1.jsonl"
CASES = [json.loads(line) for line in GOLDEN.read_text().splitlines()]


def upgraded(job):
    """By the changelog's steps."""
    unit = job["privacy"].get("unit")
    unit = {"max_events": 1, **unit} if unit else "event"
    return load_job(job, privacy=job["privacy"] | {"unit": unit})


@pytest.mark.parametrize("case", CASES)
def test_terms_params_and_fingerprints_are_those_of_version_1(case):
    job = upgraded(case["job"])
    design = Design.of(job)
    terms = state_terms_of(job)
    assert terms | {"input": terms["input"].split()[-1]} == case["terms"]
    sketches = design.empty_sketches()
    assert {name: each.state_fingerprint() for name, each in sketches.items()} == case["states"]
    for name, params in case["params"].items():
        assert json.dumps(design.blueprints[name].params) == params


@pytest.mark.parametrize("case", CASES)
def test_written_terms_are_settings_that_mean_the_same(case):
    terms = written_terms(upgraded(case["job"]))
    assert written_terms(load_job(settings_of(terms), source="a", sink="b")) == terms


def test_a_new_setting_changes_terms_only_once_it_is_used():
    class Later(FrequencyConfig):
        TERMS = {"limit": None}
        limit: float | None = None

    today = FrequencyConfig(type="frequency", key="k").terms()
    assert Later(type="frequency", key="k").terms() == today
    assert Later(type="frequency", key="k", limit=3).terms() == today | {"limit": 3}


def test_a_changed_default_is_a_changed_job():
    class Later(FrequencyConfig):
        rows: int = 5

    assert Later(type="frequency", key="k").terms()["rows"] == 5
    assert "rows" not in Later(type="frequency", key="k", rows=3).terms()


def test_a_setting_with_no_stored_form_is_refused():
    with pytest.raises(TypeError, match="TERMS doesn't list flavour"):

        class Later(FrequencyConfig):
            flavour: Literal["a", "b"] = "a"


def test_schema_ids_can_be_added_under_terms_of_either_version():
    (case,) = (each for each in CASES if "schema_ids" in each["job"].get("input", {}))
    stored = json.loads(GOLDEN.with_name("terms-v2.json").read_text())

    def terms(**changes):
        return state_terms_of(load_job(case["job"], input=case["job"]["input"] | changes))

    assert terms() == stored["version 2 with ids 7 and 9"]
    for pinned in (case["terms"], *stored.values()):
        assert not changed_terms(pinned, terms(schema_ids=[7, 9, 11]), FOREVER)
        assert changed_terms(pinned, terms(decimal=","), FOREVER) == ["input"]

    assert changed_terms(terms(), terms(schema_ids=[9]), FOREVER) == ["input"]

    edit = {edit_term(0): "digest"}
    assert not changed_terms(case["terms"] | edit, terms() | edit, FOREVER)
    assert changed_terms(terms() | edit, terms(schema_ids=[7, 9, 11]) | edit, FOREVER) == ["input"]
