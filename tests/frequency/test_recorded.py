"""With a unit, answers are about the data as recorded. Every truth here is unbounded."""

import math
import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.sketches.frequency.holders import holder_masses, tallies
from hushsketch.sketches.frequency.reader import FrequencyReader
from hushsketch.sketches.parts.knots import SLOT_MASS
from hushsketch.summary.adding import added
from hushsketch.testing import replay
from tests.frequency.test_answers import exact, holds
from tests.jobs.support import hourly
from tests.pipeline.support import design_of, event, summaries_of

pytestmark = pytest.mark.usefixtures("seeded_noise")

KEYS = 20_000
GOLDEN = Path(__file__).parents[1] / "golden"
NORMS = ("lp:1", "lp:2", "top:10", "top:1")


@cache
def clicks(seed=0, bots=False, users=20_000):
    """Users of unequal activity. With `bots`, the busiest put half their events on three keys."""
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(1.5, 1.1, users)).astype(int).clip(max=150)
    units, chances = np.repeat(np.arange(users), sizes), 1 / np.arange(1, KEYS + 1)
    keys = rng.choice(KEYS, len(units), p=chances / chances.sum())
    moved = bots & (sizes[units] > 50) & (rng.random(len(units)) < 0.5)
    keys[moved] = rng.integers(200, 203, moved.sum())
    lands = np.where(sizes[units] > 12, "heavy", "light")
    weights = np.where(rng.random(len(units)) < 0.1, -1.0, 2.5)
    return pd.DataFrame({"u": units, "k": keys, "land": lands, "w": weights})


def totals(frame, weighted=False):
    return np.bincount(frame.k, frame.w if weighted else None, KEYS)


def summarizer(epsilon=4, delta=1e-6, unit=(), **settings):
    privacy = {"epsilon": epsilon, "delta": delta, "unit": {"field": "u", **dict(unit)}}
    sketch = {"type": "frequency", "key": "k", "width": 16_384, **settings}
    return hs.Summarizer({"privacy": privacy, "sketches": {"s": sketch}})


def read(frame, **settings):
    return summarizer(**settings).update(frame).release()["s"]


def is_near(answer, truth, error, reach=math.inf):
    is_narrow = answer.high - answer.low <= 2 * reach * abs(truth)
    return answer.value == pytest.approx(truth, rel=error) and holds(answer, truth) and is_narrow


def test_a_sample_whose_noise_contradicts_the_counters_is_set_aside():
    released, truth = read(clicks()).released, np.linalg.norm(totals(clicks()))
    masses = released.statistics["level_sets"]
    values = masses.values.copy()
    values[-1] -= round(200 * math.sqrt(masses.variance))  # as if many more keys were sampled
    statistics = released.statistics | {"level_sets": replace(masses, values=values)}
    answer = FrequencyReader(replace(released, statistics=statistics)).norm("l2")
    assert is_near(answer, truth, 0.05, 0.1)


@pytest.mark.parametrize(
    ("settings", "reach"),
    [
        ({}, 0.1),
        ({"limit": 2}, 0.1),
        ({"limit": 2, "universes": 2}, 0.1),
        ({"limit": 4, "delta": 0, "epsilon": 20}, 0.3),
        ({"unit": {"max_events": 4}}, math.inf),
    ],
)
def test_every_answer_makes_up_for_what_bounding_took(settings, reach):
    reader, counts = read(clicks(), **settings), totals(clicks())
    truths = exact(counts)
    for question in NORMS:
        assert is_near(reader.norm(question, 0.9999), truths[question], 0.05, 2 * reach), question
    assert is_near(reader.total(0.999), counts.sum(), 0.04, 0.08)
    assert is_near(reader.count(0, 0.99), counts[0], 0.05, reach)
    assert is_near(reader.entropy(), truths["entropy"], 0.04, 3 * reach)
    assert is_near(reader.distinct(), truths["distinct"], 0.12, 4 * reach)
    if settings:
        assert reader.total().bounded.high < 0.8 * counts.sum()
        assert reader.norm("l2").bounded.high < 0.8 * truths["lp:2"]
        assert reader.count(0).bounded.high < 0.8 * counts[0]


