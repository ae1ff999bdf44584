"""A `Summarizer` beside exact answers: pandas on integer keys, and DuckDB on a table of people."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import hushsketch as hs
from benchmarks.metering import print_rates

KEYS, ORDERS, USERS = 10_000_000, 5_000_000, 200_000
PRIVACY = {"epsilon": 1.0, "delta": 1e-6}
COUNTS = {"privacy": PRIVACY, "sketches": {"keys": hs.Frequency(key="key")}}
MEASURES = {"users": {"count": "units"}, "revenue": {"sum": "paid"}}
SALES = {
    "privacy": PRIVACY | {"unit": {"field": "user"}},
    "sketches": {"sales": hs.Table(by=["country", "department"], measures=MEASURES)},
}
EXACT_SALES = """select country, department, count(distinct "user"), sum(paid)
from read_parquet(?) group by all"""


def compare_counts(title: str, keys: np.ndarray) -> None:
    frame, table = pd.DataFrame({"key": keys}), pa.table({"key": keys})
    works = {
        "hushsketch, pandas": lambda: hs.Summarizer(COUNTS).update(frame),
        "hushsketch, Arrow": lambda: hs.Summarizer(COUNTS).update(table),
        "value_counts": lambda: frame["key"].value_counts(sort=False),
    }
    print(title)
    print_rates(len(keys), works, turns=5)


def write_orders(path: Path, rng: np.random.Generator) -> None:
    activity = rng.lognormal(0, 1, USERS)
    users = rng.choice(USERS, ORDERS, p=activity / activity.sum())
    countries, departments = rng.zipf(1.5, USERS)[users] % 50, rng.zipf(1.3, ORDERS) % 20
    columns = {
        "user": users,
        "country": pa.array([f"country-{n}" for n in range(50)]).take(countries),
        "department": pa.array([f"department-{n}" for n in range(20)]).take(departments),
        "paid": rng.lognormal(3, 1, ORDERS).round(2),
    }
    pq.write_table(pa.table(columns), path)


def compare_sales(rng: np.random.Generator) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_orders(path := Path(folder) / "orders.parquet", rng)
        works = {
            "hushsketch": lambda: hs.Summarizer(SALES).update(pq.read_table(path)).release(),
            "DuckDB, exact": lambda: duckdb.execute(EXACT_SALES, [str(path)]).fetchall(),
        }
        print("Users and revenue by two text fields, from Parquet to a release")
        print_rates(ORDERS, works, turns=5)


def main() -> None:
    rng = np.random.default_rng(0)
    compare_counts("Zipf 1.1, up to a million keys", rng.zipf(1.1, KEYS) % 1_000_000)
    compare_counts("A million even keys", rng.integers(0, 1_000_000, KEYS))
    compare_counts("All different, of 18 digits", rng.integers(10**17, 10**18, KEYS))
    compare_sales(rng)


if __name__ == "__main__":
    main()
