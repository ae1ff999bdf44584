"""How small a crowd of very large units can be, and still be covered by its keys' intervals.

There are 50,000 users with ceil(lognormal(0.7, 1)) events on 60 keys. Each unit of the crowd has
about 400 events, on one of those keys or on ten. A table counts events under `auto`, at (1, 1e-6).
"""

import argparse
import pickle
from itertools import product

import numpy as np
import pandas as pd

import hushsketch as hs
from benchmarks import people
from hushsketch.cli.terminal import print_table

_USERS, _KEYS = 50_000, 60


def _stream(crowd: int, favourites: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    sizes = np.append(rng.lognormal(0.7, 1, _USERS), 400 * rng.lognormal(0, 0.3, crowd))
    units = np.repeat(np.arange(len(sizes)), np.ceil(sizes).astype(int))
    keys = rng.integers(0, np.where(units < _USERS, _KEYS, favourites))
    return pd.DataFrame({"unit": units, "key": keys})


def _figures(crowd: int, favourites: int, trials: int) -> list[str]:
    table = {"type": "table", "by": "key", "keys": [*range(_KEYS)]}
    sketches = {"s": table | {"measures": {"m": {"count": "events"}}}}
    privacy = {"epsilon": people.EPSILON, "delta": people.DELTA, "unit": {"field": "unit"}}
    stream = _stream(crowd, favourites)
    saved = pickle.dumps(hs.Summarizer({"privacy": privacy, "sketches": sketches}).update(stream))
    answers = [pickle.loads(saved).release()["s"].measure("m") for _ in range(trials)]
    value, low, high = np.swapaxes([(each.value, each.low, each.high) for each in answers], 0, 1)
    recorded, promised = people.totals(stream, "key").sort_index().to_numpy().T
    errors, held = np.abs(value / recorded - 1), (low <= promised) & (promised <= high)
    parts = slice(favourites), slice(favourites, None)
    return [f"{x:.0%}" for at in parts for x in (np.median(errors[:, at]), held[:, at].mean())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    cases = product((50, 100, 150, 250, 600), (1, 10))
    rows = [[*map(str, case), *_figures(*case, trials)] for case in cases]
    headers = ["crowd", "its keys", "their error", "held", "others' error", "held"]
    print_table(headers, rows, right=headers)


if __name__ == "__main__":
    main()