def test_the_favourite_keys_of_heavy_units_are_found():
    frame = clicks(bots=True)
    reader, counts = read(frame, limit=2, top_keys=True), totals(frame)
    for key in 0, 200, 201, 202:
        assert is_near(reader.count(key, 0.99), counts[key], 0.15)
    assert reader.count(200).bounded.value / reader.kept().value < 0.5 * counts[200]
    assert is_near(reader.norm("top:10", 0.99), exact(counts)["top:10"], 0.05, 0.15)
    named = dict(reader.top_keys(12))
    assert named.keys() >= {"0", "200", "201", "202"}
    assert named["200"].bounded.value == reader.count(200).bounded.value


def test_a_keys_answer_is_the_same_alone_and_in_any_batch():
    reader = read(clicks(bots=True), limit=2)
    batch = reader.count([0, 200, 5000, "never seen"])
    for place, key in enumerate(batch.labels):
        alone = reader.count(key)
        ends = batch.value[place], batch.low[place], batch.high[place]
        assert (alone.value, alone.low, alone.high) == pytest.approx(ends, rel=1e-9)
    assert reader.count([]).value.shape == (0,)


@pytest.mark.parametrize("bound", [{"limit": 5}, {"max_weight": 3, "unit": {"max_events": 4}}])
def test_signed_weights(bound):
    reader, sums = read(clicks(), weight="w", **bound), totals(clicks(), weighted=True)
    assert is_near(reader.total(0.99), sums.sum(), 0.05)
    assert is_near(reader.count(0, 0.99), sums[0], 0.05)
    assert is_near(reader.norm("l2", 0.99), np.linalg.norm(sums), 0.05)
    assert holds(reader.norm("l1"), np.abs(sums).sum())
    assert holds(reader.entropy(), exact(sums)["entropy"])
    assert holds(reader.distinct(nonzero=True), np.count_nonzero(sums))
    assert reader.total().bounded.high < 0.8 * sums.sum()


def test_each_segment_gets_its_own_loss_back():
    frame, label = clicks(), {"field": "land", "values": ["heavy", "light"]}
    reader = read(frame, limit=3, label=label)
    for land in "heavy", "light", None:
        counts = totals(frame[frame.land == land] if land else frame)
        assert is_near(reader.total(0.999, land), counts.sum(), 0.3), land
        assert is_near(reader.count(0, 0.99, land), counts[0], 0.06), land
        assert is_near(reader.norm("l2", 0.99, land), np.linalg.norm(counts), 0.06), land
        assert holds(reader.distinct(label=land), np.count_nonzero(counts)), land


def test_sides_with_different_limits_are_compared_as_recorded():
    frames = clicks(1), clicks(2, bots=True)
    first, second = (read(each, limit=limit) for each, limit in zip(frames, (2, 3), strict=True))
    (a, b), change = map(totals, frames), second - first
    product, cosine = first.inner_product(second), first.cosine(second)
    assert is_near(change.count(200, 0.99), b[200] - a[200], 0.15)
    assert is_near(change.norm("l2", 0.99), np.linalg.norm(b - a), 0.15, 0.8)
    assert is_near(change.norm("top:3", 0.99), exact(b - a)["top:1"] * 3, 0.2)
    assert holds(change.norm("l1"), np.abs(b - a).sum())
    assert holds(change.total(0.99), b.sum() - a.sum())
    assert holds(change.distinct(), np.count_nonzero(a + b))
    assert is_near(product, a @ b, 0.05, 0.25) and product.bounded.high < 0.8 * (a @ b)
    assert is_near(cosine, a @ b / np.linalg.norm(a) / np.linalg.norm(b), 0.03, 0.15)


