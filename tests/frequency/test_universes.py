"""Counters for disjoint subsamples of the keys."""

from dataclasses import replace
from pathlib import Path

import mmh3
import numpy as np
import pytest

import hushsketch as hs
from hushsketch.core.summary import encode
from hushsketch.support.errors import JobError
from hushsketch.testing import conformance_cases
from tests.frequency.streams import design_of, events_of, repeated, sketch_of, summary_of

SMALL = {"width": 1024, "sample": 1024, "universes": 3}
HUGE = {"error": 0.1, "norm": "top:1000", "keys": 10**8}


def test_a_key_moves_at_most_one_counter_and_the_one_that_the_format_names():
    design, reached = design_of(**SMALL), np.zeros(3)
    for key in map(str, range(300)):
        first, second = mmh3.hash64(key, 0, signed=False)
        word, expected = (second + 3 * first) % 2**64, np.zeros((3, 1024), np.int64)
        for row in range(3):
            if (first % 2**32) >> (30 - 2 * row) == 1:
                expected[row, (word >> 32) * 1024 >> 32] = -1 if word >> 31 & 1 else 1
        sketch = sketch_of(design, events_of([key]))
        assert np.array_equal(sketch.statistics()["subsampled"], expected)
        assert np.abs(expected).sum() <= sketch.sensitivity()["subsampled"].l1 == 1
        reached += expected.any(axis=1)
    assert reached.all()


@pytest.mark.parametrize("check", ["order_and_batching", "merging", "sensitivity", "round_trip"])
def test_they_conform(check):
    settings = {"type": "frequency", "key": "k", "weight": "w", "max_weight": 3, **SMALL}
    replace(conformance_cases("frequency")[0], check=check, settings=settings).run()


def test_universes_show_keys_that_the_counters_alone_cannot(seeded_noise):
    counts = np.append(np.full(400, 30), np.ones(2_000_000, np.int64))
    design = design_of(epsilon=10, **SMALL)
    reader = summary_of(design, sketch_of(design, repeated(counts)))["f"]
    top = reader.norm("top:200")
    assert top.value == pytest.approx(6000, rel=0.2) and top.low <= 6000 <= top.high


def test_accuracy_takes_universes_only_where_no_width_would_do():
    design = design_of(accuracy=HUGE)
    assert design.blueprints["f"].params["universes"] == 3
    assert len(encode(summary_of(design, sketch_of(design)))) < 10**6
    assert "universes" not in design_of(accuracy=HUGE | {"keys": 10**5}).blueprints["f"].params
    with pytest.raises(JobError, match="allow more `error`"):
        design_of(accuracy=HUGE | {"norm": "top:10"})
    with pytest.raises(JobError, match="`universes` needs"):
        design_of(**SMALL, shares={"counts": 1})


def test_the_golden_universes_still_answer():
    """It holds 400 keys of count 30, among 2 million of count 1."""
    reader = hs.read(Path(__file__).parents[1] / "golden" / "universes-v1.hush").latest()["f"]
    assert reader.norm("top:200").value == pytest.approx(6000, rel=0.2)
