"""Topics, what moved, and intervals against the unbounded data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.vq import vq

import hushsketch as hs
from tests.nearest.support import (
    BY_USER,
    DIMENSION,
    PRIVATE,
    VECTORS,
    candidates,
    nearest,
    reader,
    stream,
    summarizer,
    theme_of,
)

SIZES = [6000, 3000, 2000, 1000]


@pytest.fixture
def sketch(tmp_path):
    return nearest(candidates(tmp_path / "a.parquet"), votes=4)


@pytest.mark.parametrize("privacy", [PRIVATE, BY_USER, {**PRIVATE, "delta": 0}])
@pytest.mark.parametrize("k", [4, None])
def test_themes_of_unequal_size_are_found(sketch, privacy, k):
    frame = stream(SIZES)
    topics = reader(sketch, frame, privacy).topics(k)
    assert [{*map(theme_of, topic.labels)} for topic in topics] == [{0}, {1}, {2}, {3}]
    assert [topic.size.value for topic in topics] == pytest.approx(SIZES, abs=300)
    centres = np.array([topic.centre for topic in topics])
    assert centres.diagonal().min() > 0.9
    assert (vq(np.stack(frame.x), centres)[0] == frame.theme).mean() > 0.99


def test_places_are_clustered_where_they_are():
    rng, towns = np.random.default_rng(0), np.array([[1010, 20], [1040, 45], [1015, 50]])
    grid = [{"label": f"{x} {y}", "vector": [1000 + x, y]} for x in range(60) for y in range(60)]
    points = np.repeat(towns, [9000, 6000, 3000], axis=0) + rng.normal(0, 2, (18_000, 2))
    sketch = {"type": "nearest", "fields": ["x", "y"], "candidates": grid}
    topics = reader(sketch, pd.DataFrame(points, columns=["x", "y"]), PRIVATE).topics()
    assert np.array([topic.centre for topic in topics]) == pytest.approx(towns, abs=0.5)


def test_noise_alone_has_no_topics_and_few_candidates_have_few(sketch):
    assert reader(sketch, stream([1]), PRIVATE).topics(3) == []
    alike = pd.DataFrame({"x": [VECTORS[0]] * 500})
    assert len(reader({**sketch, "votes": 1}, alike).topics(5)) == 1


@pytest.mark.parametrize(
    ("unit", "widest"),
    [("event", 0.03), ({"field": "user"}, 0.8), ({"field": "user", "max_events": 2}, 1.5)],
)
def test_intervals_hold_the_votes_of_all_the_data(sketch, unit, widest):
    frame = stream(SIZES)
    sizes = np.ceil(np.random.default_rng(0).lognormal(0.3, 1, len(frame))).astype(int)
    frame["user"] = np.arange(len(frame)).repeat(sizes)[: len(frame)]
    exact, saved = reader(sketch, frame), summarizer(sketch, frame, {**PRIVATE, "unit": unit})
    held, widths = {"votes": [], "sizes": [], "count": []}, []
    for _ in range(40):
        found = pickle.loads(pickle.dumps(saved)).release()["t"]
        topics = found.topics(4)
        for name, given in ("votes", ()), ("sizes", (topics,)), ("count", ()):
            ours, true = (getattr(each, name)(*given) for each in (found, exact))
            held[name].append((ours.low <= true.value) & (true.value <= ours.high))
        widths.append((topics[0].size.high - topics[0].size.low) / SIZES[0])
    assert np.mean(held["votes"]) > 0.93 and np.mean(held["sizes"]) > 0.85
    assert np.mean(held["count"]) >= 0.8
    assert np.median(widths) < widest
    if unit == "event":  # intervals that were too wide would hold more often
        assert np.mean(held["votes"]) < 0.97


def test_heavy_users_may_have_a_class_and_a_theme_of_their_own(sketch):
    sizes = np.random.default_rng(0).geometric(0.35, 3000) * np.repeat([8, 1], [300, 2700])
    users = np.arange(3000).repeat(np.minimum(sizes, np.sort(sizes)[-25]))
    heavy = int((users < 300).sum())
    frame = stream([heavy, len(users) - heavy]).sort_values("theme").assign(user=users)
    labelled = {**sketch, "label": {"field": "theme", "values": [0, 1]}}
    saved = pickle.dumps(summarizer(labelled, frame, BY_USER))
    counts = [pickle.loads(saved).release()["t"].count(0) for _ in range(40)]
    assert np.mean([count.low <= heavy <= count.high for count in counts]) >= 0.85


@pytest.mark.parametrize("privacy", [PRIVATE, BY_USER])
def test_a_new_theme_is_the_top_rise_and_a_quiet_day_has_none(sketch, privacy):
    days = [stream([2000] * 4, 1), stream([2000] * 4, 1), stream([1700] * 4 + [1800], 3)]
    first, second, third = (reader(sketch, day, privacy) for day in days)
    assert (second - first).top(10, confidence=0.999) == []
    (label, rise), *_ = (third - second).top(10)
    assert theme_of(label) == 4 and rise.low > 0
    assert (second - third).top(1)[0][1].high < 0
    topic = (third - second).topics(5)[0]
    assert theme_of(topic.labels[0]) == 4 and topic.size.value == pytest.approx(1800, abs=350)
    assert second.sizes([topic]).value == pytest.approx([0], abs=300)
    assert (third - third).count().bounded.high == pytest.approx(0, abs=1e-3)


def test_chance_in_a_stream_with_little_noise_is_no_rise(sketch):
    first, second = (reader(sketch, stream([3000] * 2, seed)) for seed in (1, 2))
    assert np.abs((second - first).votes().value).max() > 10 and (second - first).top() == []


def test_other_candidates_are_not_compared(sketch, tmp_path):
    other = {**sketch, "candidates": candidates(tmp_path / "b.parquet", np.roll(VECTORS, 1))}
    ours, theirs = (reader(each, stream([50, 50])) for each in (sketch, other))
    with pytest.raises(hs.QueryError, match="differ in `digest`"):
        ours - theirs
    with pytest.raises(hs.QueryError, match="other candidates"):
        ours.sizes(theirs.topics(2))
    with pytest.raises(hs.QueryError, match="share candidates"):
        ours.sizes(ours.topics(2) + ours.topics(1))


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_user_moves_the_votes_by_at_most_the_limit(sketch, delta):
    privacy = {"epsilon": 1e6, "delta": delta, "unit": {"field": "user"}}
    for rows in stream([40] * 5), pd.DataFrame({"x": [np.ones(DIMENSION)] * 200}):
        found = summarizer({**sketch, "limit": 2}, rows.assign(user=1), privacy).release()
        moved = found.sketches["t"].statistics["votes"].values / 1024
        assert 1.9 < np.linalg.norm(moved[0], 2 if delta else 1) <= 2.01
