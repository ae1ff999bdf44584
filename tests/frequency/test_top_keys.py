import math
from fractions import Fraction

import numpy as np
import pytest

from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.mechanisms import noise as samplers
from hushsketch.privacy.mechanisms.selection import naming_mechanism, naming_rule
from hushsketch.support.errors import JobError, QueryError
from tests.frequency.streams import (
    design_of,
    events_of,
    name_counts,
    reader_of,
    repeated,
    sketch_of,
    summary_of,
    zipf_counts,
)


def test_the_most_frequent_keys_are_named_in_order_with_their_counts():
    counts = zipf_counts(1.0, 500_000, 20_000)
    reader = reader_of(design_of(top_keys=True), repeated(counts))
    top = reader.top_keys(20)
    assert len({key for key, _ in top} & {f"k{i}" for i in range(20)}) >= 18
    assert [key for key, _ in top[:3]] == ["k0", "k1", "k2"]
    assert all(count.value == pytest.approx(counts[int(key[1:])], abs=120) for key, count in top)
    assert [answer.label for answer in reader.ask("top_keys:2")] == ["k0", "k1"]
    with pytest.raises(QueryError, match="whole number"):
        reader.ask("top-keys:some")


def test_keys_seen_once_are_not_named():
    design = design_of(delta=1e-9, top_keys=True, width=1024)
    sketch = sketch_of(design, repeated([1] * 100_000), events_of(["z"] * 400 + ["a"] * 300))
    assert summary_of(design, sketch).sketches["f"].names == ("a", "z")


def test_one_unit_cannot_name_a_key():
    unit = {"field": "u", "max_events": 50}
    design = design_of(epsilon=1000, delta=1e-9, unit=unit, top_keys=True, width=1024)
    mine = events_of(["mine"] * 50, units=[0] * 50)
    shared = events_of(["ours"] * 500, units=range(1, 501))
    sketch = sketch_of(design, mine, shared)
    assert name_counts(sketch) == {"mine": 1, "ours": 500}
    assert summary_of(design, sketch).sketches["f"].names == ("ours",)


def test_long_keys_keep_their_own_counts():
    start = "https://example.org/" + "é" * 40
    stream = [start + "/a"] * 900 + [start + "/b"] * 600 + [f"{start}/{i}" for i in range(2000)]
    reader = reader_of(design_of(delta=1e-9, top_keys=True, name_bytes=33), events_of(stream))
    (first, a), (second, b) = reader.top_keys()
    assert first != second
    assert first[:-32] == second[:-32] == start[:26] + "…"
    assert (a.value, b.value) == pytest.approx((900, 600), abs=100)
    assert reader.count(first).value == reader.count(start + "/a").value == a.value


def test_a_public_list_needs_no_delta():
    design = design_of(delta=0, top_keys=[1.0, "never", "b"], width=1024)
    summary = summary_of(design, sketch_of(design, events_of(["1"] * 900 + ["b", "other"] * 400)))
    assert [key for key, _ in summary["f"].top_keys()] == ["1", "b", "never"]
    assert summary.sketches["f"].names == ()


@pytest.mark.parametrize("cap", [1, 7])
@pytest.mark.parametrize("delta", [1e-3, 1e-12])
def test_the_threshold_spends_no_more_than_its_delta(cap, delta):
    sketch = sketch_of(design_of(top_keys=True, name_sample=1024, shares={"counts": 1, "names": 1}))
    allowance = Allowance(False, Fraction(1, 50), cap, Fraction(delta))
    noise, threshold, *_ = naming_rule(naming_mechanism(sketch, allowance)[1], 1)
    assert (cap + cap**2) / (2 * noise.scale**2) == pytest.approx(1 / 100)
    support = np.arange(-5000, 5001)
    chances = np.exp(-(support**2) / (2 * noise.scale**2))
    named = chances[cap + support >= threshold].sum() / chances.sum()
    assert delta / 100 < 1024 * named <= delta


def test_naming_is_paid_for_out_of_the_sketchs_budget(monkeypatch):
    drawn = []

    def record(noise, count):
        drawn.append(noise)
        return np.zeros(count, np.int64)

    monkeypatch.setattr(samplers, "sample_noise", record)
    design = design_of(top_keys=True, width=1024)
    sketch = sketch_of(design)
    summary_of(design, sketch)
    bounds = sketch.sensitivity()
    pairs = zip([bounds.pop("names"), *bounds.values()], drawn, strict=True)
    spent = math.fsum(bound.l2_squared / (2 * noise.scale**2) for bound, noise in pairs)
    assert spent == pytest.approx(float(design.allowances["f"].amount))


def test_selection_refuses_a_budget_without_delta():
    with pytest.raises(JobError, match="delta"):
        naming_mechanism(sketch_of(design_of(top_keys=True)), Allowance(True, Fraction(1)))
