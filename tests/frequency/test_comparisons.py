"""The difference, inner product and cosine of two readers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from tests.frequency.streams import design_of, events_of, reader_of, repeated, zipf_counts
from tests.frequency.test_answers import BUDGETS, exact, holds

SMALL = {"width": 2048, "sample": 4096}
ZIPF = zipf_counts(1.1, 20_000, 12_000)
PAIRS = {
    "shifted": (ZIPF, np.roll(ZIPF, 1)),
    "redrawn": (ZIPF, zipf_counts(1.1, 20_000, 12_000, seed=1)),
    "identical": (ZIPF, ZIPF),
    "disjoint": (np.append(ZIPF, 0 * ZIPF), np.append(0 * ZIPF, ZIPF)),
    "flat": (np.full(5000, 9), np.full(5000, 5)),
    "one empty": (0 * ZIPF, ZIPF),
    "empty": (0 * ZIPF, 0 * ZIPF),
}


def compared(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    truths = exact(a - b) | {"distinct": np.count_nonzero(np.abs(a) + np.abs(b))}
    truths |= {"total": (a - b).sum(), "count:k1": a[1] - b[1], "inner-product": a @ b}
    return truths | ({"cosine": a @ b / lengths} if lengths else {})


@pytest.mark.parametrize("pair", PAIRS)
def test_intervals_hold_between_any_two_windows(pair):
    missed = []
    for seed, budget in enumerate(BUDGETS):
        design = design_of(seed=seed, **SMALL, **budget)
        first, second = (reader_of(design, repeated(counts)) for counts in PAIRS[pair])
        difference = first - second
        for question, truth in compared(*PAIRS[pair]).items():
            of_both = question in ("cosine", "inner-product")
            ask = partial(first.compare, second) if of_both else difference.ask
            if not holds(ask(question, 0.999)[0].result, truth):
                missed.append((question, budget))
    assert missed == []


def test_a_change_in_the_large_keys_is_tight_and_its_movers_are_named():
    after, before = 10 * ZIPF, 10 * np.roll(ZIPF, 1)
    design = design_of(top_keys=True)
    today, yesterday = reader_of(design, repeated(after)), reader_of(design, repeated(before))
    truths = compared(after, before)
    for question in "lp:2", "top:1", "top:10", "inner-product", "cosine":
        answer, truth = today.compare(yesterday, question)[0].result, truths[question]
        assert answer.value == pytest.approx(truth, rel=0.005)
        assert 0.95 * truth < answer.low <= truth <= answer.high < 1.05 * truth
    (rose, up), (fell, down) = (today - yesterday).top_keys(2, 0.999)
    assert (rose, fell) == ("k0", "k1") and down.high < 0
    assert holds(up, after[0] - before[0]) and holds(down, after[1] - before[1])


def test_noise_that_outweighs_the_keys_is_taken_out_of_a_cosine():
    a, b = np.repeat([[30, 30, 0], [30, 20, 20]], 1000, axis=1)
    first, second = (reader_of(design_of(), repeated(counts)) for counts in (a, b))
    noisy = [side.released.statistics["counters"].values.ravel() for side in (first, second)]
    assert np.corrcoef(noisy)[0, 1] < 0.2
    answer, truth = first.cosine(second), compared(a, b)["cosine"]
    assert answer.value == pytest.approx(truth, abs=0.04) and holds(answer, truth)
    assert answer.high - answer.low < 0.15


@pytest.mark.parametrize("delta", [1e-6, 0])
def test_a_summary_shares_all_its_noise_with_itself(delta):
    counts = np.full(2000, 30)
    reader = reader_of(design_of(delta=delta), repeated(counts))
    assert (reader - reader).norm("l2").high < 1e-6
    assert reader.cosine(reader).low == pytest.approx(1)
    product = reader.inner_product(reader, 0.999)
    assert holds(product, counts @ counts) and product.high < 1.3 * counts @ counts


@pytest.mark.parametrize("limit", [None, 1])
def test_segments_are_compared_with_each_other_and_with_the_whole(limit):
    french, german = np.repeat([[40, 40, 0], [20, 0, 60]], 300, axis=1)
    keys = np.concatenate([np.repeat(np.arange(900), counts) for counts in (french, german)])
    lands = np.repeat(["fr", "de"], [french.sum(), german.sum()])
    frame = pd.DataFrame({"k": keys, "land": lands, "u": range(len(keys))})
    sketch = {"type": "frequency", "key": "k", "limit": limit, **SMALL}
    sketch["label"] = {"field": "land", "values": ["fr", "de"]}
    spec = {"privacy": {"epsilon": 3, "delta": 1e-6, "unit": {"field": "u", "max_events": 1}}}
    spec["sketches"] = {"s": sketch}
    whole, again = (hs.Summarizer(spec).update(frame).release()["s"] for _ in range(2))
    for answer, truth in [
        ((whole.segment("fr") - whole.segment("de")).norm("l2"), np.linalg.norm(french - german)),
        ((whole - whole.segment("de")).norm("l2"), np.linalg.norm(french)),
        ((whole - again.segment("de")).norm("l2", label="fr"), np.linalg.norm(french - german)),
        (whole.inner_product(whole.segment("de"), 0.999), (french + german) @ german),
        (whole.compare(again, "inner-product@de", 0.999)[0].result, german @ german),
    ]:
        assert answer.value == pytest.approx(truth, rel=0.05) and holds(answer, truth)
        assert holds(answer.bounded, truth) and answer.kept == pytest.approx(1, abs=0.02)
    assert holds((whole - again).total(0.999, label="fr"), 0)
    assert holds((whole - again).norm("l2", 0.999), 0)


def test_weights_keep_their_signs():
    design = design_of(epsilon=50, weight="w", max_weight=3, **SMALL)
    up, down = (reader_of(design, events_of(["a"] * 900, [w] * 900)) for w in (2.5, -1))
    assert (down - up).count("a").value == pytest.approx(-3150, abs=10)
    assert (down - up).total().value == pytest.approx(-3150, abs=20)
    assert up.inner_product(down).value == pytest.approx(-2250 * 900, rel=0.01)
    assert up.cosine(down).high < -0.99


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        (lambda r: r - reader_of(design_of(width=2048, seed=3)), r"`seed` \(0 and 3\), `width`"),
        (
            lambda r: r.cosine(reader_of(design_of(width=1024, weight="w", max_weight=1))),
            "`max_weight`",
        ),
        (lambda r: r - 3, "give another reader"),
        (lambda r: (r - r).cosine(r), "can't be compared again"),
        (lambda r: r - (r - r), "can't be compared again"),
        (lambda r: r.compare(r, "angle"), "cosine, inner-product"),
        (lambda r: r.cosine(r, label="fr"), "no classes"),
        (lambda r: r.inner_product(r, 2), "between 0 and 1"),
    ],
)
def test_what_cannot_be_compared_says_why(compare, message):
    with pytest.raises(hs.QueryError, match=message):
        compare(reader_of(design_of(width=1024)))
