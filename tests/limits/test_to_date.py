"""Limits through a span of `time.running`, and what a reader makes of them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from benchmarks.windowed import WindowedRun
from hushsketch.config.loading import load_spec
from hushsketch.privacy.publication.design import Design
from hushsketch.sketches.table.rows import TableRows

START = datetime(2025, 1, 6, tzinfo=UTC)
COUNT = {"n": {"count": "events"}}


def published(stream, days, epsilon=1, running=True, **table):
    span = f"{days}d"
    time = {"start": START, "end": START + timedelta(days), "window": "1d"}
    privacy = {"epsilon": epsilon, "delta": 1e-6, "unit": {"field": "user", "per": span}}
    sketches = {"t": {"type": "table", "by": "key", "measures": COUNT, **table}}
    job = {"time": time | ({"running": span} if running else {}), "privacy": privacy}
    run = WindowedRun(Design.of(load_spec(job | {"sketches": sketches})), shards=1)
    for day in range(days):
        run.close(stream[stream.day == day])
    return run.summaries()


def people(rng, sizes, days, keys):
    """Events at uniform times, on keys of Zipf 1.0."""
    users, chances = np.repeat(np.arange(len(sizes)), np.ceil(sizes).astype(int)), 1 / keys
    drawn = rng.choice(keys, len(users), p=chances / chances.sum())
    return pd.DataFrame({"user": users, "day": rng.integers(0, days, len(users)), "key": drawn})


def held_by_heavy_users(days):
    """Beside light users, ten heavy ones hold each key from 10 up, and give it 80 events a day."""
    light = people(np.random.default_rng(0), np.ones(40_000), days, np.arange(1, 4))
    visits = np.arange(4000 * 8 * days)
    users = visits // (8 * days)
    heavy = pd.DataFrame({"user": -1 - users, "day": visits % days, "key": 10 + users // 10})
    return pd.concat([light, heavy])


def test_a_second_measurement_stands_for_what_a_row_had_before_it_was_named_too():
    errors, weights = [], []
    for _ in range(3):
        summaries = published(held_by_heavy_users(8), 8, epsilon=8)
        table = TableRows(summaries.between().sketches["t"])
        is_late = ~np.isin(table.keys, summaries[3].sketches["t"].names)
        values, deviation = table.bounded("n").under_second().totals
        errors += [*((values - 640) / deviation)[is_late]]
        weights += [*1 / deviation[is_late]]
    assert len(errors) > 200
    assert abs(np.dot(errors, weights)) < 4 * np.linalg.norm(weights)
    assert np.std(errors) < 1.2
