"""Tables beside PipelineDP, protecting people: revenue, means, medians and keys found.

Errors are medians over rows, against the data with no bound at all. Each library gets its best
setting and kind of noise from a grid, and then fresh trials at that setting.
"""

import argparse
import pickle
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median

import pandas as pd
from pipeline_dp import Metrics, NoiseKind, PartitionSelectionStrategy

import hushsketch as hs
from benchmarks import people
from hushsketch.cli.terminal import print_table

_PRICES = 0, 50
_NOISES = NoiseKind.GAUSSIAN, NoiseKind.LAPLACE


def _tuned(measure: Callable[..., float], grid: Iterable[tuple], tries: int, trials: int) -> list:
    """The least of `measure`, and where it was found."""
    best = min(grid, key=lambda setting: median(measure(*setting) for _ in range(tries)))
    found = median(measure(*best) for _ in range(trials))
    return [found, ", ".join(str(getattr(each, "value", each)) for each in best)]


def _auto(measure: Callable[..., float], trials: int, *settings: float) -> float:
    return median(measure("auto", *settings) for _ in range(trials))


def _release(table: pd.DataFrame, by: str, keys: list | None) -> Callable[..., hs.TableReader]:
    @cache
    def filled(delta: float, **measure: object) -> bytes:
        privacy = {"epsilon": people.EPSILON, "delta": delta, "unit": {"field": "unit"}}
        sketch = {"type": "table", "by": by, "keys": keys, "measures": {"m": measure}}
        return pickle.dumps(
            hs.Summarizer({"privacy": privacy, "sketches": {"t": sketch}}).update(table)
        )

    return lambda delta, **measure: pickle.loads(filled(delta, **measure)).release()["t"]


def _revenue(table: pd.DataFrame, by: str, limits: tuple, caps: Iterable[tuple]) -> list:
    totals = table.groupby(by).revenue.sum().sort_values(ascending=False)
    keys, truth = list(totals.index), totals[:100]
    release = _release(table, by, keys)
    # PipelineDP bounds these same sums, and is far quicker when it is given them.
    sums = table.groupby(["unit", by]).revenue.sum()
    rows = [(*pair, value) for pair, value in sums.items()]

    def ours(limit: float, delta: float) -> float:
        found = release(delta, sum="revenue", limit=limit).measure("m")
        return people.median_error(found.value[:100], truth)

    def theirs(most_keys: int, most: float, noise: NoiseKind) -> float:
        bounds = {"min_sum_per_partition": 0, "max_sum_per_partition": most}
        found = people.pipeline_dp_answers(
            rows,
            keys,
            metrics=[Metrics.SUM],
            noise_kind=noise,
            max_partitions_contributed=most_keys,
            max_contributions_per_partition=1,
            **bounds,
        )
        return people.median_error((found[key].sum for key in truth.index), truth)

    mine = _tuned(ours, product(limits, (people.DELTA, 0)), 15, 101)
    return [_auto(ours, 101, people.DELTA), *mine, *_tuned(theirs, caps, 15, 101)]


def _prices(table: pd.DataFrame, kind: str) -> list:
    groups = table.unit_price.clip(*_PRICES).groupby(table.country)
    truth = groups.mean() if kind == "mean" else groups.median()
    keys, limits = list(truth.index), (1, 4, 16, 64)
    release = _release(table, "country", keys)
    # No cap below takes more than this of a unit's rows, which are drawn at random either way.
    drawn = table.sample(frac=1).groupby(["unit", "country"]).head(max(limits))
    rows = list(zip(drawn.unit, drawn.country, drawn.unit_price, strict=True))

    def ours(limit: float, delta: float) -> float:
        found = release(delta, **{kind: "unit_price"}, bounds=_PRICES, limit=limit).measure("m")
        return people.median_error(found.value, truth)

    def theirs(each: int, noise: NoiseKind) -> float:
        found = people.pipeline_dp_answers(
            rows,
            keys,
            metrics=[Metrics.MEAN if kind == "mean" else Metrics.PERCENTILE(50)],
            noise_kind=noise,
            max_partitions_contributed=1,
            max_contributions_per_partition=each,
            min_value=_PRICES[0],
            max_value=_PRICES[1],
        )
        return people.median_error((found[key][0] for key in keys), truth)

    mine = _tuned(ours, product(limits, (people.DELTA, 0)), 5, 31)
    return [_auto(ours, 31, people.DELTA), *mine, *_tuned(theirs, product(limits, _NOISES), 2, 9)]


def _named(table: pd.DataFrame, limits: tuple, caps: tuple) -> list:
    release = _release(table, "key", None)
    pairs = table[["unit", "key"]].drop_duplicates()
    rows = list(zip(pairs.unit, pairs.key, pairs.unit, strict=True))

    def ours(limit: float) -> float:
        return -len(release(people.DELTA, count="units", limit=limit).keys)

    def theirs(cap: int, strategy: PartitionSelectionStrategy) -> float:
        settings = {"max_partitions_contributed": cap, "partition_selection_strategy": strategy}
        return -len(people.pipeline_dp_answers(rows, None, **settings))

    strategies = [PartitionSelectionStrategy.GAUSSIAN_THRESHOLDING]
    found = [*_tuned(ours, product(limits), 3, 9), *_tuned(theirs, product(caps, strategies), 1, 3)]
    return [-_auto(ours, 9), -found[0], found[1], -found[2], found[3]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    folder = parser.parse_args().data
    warnings.simplefilter("ignore", hs.BoundingWarning)
    retail, limits = people.retail(folder), (200, 400, 800, 1200, 2000, 3000)
    rows = [
        ["revenue by country", *_revenue(retail, "country", limits, product([1], limits, _NOISES))],
        ["mean price by country", *_prices(retail, "mean")],
        ["median price by country", *_prices(retail, "quantiles")],
    ]
    rows = [
        [name, *(f"{x:.1%}" if isinstance(x, float) else x for x in row)] for name, *row in rows
    ]
    rows.append(["products named", *_named(retail, (1.5, 2, 3, 4), (20, 50, 100))])
    rows.append(["words named", *_named(people.news(folder), (2, 3, 4), (20, 30, 40))])
    headers = ["answer", "auto", "tuned", "limit, delta", "PipelineDP", "caps, noise"]
    print_table(headers, rows, right=["auto", "tuned", "PipelineDP"])


if __name__ == "__main__":
    main()
