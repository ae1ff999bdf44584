"""Typed settings mean what the same mapping does."""

import subprocess
import sys
from pathlib import Path

import pytest

import hushsketch as hs
from hushsketch.config.loading import load_fed_job, load_spec
from hushsketch.config.terms import written_terms
from hushsketch.core.registry import sketch_type, type_names

PEOPLE = {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user"}}
EVENTS = PEOPLE | {"unit": "event"}
EXAMPLES = [(kind, each) for kind in type_names() for each in sketch_type(kind).examples.values()]
NEEDING_A_LIMIT = [
    ("frequency", {"key": "page", "weight": "paid", "sampled_keys": 4}),
    ("table", {"by": "land", "subtotals": [[]], "measures": {"n": {"count": "units"}}}),
    ("table", {"measures": {"revenue": {"sum": "paid"}}}),
]
CHECKED = """
import hushsketch as hs

hs.Frequency(key=["page", "land"], shares=hs.Shares(level_sets=1), limit="auto")
hs.Table(by=["land"], keys=["DE"], subtotals=[[]], measures={"users": hs.Measure(count="units")})
hs.Density(fields=["x", "y"], bounds=(0, 1), label=hs.Label(field="kind", values=["a", "b"]))
hs.Distance(fields=["x"], bounds=[(0, 1)])
hs.Nearest(text="prompt", candidates="words.txt")
hs.Workload(attributes={"age": hs.Attribute(values=[1, 2])}, queries=hs.Queries(cells=True))
hs.Frequency(key="page", widht=1024)  # type: ignore[call-arg]
hs.Measure(count="people")  # type: ignore[arg-type]
"""


def terms(privacy, sketch):
    return written_terms(load_spec({"privacy": privacy, "sketches": {"one": sketch}}))


@pytest.mark.parametrize("privacy", [PEOPLE, EVENTS], ids=["people", "events"])
@pytest.mark.parametrize(("kind", "settings"), EXAMPLES)
def test_every_type_has_typed_settings(kind, settings, privacy):
    typed = getattr(hs, kind.title())
    assert typed is sketch_type(kind).load("config")
    assert terms(privacy, typed(**settings)) == terms(privacy, {"type": kind, **settings})


@pytest.mark.parametrize(("kind", "settings"), NEEDING_A_LIMIT)
def test_the_job_decides_whether_a_bound_is_missing(kind, settings):
    typed = getattr(hs, kind.title())(**settings)
    assert terms(PEOPLE, typed) == terms(PEOPLE, {"type": kind, **settings})
    with pytest.raises(hs.JobError, match=r"sketches\.one.*`limit`"):
        terms(EVENTS, typed)


def test_a_mapping_must_still_name_its_type():
    with pytest.raises(hs.JobError, match="type"):
        terms(EVENTS, {"key": "page"})


def test_only_a_job_that_is_handed_its_records_needs_no_source():
    job = {
        "name": "own",
        "sink": "out",
        "privacy": EVENTS,
        "sketches": {"a": hs.Frequency(key="a")},
    }
    assert load_fed_job(job).source_topic is None
    assert load_fed_job(job | {"source": "kafka://host:1/visits"}).source_topic == "visits"
    with pytest.raises(hs.JobError, match="source"):
        hs.load_job(job)


def test_a_type_checker_takes_good_settings_and_flags_bad_ones():
    command = [sys.executable, "-m", "mypy", "--config-file=", "--warn-unused-ignores"]
    command += ["--follow-imports=silent", "--cache-dir=.mypy_cache/settings", "-c", CHECKED]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
