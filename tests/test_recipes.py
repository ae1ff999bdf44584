"""Each of the manual's recipes, from its job file to its chart, against the exact answers."""

import runpy
from contextlib import chdir

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from hushsketch.cli.main import main
from tests.test_manual import ROOT, blocks

MAKING_VISITS, *TEXTS = [text for _, text in blocks(ROOT / "docs" / "recipes.md")]
RECIPES = {job.split()[1]: (job, code) for job, code in zip(TEXTS[::2], TEXTS[1::2], strict=True)}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("shop")):
        runpy.run_path(str(ROOT / "examples" / "shop_events.py"))
    return folder


@pytest.fixture(scope="module")
def events(shop):
    return pd.read_csv(shop / "events.csv", parse_dates=["ts", "signup"])


@pytest.fixture
def followed(shop, monkeypatch):
    """Runs a recipe, and gives the names that its Python defines."""
    monkeypatch.chdir(shop)
    monkeypatch.setenv("HUSHSKETCH_STATE", str(shop / "state"))
    plt.switch_backend("agg")

    def follow(name, draws=True):
        for file, text in zip(("job.yaml", "chart.py"), RECIPES[name], strict=True):
            (shop / file).write_text(text)
        assert main(["run", "job.yaml", "--engine", "local"]) == 0
        names = runpy.run_path("chart.py")
        assert not draws or len(np.unique(plt.imread(f"{name}.png"))) > 2
        return names

    yield follow
    plt.close("all")


def test_every_recipe_is_tested():
    assert list(RECIPES) == ["countries", "users", "departments", "funnel", "checkout"]


def test_countries(followed):
    exec(MAKING_VISITS, {})
    visits = pd.read_csv("visits.csv", parse_dates=["ts"])
    mondays = visits.ts.dt.to_period("W").dt.start_time.dt.date
    exact = visits.groupby([mondays, "country"]).user.nunique().drop("IS", level="country")
    found = pd.concat(followed("countries", draws=False)["by_week"]).value
    assert found.to_dict() == pytest.approx(exact.to_dict(), abs=100)
    assert exact.xs("DE", level="country").to_numpy() == pytest.approx(4300, abs=100)


def test_users(followed, events):
    names, day = followed("users"), events.ts.dt.day - 1
    for spans, length, tolerance in ("days", 1, 0.1), ("weeks", 7, 0.02), ("months", 28, 0.01):
        found = names[spans].to_pandas("active", "users").value.to_numpy()
        exact = events.groupby(day // length).user.nunique().to_numpy()
        assert found == pytest.approx(exact, rel=tolerance, abs=400)


def test_departments(followed, events, shop):
    names, products = followed("departments"), pd.read_csv(shop / "products.csv")
    sales = events.dropna().merge(products, left_on="sku", right_on="product_id")
    exact = sales.groupby("department").paid.sum().to_numpy()
    assert names["revenue"].value == pytest.approx(exact, rel=0.15)
    assert float(names["basket"]) == pytest.approx(sales.paid.mean(), rel=0.1)
    assert float(names["buyers"]) == pytest.approx(sales.user.nunique(), rel=0.03)


def test_funnel(followed, events):
    names, age = followed("funnel"), (events.ts - events.signup).dt.days
    steps = events.step != "view", events.step == "purchase"
    exact = [each.groupby(events.user).any().mean() for each in steps]
    assert names["funnel"].value.to_numpy() == pytest.approx(exact, abs=0.02)
    returned = age.between(7, 13).groupby([events.signup.dt.day > 7, events.user]).any()
    exact = returned.groupby(level=0).mean().to_numpy()
    assert names["retention"].value.to_numpy() == pytest.approx(exact, abs=0.02)


def test_checkout(followed, events):
    last = followed("checkout")["lift"].iloc[-1]
    rates = (
        (events.step == "purchase").groupby([events.arm, events.user]).any().groupby("arm").mean()
    )
    assert last.value == pytest.approx(rates["B"] - rates["A"], abs=0.01)
    assert 0 < last.low < last.high < last.low + 0.03
