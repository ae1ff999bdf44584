"""The manual's pages of Python, run as they are written."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


def blocks(name, language="python"):
    (page,) = DOCS.rglob(name)
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def python(folder, *arguments):
    env = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_passes(folder, test):
    (folder / "test_page.py").write_text(test)
    assert re.search(
        r"^\d+ passed", python(folder, "-m", "pytest", "-q", "--disable-warnings"), re.MULTILINE
    )


def first_numbers(output):
    return [float(line.split()[0].replace(",", "")) for line in output.splitlines()]


def test_the_parts_page(tmp_path):
    output = python(tmp_path, "-c", "".join(blocks("parts.md")))
    # The noise is real. Its deviation is at most 15.
    assert first_numbers(output) == pytest.approx([2000, 300], abs=120)


def test_the_new_type(tmp_path):
    new_type, using, checks = blocks("new-types.md")
    project = tomllib.loads(blocks("new-types.md", "toml")[0])["project"]
    ((group, entries),) = project["entry-points"].items()
    (tmp_path / "votes.py").write_text(new_type)
    (info := tmp_path / "votes-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: votes\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nvotes = {entries['votes']}\n")
    assert first_numbers(python(tmp_path, "-c", using)) == pytest.approx([500], abs=120)
    assert_passes(tmp_path, checks)


def test_the_testing_page(tmp_path):
    assert_passes(tmp_path, blocks("testing.md")[0])


def test_the_flink_recipes_settings(tmp_path):
    job, of_settings, _ = blocks("recipe-flink.md")
    (tmp_path / "pages_job.py").write_text(job)
    assert_passes(tmp_path, of_settings)


@pytest.mark.flink
def test_the_flink_recipes_whole_job(tmp_path):
    job, _, on_flink = blocks("recipe-flink.md")
    (tmp_path / "pages_job.py").write_text(job)
    assert_passes(tmp_path, on_flink)


def test_the_dataframes_page(tmp_path):
    output = python(tmp_path, "-c", "".join(blocks("summarizer.md")))
    assert first_numbers(output) == pytest.approx([3000], abs=120)


def test_the_notebooks_page(tmp_path):
    assert "FR: " in python(tmp_path, "-c", "".join(blocks("notebooks.md")))
