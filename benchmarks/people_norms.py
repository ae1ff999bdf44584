"""A frequency sketch's answers about people, against the data with no bound at all.

A data set is sketched once and released with new noise in each trial, at (1, 1e-6). No interval
promises what the 25 largest units add beyond the size of the next, so one holds if it meets the
range from the answer with those units scaled down to the answer on all the data.
"""

import argparse
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import hushsketch as hs
from benchmarks import people
from benchmarks.frequency_accuracy import QUESTIONS, exact_answers
from hushsketch.cli.terminal import print_table

_ASKED = ("l1", "lp:1.5", "l2", "linf", "top:100", "top:1000", "distinct", "entropy")


def crawlers() -> pd.DataFrame:
    """The click stream, and 200 units that each have 500 keys which nobody else has."""
    own = np.arange(100_000)
    return pd.concat([people.clicks(), pd.DataFrame({"unit": -1 - own // 500, "key": -1 - own})])


def _totals(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Of all the data, and with the largest units' events sampled down to the next unit's."""
    sizes = table.unit.value_counts()
    shares = table.unit.map(sizes.iloc[people.EXEMPT] / sizes).to_numpy()
    kept = table[np.random.default_rng(0).random(len(table)) < shares]
    whole = table.key.value_counts()
    return whole, kept.key.value_counts().reindex(whole.index, fill_value=0)


def _figures(answers: list[hs.Estimate], whole: object, least: object) -> list[str]:
    value, low, high = np.array([(each.value, each.low, each.high) for each in answers]).swapaxes(
        0, 1
    )
    held = (low <= np.maximum(whole, least)) & (np.minimum(whole, least) <= high)
    errors, sides = np.abs(value - whole), np.maximum(value - low, high - value)
    return [
        f"{np.median(errors / whole):.2%}",
        f"{np.median(sides / whole):.1%}",
        f"{held.mean():.0%}",
    ]


def measure(name: str, table: pd.DataFrame, trials: int, unit: dict, settings: dict) -> None:
    privacy = {"epsilon": 1, "delta": 1e-6, "unit": {"field": "unit", **unit}}
    sketch = {"type": "frequency", "key": "key", **settings}
    filled = hs.Summarizer({"privacy": privacy, "sketches": {"s": sketch}})
    saved = pickle.dumps(filled.update(table[["unit", "key"]]))
    readers = [pickle.loads(saved).release()["s"] for _ in range(trials)]
    totals = _totals(table)
    truths = [dict(zip(QUESTIONS, exact_answers(each.to_numpy()), strict=True)) for each in totals]
    counts = [reader.count(list(totals[0].index[:100])) for reader in readers]
    rows = [["100 largest keys", *_figures(counts, *(each.to_numpy()[:100] for each in totals))]]
    for question in _ASKED:
        answers = [reader.ask(question)[0].result for reader in readers]
        rows.append([question, *_figures(answers, *(truth[question] for truth in truths))])
    limits = sorted({limit for reader in readers for limit in reader.released.limits})
    headers = ["question", "median error", "longer side", "held"]
    print_table(headers, rows, f"{name}, with limits {limits}", right=headers[1:])
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the data sets; all by default")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="adds retail, news and baskets")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--max-events", type=int, help="in place of `limit: auto`")
    parser.add_argument("--settings", type=yaml.safe_load, default={}, help="such as 'limit: 4'")
    args = parser.parse_args()
    sets: dict[str, Callable[[], pd.DataFrame]] = {
        "clicks": people.clicks,
        "bots": partial(people.clicks, bots=True),
        "crawlers": crawlers,
    }
    if args.data:
        loads = people.retail, people.news, people.baskets
        sets |= {load.__name__: partial(load, args.data) for load in loads}
    unit = {"max_events": args.max_events} if args.max_events else {}
    for name in args.names or sets:
        measure(name, sets[name](), args.trials, unit, args.settings)


if __name__ == "__main__":
    main()
