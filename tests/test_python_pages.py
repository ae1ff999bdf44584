"""The pages on the parts, on testing and on notebooks, run as they are written."""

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


def first_numbers(output):
    return [float(line.split()[0].replace(",", "")) for line in output.splitlines()]


def test_the_parts_page(tmp_path):
    imports, alone, new_type, using = blocks("parts.md")
    project = tomllib.loads(blocks("parts.md", "toml")[0])["project"]
    ((group, entries),) = project["entry-points"].items()
    (tmp_path / "votes.py").write_text(new_type)
    (info := tmp_path / "votes-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: votes\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nvotes = {entries['votes']}\n")
    output = python(tmp_path, "-c", imports + alone + using)
    # The noise is real. Its deviation is at most 15.
    assert first_numbers(output) == pytest.approx([2000, 300, 500], abs=120)


def test_the_testing_page(tmp_path):
    job, test, *_ = blocks("testing.md")
    (tmp_path / "pages_job.py").write_text(job)
    (tmp_path / "test_pages_job.py").write_text(test)
    assert "1 passed" in python(tmp_path, "-m", "pytest", "-q")


def test_the_notebooks_page(tmp_path):
    assert "FR: " in python(tmp_path, "-c", "".join(blocks("notebooks.md")))
