"""Tumult Analytics' answers on online_retail. It needs a Python of its own, with older pandas.

It reads customers' totals by country as CSV from standard input, and prints its errors as JSON.
Each question gets its best bounds and kind of noise from a grid, and then fresh trials there.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable
from itertools import product
from statistics import median

import pandas as pd
from pyspark.sql import SparkSession
from tmlt.analytics import AddOneRow, KeySet, PureDPBudget, QueryBuilder, RhoZCDPBudget, Session

_BUDGETS = {"laplace": (PureDPBudget, 1.0), "gaussian": (RhoZCDPBudget, 0.0243)}  # both (1, 1e-6)
_TRIES, _TRIALS = 3, 21


def _tuned(error: Callable[..., float], grid: Iterable[tuple]) -> list:
    best = min(grid, key=lambda setting: median(error(*setting) for _ in range(_TRIES)))
    return [median(error(*best) for _ in range(_TRIALS)), ", ".join(map(str, best))]


def main() -> None:
    totals, highest = pd.read_csv(sys.stdin), float(sys.argv[1])
    os.environ["PYSPARK_PYTHON"] = sys.executable  # or Spark's workers take the first on the PATH
    spark = SparkSession.builder.master("local[1]").config("spark.sql.shuffle.partitions", 1)
    spark = spark.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", False)
    frame = spark.getOrCreate().createDataFrame(totals).cache()
    countries = totals.groupby("country")
    keys, rows = KeySet.from_dict({"country": list(countries.groups)}), QueryBuilder("totals")

    def answer(query: object, noise: str, share: float = 1) -> pd.Series:
        kind, amount = _BUDGETS[noise]
        # A row is a customer in a country. That flatters Tumult, as a few customers have two.
        session = Session.from_dataframe(kind(amount), "totals", frame, AddOneRow())
        found = session.evaluate(query, kind(amount * share)).toPandas()
        return (found.set_index("country") if "country" in found else found).iloc[:, -1]

    def errors(found: pd.Series, true: pd.Series, count: int) -> float:
        largest = countries.size().nlargest(count).index
        return float((found / true - 1).abs().fillna(1)[largest].median())

    def basket(count: int) -> list:
        def error(revenue: float, orders: int, noise: str) -> float:
            top = answer(rows.groupby(keys).sum("revenue", 0, revenue), noise, 0.5)
            bottom = answer(rows.groupby(keys).sum("orders", 0, orders), noise, 0.5)
            return errors(top / bottom, countries.revenue.sum() / countries.orders.sum(), count)

        return _tuned(error, product([500, 1500, 5000], [1, 3, 10], _BUDGETS))

    spend = totals.revenue.clip(0, highest)

    def variances(count: int) -> list:
        def error(high: float, noise: str) -> float:
            found = answer(rows.groupby(keys).variance("revenue", 0, high), noise)
            return errors(found, spend.groupby(totals.country).var(ddof=0), count)

        return _tuned(error, product([highest * 0.6, highest * 0.8, highest], _BUDGETS))

    def overall(noise: str) -> float:
        return abs(answer(rows.variance("revenue", 0, highest), noise)[0] / spend.var(ddof=0) - 1)

    results = [
        basket(30),
        basket(5),
        variances(20),
        variances(5),
        _tuned(overall, product(_BUDGETS)),
    ]
    print(json.dumps(results))


if __name__ == "__main__":
    main()
