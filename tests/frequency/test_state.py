import pickle
from collections import Counter
from dataclasses import replace

import mmh3
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.core.summary import encode
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.frequency.name_sample import NameSample
from hushsketch.sketches.frequency.sketch import FrequencySketch
from hushsketch.sketches.parts.knots import KNOTS, SLOT_MASS
from hushsketch.support.errors import FormatError
from tests.frequency.streams import (
    design_of,
    events_of,
    name_counts,
    repeated,
    sketch_of,
    summary_of,
)

# Samples so small that nearly every new key evicts one.
TINY = FrequencyLayout(
    seed=5, rows=3, width=8, sample=3, max_weight=10.0, name_sample=4, name_bytes=8
)

keys = st.sampled_from([*"abcdefghijkl", "größe-größe", "a long key, one", "a long key, two"])
weights = st.sampled_from([0, 1, -1, 10, -10, 0.3, 9.9999, 1e308, -1e308, 1e-300, np.nan, np.inf])
records = st.tuples(keys, weights, st.integers(0, 6))
streams = st.lists(records, max_size=40)


def filled(stream, layout=TINY, into=None):
    sketch = into or FrequencySketch(layout.blueprint())
    sketch.update(events_of(*([record[i] for record in stream] for i in range(3))))
    return sketch


@given(streams, st.randoms(use_true_random=False))
def test_state_ignores_order_batching_and_sharding(stream, random):
    shuffled = random.sample(stream, len(stream))
    shards = [filled([]) for _ in range(3)]
    while shuffled:
        size = random.randint(1, 12)
        filled(shuffled[:size], into=random.choice(shards))
        shuffled = shuffled[size:]
    shards[0].merge(pickle.loads(pickle.dumps(shards[1])))
    shards[0].merge_bytes(shards[2].to_bytes())
    assert shards[0].to_bytes() == filled(stream).to_bytes()


def test_the_sample_holds_exact_totals_of_the_smallest_hashes():
    rng = np.random.default_rng(0)
    stream = [str(key) for key in rng.integers(20_000, size=150_000)]
    design, events = design_of(sample=1024, seed=9), events_of(stream)
    merged = sketch_of(design, events[:7], events[7:5000])
    merged.merge(sketch_of(design, events[5000:]))
    counts = Counter(stream)
    expected = sorted((mmh3.hash64(key, 9, signed=False)[0] | 1, counts[key]) for key in counts)
    state = merged.state()
    assert list(zip(state["tags"], state["totals"], strict=True)) == expected[:1024]
    assert merged.to_bytes() == sketch_of(design, events).to_bytes()


@settings(max_examples=200)
@given(streams, records, st.sampled_from([None, 0.3, 10.0, 1e30]))
def test_one_event_stays_within_the_declared_sensitivity(stream, extra, max_weight):
    layout = replace(TINY, max_weight=max_weight)
    without, with_it = filled(stream, layout), filled([extra, *stream], layout)
    before, bounds = without.statistics(), without.sensitivity()
    for name, after in with_it.statistics().items():
        change = after - before[name]
        assert np.abs(change).sum() <= bounds[name].l1
        assert (change**2).sum() <= bounds[name].l2_squared


def test_the_declared_sensitivity_is_reached():
    stream = [(key, 10, 0) for key in "abc" for _ in range(3)]
    before, bounds = filled(stream).statistics(), filled([]).sensitivity()
    worst = Counter()
    for key in map(str, range(40)):
        for name, after in filled([*stream, (key, 1e9, 0)]).statistics().items():
            worst[name] = max(worst[name], np.abs(after - before[name]).sum())
    assert worst == {name: bounds[name].l1 for name in before}


@settings(max_examples=200)
@given(
    st.lists(streams, min_size=2, max_size=2), st.lists(st.tuples(keys, st.booleans()), max_size=4)
)
def test_a_unit_moves_name_counts_within_the_bound_over_all_windows(windows, own):
    cap, squared, lone = len(own), 0, ([], [])
    for index, stream in enumerate(windows):
        added = [(key, 1, 99) for key, window in own if window == index]
        pair = name_counts(filled(stream)), name_counts(filled(stream + added))
        squared += sum((pair[0][name] - pair[1][name]) ** 2 for name in pair[0] | pair[1])
        for side in 0, 1:
            lone[side].extend(pair[side][name] for name in pair[side].keys() - pair[1 - side])
    assert squared <= cap + cap**2
    assert all(sum(counts) <= cap for counts in lone)


