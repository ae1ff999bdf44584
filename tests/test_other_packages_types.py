"""A sketch type from another package, installed beside the product."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from tests.installing import ROOT, install
from tests.jobs.support import HOUR, START, hourly, hushsketch, job_file, write_lines

DIGITS = {"prices": {"type": "digits", "field": "price"}}
KEYS = {"keys": {"type": "frequency", "key": "price", "width": 1024, "sample": 1024}}
BARE = """
from dataclasses import replace
from leading_digits import TYPE
TYPE = replace(TYPE, exact=None, forecast=None, examples={})
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return install("examples/leading_digits", tmp_path_factory.mktemp("site"))


def first_on_path(folder):
    return f"{folder}{os.pathsep}{os.environ['PYTHONPATH']}"


@pytest.fixture
def env(package, tmp_path):
    return {"PYTHONPATH": first_on_path(package), "HUSHSKETCH_STATE": str(tmp_path / "state")}


@pytest.fixture
def source(tmp_path):
    prices = [0.3, 1.5, 19.99, 1000, 0]
    rows = [
        {"ts": int(START.timestamp()) + n % 2 * HOUR, "price": prices[n % 5]} for n in range(1000)
    ]
    return write_lines(tmp_path / "prices.jsonl", rows)


def registering(folder, package, source):
    """The environment of a package whose module is `source`, and which registers `digits`."""
    (folder / "other.py").write_text(source)
    (folder / "leading_digits").symlink_to(package / "leading_digits")
    (info := folder / "other-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: other\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hushsketch.sketches]\ndigits = other:TYPE\n")
    return {"PYTHONPATH": first_on_path(folder)}


def answers(*arguments, env):
    return [json.loads(line) for line in hushsketch(*arguments, env=env).stdout.splitlines()]


@pytest.mark.flink
def test_it_runs_on_flink_from_parquet_and_is_read_and_reported(env, source, tmp_path):
    sink, page = tmp_path / "out", tmp_path / "report.html"
    prices = pd.DataFrame(map(json.loads, source.read_text().splitlines()))
    prices.to_parquet(source := source.with_suffix(".parquet"))
    job = job_file(tmp_path / "job.yaml", source, sink, time=hourly(2), sketches=DIGITS | KEYS)
    hushsketch("run", job, env=env)
    asked = ("prices", "total", "digit:1", "digit:3", "--from", "2024-03-01", "--json")
    # At this epsilon the chance of any noise on these counts is under e^-100000.
    assert [row["value"] for row in answers("query", sink, *asked, env=env)] == [800, 600, 200]
    hushsketch("report", sink, "-o", page, env=env)
    assert all(text in page.read_text() for text in ("digit:3", "no `report` hook", "<svg"))

    refusal = hushsketch("query", sink, "prices", status=2).stderr
    assert "install the package that adds the type" in refusal
    assert answers("query", sink, "keys", "total", "--json", env={})[0]["value"] == 500


def test_it_is_planned_evaluated_and_audited(env, source, tmp_path):
    privacy = {"epsilon": 1, "delta": 1e-6}
    job = job_file(tmp_path / "job.yaml", source, "out", privacy=privacy, sketches=DIGITS)
    (plan,) = answers("plan", job, "--json", env=env)
    assert plan["sketches"]["prices"]["errors"][0]["margin"] == 10
    exact = {row["label"]: row["exact"] for row in answers("evaluate", job, "--json", env=env)}
    assert (exact["total"], exact["digit:1"], exact["digit:3"]) == (800, 600, 200)
    audit = ("audit", job, "--runs", 100, "--false-alarm", 1e-10, "--json")
    finding = answers(*audit, env=env)[0]
    assert finding["spent"] == pytest.approx(1, abs=0.01) and not finding["violation"]
    assert "DigitsConfig" in hushsketch("schema", env=env).stdout


@pytest.mark.parametrize(
    ("unit", "limit"), [({"max_events": 2}, {}), ({}, {"limit": 2}), ({}, {})], ids=str
)
def test_its_answers_about_people_are_of_all_their_events(env, unit, limit):
    privacy = {"epsilon": 1e4, "delta": 1e-6, "unit": {"field": "user", **unit}}
    spec = {"privacy": privacy, "sketches": {"prices": DIGITS["prices"] | limit}}
    script = f"""if True:
        import hushsketch as hs, pandas as pd
        table = pd.DataFrame(dict(user=[n // 8 for n in range(4000)], price=1.5))
        (answer,) = hs.Summarizer({spec}).update(table).release()["prices"].ask("digit:1")
        print(answer.result.value, answer.result.bounded.value)
    """
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | env)
    # The noise's deviation is about one event at most, so it passes 100 with no chance to speak of.
    expected = [4000, 1000 if unit or limit else 4000]
    assert list(map(float, output.split())) == pytest.approx(expected, abs=100)


def test_it_passes_its_own_conformance_test(env, tmp_path):
    test = ROOT / "examples" / "leading_digits" / "test_conformance.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(command, env=os.environ | env, cwd=tmp_path, capture_output=True)
    assert b"10 passed" in result.stdout, result.stdout.decode()


def test_tools_say_which_hook_is_missing(package, source, tmp_path):
    env = registering(tmp_path, package, BARE)
    job = job_file(tmp_path / "job.yaml", source, "out", sketches=DIGITS | KEYS)
    assert "'digits' has no `forecast` hook" in hushsketch("plan", job, env=env).stdout
    result = hushsketch("evaluate", job, "--epsilon", 1e6, env=env)
    assert "has no `exact` hook" in result.stderr and "entropy" in result.stdout
    refusal = hushsketch("evaluate", job, "--ask", "prices", "total", env=env, status=2)
    assert "prices can't be evaluated" in refusal.stderr


def test_a_broken_package_spoils_only_its_own_type(package, source, tmp_path):
    env = registering(tmp_path, package, "raise RuntimeError('half installed')")
    job = job_file(tmp_path / "job.yaml", source, "out", sketches=DIGITS)
    assert "(half installed); reinstall" in hushsketch("plan", job, env=env, status=2).stderr
    job = job_file(tmp_path / "job.yaml", source, "out", sketches={"k": {"type": "frequncy"}})
    assert "did you mean `frequency`" in hushsketch("plan", job, env=env, status=2).stderr
