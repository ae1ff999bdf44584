from pathlib import Path

import mmh3
import numpy as np
import pytest

from hushsketch.summary.codec import decode
from tests.frequency.streams import design_of, events_of, sketch_of

GOLDEN = Path(__file__).parents[1] / "golden"
LONG = "a key that is longer than its name may be"
STREAM = ["größe"] * 500 + [LONG] * 300 + ["7"] * 200 + [f"k{i}" for i in range(3000)]
WEIGHTS = [2.5] * 500 + [-9.0] * 300 + [1.0] * 200 + [0.5] * 3000


def golden_design():
    sizes = {"width": 1024, "sample": 1024, "name_sample": 1024, "name_bytes": 16}
    weighted = {"weight": "w", "max_weight": 3}
    return design_of(
        50, unit={"field": "u", "max_events": 1}, seed=11, top_keys=True, **weighted, **sizes
    )


def golden_sketch():
    return sketch_of(golden_design(), events_of(STREAM, WEIGHTS, range(len(STREAM))))


def test_stored_state_is_what_the_same_events_give_today():
    restored = sketch_of(golden_design())
    restored.merge_bytes((GOLDEN / "frequency-state-v1.bin").read_bytes())
    assert restored.to_bytes() == golden_sketch().to_bytes()


def test_a_stored_summary_still_answers():
    reader = decode((GOLDEN / "frequency-v1.hush").read_bytes())["f"]
    names, counts = zip(*reader.top_keys(), strict=True)
    first, second = mmh3.hash64(LONG, 11, signed=False)
    assert names == ("größe", f"{LONG[:16]}…{first:016x}{second:016x}", "7")
    assert [count.value for count in counts] == pytest.approx([1250, -900, 200], abs=5)
    assert reader.norm("l1").value == pytest.approx(3850, rel=0.05)
    assert reader.norm("top:2").value == pytest.approx(2150, rel=0.01)
    assert reader.distinct().low <= 3003 <= reader.distinct().high


def test_the_documented_hashing_finds_a_keys_counters():
    released = decode((GOLDEN / "frequency-v1.hush").read_bytes()).sketches["f"]
    first, second = mmh3.hash64("größe", 11, signed=False)
    readings = []
    for row, counters in enumerate(released.statistics["counters"].values):
        word = (second + row * first) % 2**64
        readings.append(counters[(word >> 32) * 1024 >> 32] * (-1 if word >> 31 & 1 else 1))
    assert np.median(readings) * 2**-14 == pytest.approx(1250, abs=5)
