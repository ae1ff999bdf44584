"""Totals of the largest keys under a `limit`, protecting people, against the data with no bound.

`error` is the median over keys, and `width` is the median interval over the total; both are medians
over trials. `held` is how often an interval held the total that it promises, in which the 25
largest units count as the size of the next. `--tuned` adds the best limit of a grid, and `--peers`
adds PipelineDP at its best; each then gets fresh trials at that setting.
"""

import argparse
import pickle
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd
from pipeline_dp import Metrics, NoiseKind

import hushsketch as hs
from benchmarks import people
from hushsketch.cli.terminal import print_table


class Case(NamedTuple):
    load: Callable[[Path], pd.DataFrame]
    limits: tuple[float, ...]
    caps: tuple[tuple[float, ...], tuple[float, ...]]  # PipelineDP's, on keys and on each key
    amount: str | None = None
    by: str = "key"
    largest: int = 100


_CLICKS = (2, 3, 4, 6), ((50, 100), (4, 16))
_CASES = {
    "retail": Case(people.retail, (6, 12, 16, 24), ((100, 200, 400), (2, 4, 8))),
    "revenue": Case(people.retail, (128, 256, 512, 1024), ((100, 200), (120, 240)), "revenue"),
    "countries": Case(
        people.retail,
        (1500, 3000, 4500, 7000),
        ((1,), (4500, 7000, 10_000, 15_000, 25_000, 40_000)),
        *("revenue", "country", 5),
    ),
    "clicks": Case(lambda _: people.clicks(), *_CLICKS),
    "bots": Case(lambda _: people.clicks(bots=True), *_CLICKS),
    "news": Case(people.news, (6, 7, 8, 10), ((35, 45), (2, 3, 4))),
    "baskets": Case(people.baskets, (4, 5, 6, 8), ((30, 45), (1,))),
}
_FORMS = ("table", "found keys", "frequency")


def _sketch(case: Case, form: str, keys: list) -> dict:
    if form == "frequency":
        return {"type": form, "key": case.by} | ({"weight": case.amount} if case.amount else {})
    measures = {"m": {"sum": case.amount} if case.amount else {"count": "events"}}
    listed = {"keys": keys} if form == "table" else {}
    return {"type": "table", "by": case.by, "measures": measures, **listed}


def _ours(table: pd.DataFrame, sketch: dict, truth: pd.DataFrame, trials: int) -> list:
    """The error, how often intervals held, their width, and the usual first limit."""
    privacy = {"epsilon": people.EPSILON, "delta": people.DELTA, "unit": {"field": "unit"}}
    filled = hs.Summarizer({"privacy": privacy, "sketches": {"s": sketch}}).update(table)
    saved, found, keys = pickle.dumps(filled), [], list(map(str, truth.index))
    recorded, promised = truth.recorded.to_numpy(), truth.promised.to_numpy()
    for _ in range(trials):
        reader = pickle.loads(saved).release()["s"]
        if sketch["type"] == "table":  # a key that isn't named reads 0
            answers = reader.measure("m").to_pandas().reindex(keys, fill_value=0)
        else:
            answers = reader.count(keys).to_pandas()
        value, low, high = answers.to_numpy().T
        error, width = np.median(np.abs([value - recorded, high - low]) / recorded, axis=1)
        held = np.mean((low <= promised) & (promised <= high))
        found.append((error, held, width, max(reader.released.limits)))
    error, _, width, limit = np.median(found, axis=0)
    return [error, np.mean(found, axis=0)[1], width, limit]


def _theirs(table: pd.DataFrame, case: Case, truth: pd.Series, trials: int) -> list:
    # PipelineDP bounds these same sums, and is far quicker when it is given them.
    amounts = table[case.amount] if case.amount else 1.0
    sums = table.assign(x=amounts).groupby(["unit", case.by]).x.sum()
    rows, is_small = [(*pair, value) for pair, value in sums.items()], len(sums) < 10_000

    def error(keys: int, most: float, noise: NoiseKind) -> float:
        answers = people.pipeline_dp_answers(
            rows,
            list(table[case.by].unique()),
            metrics=[Metrics.SUM],
            noise_kind=noise,
            max_partitions_contributed=keys,
            max_contributions_per_partition=1,
            min_sum_per_partition=0,
            max_sum_per_partition=most,
        )
        return people.median_error((answers[key].sum for key in truth.index), truth)

    grid = product(*case.caps, [NoiseKind.GAUSSIAN, NoiseKind.LAPLACE][: 1 + is_small])
    best = min(grid, key=lambda each: median(error(*each) for _ in range(15 if is_small else 1)))
    found = median(error(*best) for _ in range(trials if is_small else 3))
    return ["PipelineDP", "{} keys, {:g} each, {.value}".format(*best), f"{found:.1%}", None, None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(_CASES))
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--forms", nargs="+", choices=_FORMS, default=_FORMS[::2])
    parser.add_argument("--trials", type=int, default=21)
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--peers", action="store_true")
    args = parser.parse_args()
    for name in args.cases or _CASES:
        case, rows = _CASES[name], []
        truth = people.totals(table := case.load(args.data), case.by, case.amount)
        top, trials = truth[: case.largest], args.trials * (10 if case.largest < 10 else 1)
        for form in args.forms:
            sketches = [sketch := _sketch(case, form, list(map(str, truth.index)))]
            if args.tuned:
                grid = [sketch | {"limit": limit} for limit in case.limits]
                sketches.append(min(grid, key=lambda s: _ours(table, s, top, trials // 3)[0]))
            for each in sketches:
                *shares, limit = _ours(table, each, top, trials)
                bound = f"{'limit' if 'limit' in each else 'auto'} {limit:g}"
                rows.append([form, bound, *(f"{share:.1%}" for share in shares)])
        if args.peers:
            rows.append(_theirs(table, case, top.recorded, trials))
        headers = ["sketch", "bound", "error", "held", "width"]
        print_table(headers, rows, name, right=headers[2:])
        print(flush=True)


if __name__ == "__main__":
    main()
