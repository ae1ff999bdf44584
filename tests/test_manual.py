"""The README's and the tutorial's commands, run as they are written."""

import ast
import os
import re
import runpy
import subprocess
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import yaml

import hushsketch as hs
from hushsketch.privacy.publication.design import Design
from tests.jobs.standalone import free_port
from tests.jobs.support import hushsketch, running

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("[bd]*/README.md")]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "HUSHSKETCH_STATE": str(folder / "state")}
    result = subprocess.run(["sh", "-ec", command], cwd=folder, env=env, capture_output=True)
    assert result.returncode == 0, (command, result.stderr.decode())
    return result.stdout.decode()


def assert_private_answers_are_near_exact_ones(output):
    """The noise is real. Each bound is over 6 standard deviations, with room for limits' losses."""
    number = r" +(-?[\d,.]+)"
    found = re.findall(rf" {number * 3} to{number}$", output, re.MULTILINE)
    rows = [[float(cell.replace(",", "")) for cell in row] for row in found]
    assert len(rows) == 7 and any(exact != private for exact, private, _, _ in rows)
    for exact, private, low, high in rows:
        assert abs(private - exact) <= 1.6 * (high - low) + 0.1 * exact
    exact_flights, private_flights, _, _ = rows[3]
    assert private_flights == pytest.approx(exact_flights, rel=0.15)


@pytest.mark.flink
def test_the_readmes_demo_runs_and_cleans_up(broker_jars, tmp_path):
    demo, test = (line.split("#")[0].strip() for line in blocks(PAGES[0])[0][1].splitlines())
    assert test in (ROOT / ".ci" / "run").read_text()
    # Outside the script's own environment, it would install a second one.
    script = str(ROOT / "dev") if Path(sys.prefix) == ROOT / ".venv" else "hushsketch"
    output = shell(f"TMPDIR=$PWD {demo.replace('./dev', script)}", tmp_path)
    assert "kafka://" in output
    assert_private_answers_are_near_exact_ones(output)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.flink
def test_without_jars_the_demo_says_so_and_runs_from_a_file(tmp_path):
    nowhere = f"http://127.0.0.1:{free_port()}"
    env = {"HOME": str(tmp_path), "HUSHSKETCH_CACHE": str(tmp_path / "cache")}
    result = hushsketch("demo", env=env | {"HUSHSKETCH_MAVEN_REPOSITORY": nowhere})
    assert "can't fetch" in result.stderr and "from a file to a folder" in result.stderr
    assert_private_answers_are_near_exact_ones(result.stdout)


@pytest.mark.flink
def test_the_tutorial_runs(broker_jars, tmp_path):
    port, output = str(free_port()), ""
    with ExitStack() as stack:
        for language, text in blocks(ROOT / "docs" / "tutorial.md"):
            text = text.replace("9092", port)
            if language == "yaml":
                (tmp_path / "job.yaml").write_text(text)
            elif language == "python":
                (tmp_path / "ask.py").write_text(text)
                shell("python ask.py", tmp_path)
            elif text.startswith("hushsketch kafka"):
                broker = stack.enter_context(running(*text.split()[1:]))
                assert "ready" in broker.stdout.readline()
            else:
                output = shell(text, tmp_path)
    assert output.count("ORD") == 3
    assert len(hs.read(tmp_path / "departures-private")) == 3
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert hs.load_job(tmp_path / "draft.yaml").time.field == "scheduled"


def test_the_dataframe_example_is_in_the_readme_and_finds_the_norm(capsys):
    example = ROOT / "examples" / "dataframe.py"
    assert ("python", example.read_text()) in blocks(PAGES[0])
    names = runpy.run_path(str(example))
    exact = np.linalg.norm(names["visits"]["page"].value_counts())
    assert float(capsys.readouterr().out.split()[0].replace(",", "")) == pytest.approx(exact, 0.01)


def test_examples_import_only_public_names():
    for path in (ROOT / "examples").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hushsketch"):
                public = getattr(import_module(node.module), "__all__", ())
                assert {alias.name for alias in node.names} <= set(public), (path, node.module)
                assert node.module.count(".") <= 1, (path, node.module)


def test_every_whole_job_in_the_manual_loads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "shop_events.py"))
    pages = [page for page in PAGES if "topics" not in page.name]  # tests/nearest runs that one
    texts = [text for page in pages for language, text in blocks(page) if language == "yaml"]
    jobs = [text for text in texts if {"name", "sketches"} <= set(yaml.safe_load(text))]
    assert len(jobs) >= 3
    for text in jobs:
        (tmp_path / "job.yaml").write_text(text)
        Design.of(hs.load_job(tmp_path / "job.yaml"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor and linked.name != "api.md":  # the site's build makes and checks those anchors
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
            assert anchor in slugs, f"{target}#{anchor}"
