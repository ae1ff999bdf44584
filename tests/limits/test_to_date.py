"""Limits through a span of `time.running`, and what a reader makes of them."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from benchmarks.windowed import WindowedRun
from hushsketch.config.loading import load_spec
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import Sensitivity
from hushsketch.privacy.bounding.limits import Choice
from hushsketch.privacy.mechanisms.correlated import Filter
from hushsketch.privacy.mechanisms.mechanism import Mechanism
from hushsketch.privacy.mechanisms.running import RunningSketch
from hushsketch.privacy.publication.design import Design
from hushsketch.sketches.table.rows import TableRows
from tests.jobs.support import hourly
from tests.pipeline.support import design_of

START = datetime(2025, 1, 6, tzinfo=UTC)
COUNT = {"n": {"count": "events"}}
ROWS, SECOND_ROWS = "n/rows", "n/limit/second/rows"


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
    visits = np.arange(2000 * 8 * days)
    users = visits // (8 * days)
    heavy = pd.DataFrame({"user": -1 - users, "day": visits % days, "key": 10 + users // 10})
    return pd.concat([light, heavy])


def test_a_second_measurement_stands_for_what_a_row_had_before_it_was_named_too():
    errors, weights = [], []
    for _ in range(6):
        summaries = published(held_by_heavy_users(8), 8, epsilon=8)
        table = TableRows(summaries.between().sketches["t"])
        is_late = ~np.isin(table.keys, summaries[3].sketches["t"].names)
        values, deviation = table.bounded("n").under_second().totals
        errors += [*((values - 640) / deviation)[is_late]]
        weights += [*1 / deviation[is_late]]
    assert len(errors) > 100
    assert abs(np.dot(errors, weights)) < 4 * np.linalg.norm(weights)
    assert np.std(errors) < 1.2


def stretch_starts(window):
    return {name: since for name, (since, _) in window.facts["running"]["draws"].items()}


def test_a_lookout_becomes_a_real_second_measurement_when_heavy_users_come():
    rng, keys = np.random.default_rng(0), np.arange(1, 11)
    light = people(rng, np.ones(80_000), 8, keys)
    heavy = people(rng, rng.lognormal(3.5, 0.8, 8000), 7, keys)
    heavy = heavy.assign(user=-1 - heavy.user, day=heavy.day + 1)
    summaries = published(pd.concat([light, heavy]), 8, keys=keys.tolist())

    def share(window):
        first, second = (window.facts["running"]["draws"][name][1] for name in (ROWS, SECOND_ROWS))
        first, second = first / window.limits[0], second / window.facts["second_limits"]["n"]
        return first**2 / (first**2 + second**2)

    assert share(summaries[0].sketches["t"]) == pytest.approx(1 / 16, rel=0.01)
    assert share(summaries[7].sketches["t"]) == pytest.approx(1 / 2, rel=0.01)


def test_a_new_share_restarts_both_measurements_even_if_their_noise_stays():
    design = design_of(hourly(4, running="4h"), epsilon=1)
    allowance, span = design.allowances["keys"], RunningSketch(Filter.best(4))
    lengths, names = Noisy(np.zeros(9, int), (Noise("gaussian", 1),)), (ROWS, SECOND_ROWS, "m/rows")
    for span.place, share in enumerate([Fraction(1, 16), Fraction(1, 4), None]):
        span.choice("n", lengths, lambda _, share=share: Choice(0, 4, share))
        starts = [span.stretch(Mechanism(n, Sensitivity(1, 1), allowance)).since for n in names]
    assert starts == [1, 1, 0]


@pytest.mark.parametrize("quiet_days", [0, 2])
def test_finding_keys_never_restarts_its_count_and_names_nearly_as_many_as_by_hand(quiet_days):
    """Regulars, most of whose events are on a key of their own."""
    rng, keys = np.random.default_rng(0), np.arange(1, 2001)
    stream = people(rng, rng.lognormal(3, 0.5, 8000), 16 - quiet_days, keys)
    own = stream.groupby("user").key.transform("first")
    stream["key"] = np.where(rng.random(len(own)) < 0.8, own, stream.key)
    stream["day"] += quiet_days

    auto, by_hand = (published(stream, 16, 8, limit=each)[-1].sketches["t"] for each in ("auto", 1))

    assert stretch_starts(auto)[ROWS] == 0
    assert len(auto.names) > 0.8 * len(by_hand.names) > 50


@pytest.mark.parametrize(("running", "times"), [(False, 1.8), (True, 3.6)])
def test_many_windows_of_few_rows_get_little_more_noise_than_the_least(running, times):
    """Each user comes on one day. No limit has less noise, for what it keeps, than a limit of 1."""
    rng = np.random.default_rng(0)
    stream = people(rng, rng.lognormal(2, 1.2, 30_000), 28, np.arange(1, 21))
    stream["day"] = stream.user % 28

    def noise(limit):
        summaries = published(stream, 28, running=running, keys=[*range(1, 21)], limit=limit)
        rows = (each.sketches["t"].statistics[ROWS] for each in summaries)
        return np.median([each.variance**0.5 / each.values.sum() for each in rows])

    assert noise("auto") < times * noise(1)


def test_intervals_to_date_allow_for_heavy_users_keys_that_are_named_late():
    """Noise hides such a key one time in four. Intervals once missed more than half of them."""
    held = []
    for _ in range(3):
        found = published(held_by_heavy_users(8), 8, epsilon=8).between()["t"].measure("n")
        held += [*((found.low <= 640) & (found.high >= 640))[np.array(found.labels, int) >= 10]]
    assert len(held) > 150 and np.mean(held) > 0.65
