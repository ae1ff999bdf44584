"""Every example in a docstring runs, on two days of a small shop."""

import doctest
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from tests.shop import shop_days

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "hushsketch").rglob("*.py"))
    if ">>> " in path.read_text()
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples")
    (root / "shop-private").mkdir()
    for day, summary in enumerate(shop_days()):
        summary.save(root / "shop-private" / f"{day}.hush")
    return root


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, folder, monkeypatch):
    monkeypatch.chdir(folder)
    yesterday, today = hs.read("shop-private")
    names = {"hs": hs, "np": np, "today": today, "yesterday": yesterday}
    loaded = import_module(module)
    assert "doctest: +SKIP" not in Path(loaded.__file__).read_text()
    results = doctest.testmod(loaded, extraglobs=names)
    assert results.attempted and not results.failed
