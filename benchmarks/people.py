"""Public data in which a person has many rows, and PipelineDP's answers on it."""

import gzip
import re
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pipeline_dp

EPSILON, DELTA = 1.0, 1e-6
EXEMPT = 25  # the largest units, whose excess over the next an interval needn't cover


def retail(folder: Path) -> pd.DataFrame:
    lines = pd.read_csv(folder / "online_retail.csv.gz", dtype={"customer_id": str})
    lines = lines.dropna(subset="customer_id").assign(revenue=lambda t: t.quantity * t.unit_price)
    return lines.rename(columns={"customer_id": "unit", "stock_code": "key"})


def news(folder: Path) -> pd.DataFrame:
    texts = pd.read_csv(folder / "ag_news.csv.gz").text
    return _rows(re.findall("[a-z]+", text.lower()) for text in texts)


def baskets(folder: Path) -> pd.DataFrame:
    with gzip.open(folder / "fimi_retail.txt.gz", "rt") as file:
        return _rows(line.split() for line in file)


def clicks(bots: bool = False, keys: int = 50_000) -> pd.DataFrame:
    """200,000 users with lognormal activity, on keys of Zipf 1.0.

    With `bots`, the busiest 2% put half their events on 20 middling keys.
    """
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(1, 1.3, 200_000)).astype(int)
    units, chances = np.repeat(np.arange(len(sizes)), sizes), 1 / np.arange(1, keys + 1)
    drawn = rng.choice(keys, len(units), p=chances / chances.sum())
    if bots:
        moved = (sizes[units] > np.quantile(sizes, 0.98)) & (rng.random(len(units)) < 0.5)
        drawn[moved] = rng.integers(500, 520, moved.sum())
    return pd.DataFrame({"unit": units, "key": drawn})


def totals(table: pd.DataFrame, by: str, amount: str | None = None) -> pd.DataFrame:
    """By key, largest first: `recorded`, and `promised`, with the EXEMPT units scaled down."""
    pairs = table.assign(x=table[amount] if amount else 1.0).groupby(["unit", by]).x.sum()
    sizes = pairs.abs().groupby("unit").sum()
    promised = pairs.mul((sizes.nlargest(EXEMPT + 1).iloc[-1] / sizes).clip(upper=1))
    both = pd.DataFrame({"recorded": pairs, "promised": promised}).groupby(by).sum()
    return both.sort_values("recorded", ascending=False)


def _rows(units: Iterable[list[str]]) -> pd.DataFrame:
    rows = [(unit, key) for unit, keys in enumerate(units) for key in keys]
    return pd.DataFrame(rows, columns=["unit", "key"])


def median_error(answers: Iterable[float], truth: pd.Series) -> float:
    return float(np.median(np.abs(np.fromiter(answers, float) / truth.to_numpy() - 1)))


def pipeline_dp_answers(rows: list[tuple], keys: list | None, **settings: object) -> dict:
    """Rows are (unit, key, value). Without public `keys`, it selects them privately."""
    accountant = pipeline_dp.NaiveBudgetAccountant(EPSILON, DELTA)
    engine = pipeline_dp.DPEngine(accountant, pipeline_dp.LocalBackend())
    extractors = pipeline_dp.DataExtractors(*map(itemgetter, range(3)))
    if "metrics" in settings:
        params = pipeline_dp.AggregateParams(
            **{"noise_kind": pipeline_dp.NoiseKind.GAUSSIAN} | settings
        )
        answers = engine.aggregate(rows, params, extractors, keys)
        accountant.compute_budgets()
        return dict(answers)
    named = engine.select_partitions(
        rows, pipeline_dp.SelectPartitionsParams(**settings), extractors
    )
    accountant.compute_budgets()
    return dict.fromkeys(named)
