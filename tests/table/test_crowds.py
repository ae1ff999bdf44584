"""A few hundred very large units with keys of their own, who hide in the noise of the lengths."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.table.support import UNIT, filled, releases
from tests.table.test_recorded import judged, table_of

USERS, EACH = 5000, 400


@cache
def stream(keys, crowd, favourites):
    rng = np.random.default_rng(0)
    light = np.repeat(np.arange(USERS), np.ceil(rng.lognormal(0.7, 0.5, USERS)).astype(int))
    heavy = np.repeat(USERS + np.arange(crowd), EACH)
    drawn = rng.integers(0, keys, len(light)), rng.integers(0, favourites, len(heavy))
    return pd.DataFrame({"user": np.append(light, heavy), "k": np.concatenate(drawn)})


def results(frame, unit=UNIT, **settings):
    summarizer = filled(table_of(frame, **settings), frame, unit)
    answers = [each.measure("m", 0.99) for each in releases(summarizer, 20)]
    return judged(answers, frame.k.value_counts().sort_index())


@pytest.mark.parametrize("limit", ["auto", 2])
@pytest.mark.parametrize(("keys", "favourites"), [(2, 1), (60, 1), (60, 10), (60, 60), (1000, 1)])
def test_intervals_hold_on_a_crowds_keys_and_on_the_others(keys, favourites, limit):
    _, held, _ = results(stream(keys, 200, favourites), limit=limit)
    assert held[:favourites].mean() >= 0.8 and held.mean() >= 0.8


def test_a_crowds_loss_goes_to_its_own_key():
    error, _, _ = results(stream(30, 250, 1))
    assert error[0] < 0.3 and np.median(error[1:]) < 0.7


@pytest.mark.parametrize("crowd", [200, 600])
def test_under_max_events_a_crowds_key_may_have_all_that_was_lost(crowd):
    _, held, _ = results(stream(60, crowd, 1), UNIT | {"max_events": 5})
    assert held[0] >= 0.8


def test_without_a_crowd_the_search_for_one_leaves_intervals_narrow():
    error, held, width = results(stream(30, 0, 1))
    assert np.median(error) < 0.04 and held.mean() > 0.95 and np.median(width) < 0.35


@pytest.mark.parametrize(("kind", "truth"), [("mean", np.mean), ("quantiles", np.median)])
def test_a_crowds_values_may_be_like_nobody_elses(kind, truth):
    frame = stream(1, 200, 1)
    light = np.random.default_rng(0).beta(2, 5, len(frame))
    frame = frame.assign(x=np.where(frame.user < USERS, light, 0.9))
    summarizer = filled(table_of(frame, {"m": {kind: "x", "bounds": [0, 1]}}), frame, UNIT)
    answers = [each.measure("m", 0.99) for each in releases(summarizer, 20)]
    assert judged(answers, [truth(frame.x)])[1][0] >= 0.8
