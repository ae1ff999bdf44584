"""Answers from the sum of several windows."""

import numpy as np
import pandas as pd
import pytest

import hushsketch as hs
from hushsketch.core.released import add_released
from hushsketch.sketches.frequency.reader import FrequencyReader
from tests.frequency.streams import design_of, reader_of, repeated, zipf_counts
from tests.frequency.test_answers import BUDGETS, exact, holds

SMALL = {"width": 2048, "sample": 4096}
ZIPF = zipf_counts(1.1, 20_000, 12_000)
SPANS = {
    "redrawn": [zipf_counts(1.1, 20_000, 12_000, seed) for seed in range(3)],
    "identical": [ZIPF] * 3,
    "disjoint": list(np.kron(np.eye(3, dtype=int), np.ones(9000, int))),
    "one empty": [ZIPF, 0 * ZIPF],
    "empty": [0 * ZIPF] * 3,
}


def summed(design, windows, add=FrequencyReader.added):
    return FrequencyReader(add([reader_of(design, repeated(each)).released for each in windows]))


@pytest.mark.parametrize("span", SPANS)
def test_intervals_hold_however_the_windows_overlap(span):
    truths, held = exact(sum(SPANS[span])), []
    for seed, budget in enumerate(BUDGETS):
        # A sum that was made without the reader has no count of each window's keys.
        add = add_released if seed == 1 else FrequencyReader.added
        reader = summed(design_of(seed=seed, **SMALL, **budget), SPANS[span], add)
        held += [holds(reader.ask(q)[0].result, truth) for q, truth in truths.items()]
    assert np.mean(held) >= 0.95


def test_what_the_large_keys_decide_is_tight():
    windows = [zipf_counts(1.1, 200_000, 50_000, seed) for seed in range(5)]
    reader, truths = summed(design_of(), windows), exact(sum(windows))
    for question in "lp:1", "lp:2", "top:1", "top:100":
        answer, truth = reader.ask(question)[0].result, truths[question]
        assert answer.value == pytest.approx(truth, rel=0.003)
        assert 0.98 * truth < answer.low <= truth <= answer.high < 1.02 * truth
    assert reader.entropy().value == pytest.approx(truths["entropy"], rel=0.03)
    keys, distinct = np.count_nonzero(windows, axis=1), reader.distinct()
    assert (distinct.low, distinct.high) == pytest.approx((keys.max(), keys.sum()), rel=0.01)


@pytest.mark.parametrize("limit", [None, 4])
def test_labels_and_weights_that_cancel_across_windows(limit):
    sketch = {"type": "frequency", "key": "k", "weight": "w", "max_weight": 2, "limit": limit}
    sketch |= {"label": {"field": "land", "values": ["fr", "de"]}, **SMALL}
    spec = {"privacy": {"epsilon": 30, "delta": 1e-6, "unit": {"field": "u", "max_events": 1}}}
    keys = np.repeat(np.arange(len(ZIPF)), ZIPF)
    frame = pd.DataFrame({"k": keys, "land": np.where(keys % 3, "fr", "de"), "u": range(len(keys))})
    parts = [
        hs.Summarizer(spec | {"sketches": {"s": sketch}}).update(frame.assign(w=weights)).release()
        for weights in (1.5, np.where(keys % 2, -1.5, 0.5))
    ]
    reader = FrequencyReader(FrequencyReader.added([part.sketches["s"] for part in parts]))
    totals = 2 * ZIPF * (1 - np.arange(len(ZIPF)) % 2)
    for label, own in ("de", slice(None, None, 3)), (None, slice(None)):
        truths = exact(totals[own])
        assert reader.norm("l2", label=label).value == pytest.approx(truths["lp:2"], rel=0.01)
        assert holds(reader.norm("l1", label=label), truths["lp:1"])
        assert holds(reader.entropy(label=label), truths["entropy"])
        assert holds(reader.distinct(label=label), np.count_nonzero(ZIPF[own]))
        assert holds(reader.distinct(nonzero=True, label=label), truths["distinct"])
