"""Points of people whose activity is unequal, and releases of them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd

import hushsketch as hs
from hushsketch.core.limit_statistics import OF_LIMIT


def people(count, busy_elsewhere=False, sizes=None):
    """The busiest 2% have a sixth of the points. Many have the most, so none is exempt."""
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(1, 1.2, count)).clip(1, 60) if sizes is None else sizes
    sizes = np.broadcast_to(sizes, count).astype(int)
    users = np.repeat(np.arange(count), sizes)
    points = rng.beta(2, 5, (len(users), 2))
    is_busy = (sizes > np.quantile(sizes, 0.98))[users]
    if busy_elsewhere:
        points[is_busy] = rng.normal(0.85, 0.03, (is_busy.sum(), 2)).clip(0, 0.999)
    kinds = np.where(points[:, 0] > 0.4, "far", "near")
    return pd.DataFrame({"user": users, "x": points[:, 0], "y": points[:, 1], "kind": kinds})


def releases(table, sketch, bound, times):
    """`bound` is a limit, or `max_events` as a mapping."""
    unit, sketch = {"field": "user"}, dict(sketch)
    unit.update(bound) if isinstance(bound, dict) else sketch.update(limit=bound)
    spec = {"privacy": {"epsilon": 1, "delta": 1e-6, "unit": unit}, "sketches": {"s": sketch}}
    filled = pickle.dumps(hs.Summarizer(spec).update(table))
    return [pickle.loads(filled).release() for _ in range(times)]


def as_of_old(summary):
    """As version 0.1.0 published it under `max_events`."""

    def bare(part):
        statistics = {name: each for name, each in part.statistics.items() if OF_LIMIT not in name}
        return replace(part, statistics=statistics, limits=(), facts={})

    return replace(summary, sketches={name: bare(part) for name, part in summary.sketches.items()})


def coverage(answers, truth):
    return np.mean([(each.low <= truth + 1e-9) & (truth - 1e-9 <= each.high) for each in answers])


def error(answers, truth):
    return np.median([np.abs(each.value - truth).mean() for each in answers]) / np.mean(truth)


def width(answers):
    return np.median([np.mean(each.high - each.low) for each in answers])