def test_a_sum_of_windows():
    frames = [
        each.assign(u=each.u + 10**6 * day, ts=f"2024-03-0{day}")
        for day, each in enumerate([clicks(1), clicks(2, bots=True), clicks(3)], 1)
    ]
    summaries = [summarizer(limit=2).update(each).release() for each in frames]
    reader, counts = added(summaries)["s"], sum(map(totals, frames))
    for question in NORMS:
        assert is_near(reader.norm(question, 0.99), exact(counts)[question], 0.04, 0.15), question
    assert is_near(reader.count(200, 0.99), counts[200], 0.25)
    distinct = reader.distinct()
    assert holds(distinct, np.count_nonzero(counts)) and distinct.high < 4 * KEYS


def test_keys_that_only_heavy_units_have_are_counted():
    """The sample sees 16 of each crawler's 200 keys."""
    own = np.arange(40_000)
    frame = pd.concat([clicks(), pd.DataFrame({"u": -1 - own // 200, "k": KEYS + own})])
    distinct = read(frame[["u", "k"]]).distinct(0.9999)
    assert is_near(distinct, frame.k.nunique(), 0.15, 0.55)
    assert distinct.bounded.value < 0.4 * frame.k.nunique()


def test_heavy_units_with_only_common_keys_add_none():
    own = np.arange(400_000)
    frame = pd.concat([clicks(), pd.DataFrame({"u": -1 - own // 100, "k": own % 100})])
    assert is_near(read(frame[["u", "k"]]).distinct(), frame.k.nunique(), 0.1, 0.2)


def test_level_sets_show_the_keys_that_noise_hides_in_the_counters():
    """Half the events are on keys of 1 and half on keys of 8, which no power law describes."""
    counts = np.repeat([8, 1], [10_000, 80_000])
    keys = np.repeat(np.arange(len(counts)), counts)
    frame = pd.DataFrame({"u": np.random.default_rng(0).permutation(len(keys)) // 4, "k": keys})
    reader = read(frame, limit=1, sampled_keys=4, epsilon=1)
    assert is_near(reader.entropy(), exact(counts)["entropy"], 0.015, 0.04)
    assert is_near(reader.norm("lp:1.5"), exact(counts)["lp:1.5"], 0.1)


def test_an_old_summary_says_that_it_cannot_be_corrected():
    with pytest.warns(hs.BoundingWarning):
        reader = hs.read(GOLDEN / "frequency-v1.hush").latest()["f"]
    for answer in reader.norm("l2"), reader.count("7"), reader.total(), reader.distinct():
        assert answer.high == math.inf and answer.bounded.high < math.inf
        assert answer.value == pytest.approx(answer.bounded.value, rel=0.01)
    assert reader.count("7").low == -math.inf  # its weights may be negative
    assert reader.distinct().low == reader.distinct().bounded.low


def test_a_summary_without_holders_adds_to_one_with_them():
    new = summarizer(limit=2).update(clicks()).release().sketches["s"]
    old = replace(new, statistics={n: s for n, s in new.statistics.items() if n != "holders"})
    distinct = FrequencyReader(FrequencyReader.added([old, new])).distinct()
    assert holds(distinct, np.count_nonzero(totals(clicks()))) and distinct.high < math.inf


def test_every_place_has_the_same_mass_among_the_holders():
    """Its sensitivity rests on this, whatever the tallies are."""
    rng = np.random.default_rng(0)
    units = np.append(rng.integers(0, 4, 200), [1, 1, 2**40])
    missed = np.append(rng.integers(0, 2**21, 200), [0, 2**31, 2**50])
    for count in range(0, len(units) + 1, 7):
        masses = holder_masses(tallies(units, missed)[:count], 300)
        assert masses.min() >= 0 and masses.sum() == 300 * SLOT_MASS


@pytest.mark.parametrize("delta", [1e-6, 0])
@pytest.mark.parametrize("label", [None, {"field": "land", "values": ["heavy", "light"]}])
@pytest.mark.parametrize("crowd", [0, 3000])
def test_no_unit_moves_holders_or_universes_more_than_is_paid(noiseless, delta, label, crowd):
    settings = {"limit": 3, "universes": 2, "width": 1024, "sample": 1024, "sampled_keys": 4}
    others = pd.DataFrame({"u": np.arange(crowd), "k": np.arange(crowd) % 2000, "land": "heavy"})
    filled = pickle.dumps(summarizer(delta=delta, label=label, **settings).update(others))
    without, most = pickle.loads(filled).release().sketches["s"].statistics, 0
    for keys in [range(4), range(5000, 5004), range(4000), *([key] * 9 for key in range(8))]:
        canary = pd.DataFrame({"u": -1, "k": keys, "land": "heavy"})
        among = pickle.loads(filled).update(canary).release().sketches["s"].statistics
        moved = np.abs(among["holders"].values - without["holders"].values) / SLOT_MASS
        assert moved.sum() <= 2 * 4 and (moved**2).sum() <= 2 * 4**2
        moved = np.abs(among["counters"].values - without["counters"].values) / (3 * 2**12)
        most = max(most, (moved**2).sum() if delta else moved.sum())
    assert most == pytest.approx(4, rel=1e-3) and most <= 4  # three rows, and one universe


def test_distinct_allows_for_units_whose_keys_other_windows_took():
    """Under Laplace noise a unit's two sampled keys must last for six windows."""
    sketch = {"type": "frequency", "key": "k", "limit": 6, "sampled_keys": 2, "width": 1024}
    unit = {"field": "user", "per": "6h"}
    design = design_of(hourly(6), unit, {"s": sketch}, epsilon=50, delta=0)
    records = [event(hour, f"{hour} {user}", user) for hour in range(6) for user in range(2000)]
    answers = [summary["s"].distinct(0.9999) for summary in summaries_of(design, records)]
    assert all(is_near(answer, 2000, 0.25) for answer in answers)
    assert min(answer.bounded.value for answer in answers) < 1000


def test_universes_show_the_medium_keys_of_people():
    counts = np.append(np.full(400, 30), np.ones(1_000_000, np.int64))
    keys = np.repeat(np.arange(len(counts)), counts)
    frame = pd.DataFrame({"u": np.random.default_rng(0).permutation(len(keys)) // 4, "k": keys})
    sizes = {"width": 1024, "sample": 1024, "universes": 3, "sampled_keys": 4}
    top = read(frame, limit=1, epsilon=20, **sizes).norm("top:200")
    assert is_near(top, 6000, 0.25) and top.bounded.value < 4500


def test_a_norm_of_counts_is_at_least_the_bounded_one():
    l2 = read(clicks(users=2000), limit=12).norm("l2")
    assert l2.bounded.low <= l2.low <= l2.value <= l2.high


def test_weights_too_small_for_the_limit_to_resolve_leave_the_interval_open():
    """The units show in the histogram of their lengths, though nothing that they add does."""
    users = np.random.default_rng(0).integers(0, 3000, 8000)
    payments = [
        {"at": "2025-01-06T12:00:00Z", "u": u, "k": u % 20, "w": 0.01} for u in users.tolist()
    ]
    time = {"field": "at", "start": "2025-01-06", "end": "2025-01-08", "window": "1d"}
    job = {
        "name": "payments",
        "time": time | {"rollups": ["2d"]},
        "privacy": {"epsilon": 1, "delta": 1e-6, "unit": {"field": "u"}},
        "sketches": {"s": {"type": "frequency", "key": "k", "weight": "w", "max_weight": 100_000}},
    }
    with pytest.warns(hs.BoundingWarning):
        total = replay(job, payments).summaries[0]["s"].total()
    assert total.low <= 80 <= total.high
