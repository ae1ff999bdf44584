"""The generated pages of the manual. `./dev docs` builds the site, and checks its links."""

import runpy
from pathlib import Path

import yaml

from hushsketch.config.schema import job_schema

ROOT = Path(__file__).parents[1]
SETTINGS = runpy.run_path(str(ROOT / "scripts" / "settings_page.py"))


def test_every_section_of_a_job_file_has_its_table():
    assert set(job_schema()["$defs"]) <= {table.model.__name__ for table in SETTINGS["TABLES"]}


def test_the_repositorys_page_of_settings_is_current():
    is_current = SETTINGS["PAGE"].read_text("utf-8") == SETTINGS["markdown"]()
    assert is_current, "run `python scripts/settings_page.py`, and commit the page"


def test_the_navigation_has_four_parts():
    _, *parts = yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"]
    names = [name for part in parts for name in part]
    assert names == ["Tutorial", "Recipes", "Explanations", "Reference"]