def test_names_with_one_hash_are_never_merged():
    names = events_of(["secret", "public", "public", "public"]).keys("key")
    hashes = np.zeros((4, 2), np.uint64)
    sample = NameSample(10, 8)
    sample.add(names, hashes, None)
    assert sample.counts() == {"secret": 1, "public": 3}
    for order in [0, 1], [1, 0]:  # one unit, so the priorities tie too
        sample = NameSample(10, 8)
        sample.add(names[np.array(order)], hashes[:2], hashes[:2])
        assert sample.counts() == {"public": 1}


def test_the_sample_of_events_favours_no_part_of_the_stream():
    design = design_of(top_keys=True, name_sample=4096)
    sketch = sketch_of(design, *(events_of([key] * 10_000) for key in "abc"))
    sketch.merge(sketch_of(design, events_of(["d"] * 10_000)))
    counts = name_counts(sketch)
    assert sum(counts.values()) == 4096
    assert all(abs(counts[key] - 1024) < 7 * 28 for key in "abcd")  # 7 standard deviations


@pytest.mark.parametrize(
    ("weight", "counted"),
    [(3, 3), (-2.5, -2.5), (1e308, 10), (-11, -10), (1e-9, 0), (0.1, 410 / 4096)],
)
def test_a_weight_is_clamped_and_then_rounded_to_a_step(weight, counted):
    assert filled([("a", weight, 0)]).key_sample().items()[1] * TINY.step == [counted]


def test_level_sets_keep_the_number_and_the_sum_of_keys():
    counts = [1, 1, 9, 11, 1000]
    masses = sketch_of(design_of(sample=1024), repeated(counts)).statistics()["level_sets"]
    assert masses[-1] == (1024 - 5) * SLOT_MASS
    assert masses[:-1].sum() == 5 * SLOT_MASS
    assert masses[:-1] @ KNOTS.astype(float) == sum(counts) * SLOT_MASS


@pytest.mark.usefixtures("seeded_noise")
@pytest.mark.parametrize("doublings", [31, 32, 61, 70])
def test_counters_pass_32_bits_and_saturate_before_64(doublings):
    design = design_of(width=1024)
    sketch = sketch_of(design, events_of(["a"]))
    for _ in range(doublings):
        sketch.merge_bytes(sketch.to_bytes())
    sketch.update(events_of(["a"] * 3))
    expected = min(2**doublings + 3, COUNTER_LIMIT)
    state = sketch.state()
    assert np.abs(state["counters"]).sum(axis=1).tolist() == [expected] * 3
    assert state["totals"].tolist() == [expected] == state["sums"][:1].tolist()
    reader = summary_of(design, sketch)["f"]
    for answer in reader.count("a"), reader.norm("l1"), reader.norm("l2"), reader.norm("linf"):
        assert answer.value == pytest.approx(expected, rel=1e-4)
        assert answer.low * (1 - 1e-12) <= expected <= answer.high * (1 + 1e-12)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_small_sketches_round_trip(count):
    design = design_of(top_keys=True)
    data = sketch_of(design, repeated([1] * count)).to_bytes()
    restored = sketch_of(design)
    restored.merge_bytes(data)
    assert restored.to_bytes() == data
    assert len(restored.state()["tags"]) == count


@pytest.mark.parametrize("change", [{"seed": 1}, {"width": 2048}, {"weight": "w", "max_weight": 1}])
def test_other_seeds_and_shapes_are_refused(change):
    with pytest.raises(FormatError, match="different seeds or shapes"):
        sketch_of(design_of()).merge(sketch_of(design_of(**change)))


@pytest.mark.parametrize("weighted", [{}, {"weight": "w", "max_weight": 1000}])
def test_state_and_summary_stay_small(weighted):
    design = design_of(top_keys=True, **weighted)
    names = [f"customer-{i}" for i in range(400_000)] + ["heavy"] * 100_000
    sketch = sketch_of(design, events_of(names, np.full(len(names), 999.0)))
    assert len(sketch.state()["tags"]) == 160_000
    assert len(sketch.to_bytes()) < 8e6
    assert len(encode(summary_of(design, sketch))) < 1e6
