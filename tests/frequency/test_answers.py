import numpy as np
import pytest

from hushsketch.core.released import add_released
from hushsketch.core.summary import encode
from hushsketch.sketches.frequency.reader import FrequencyReader
from hushsketch.summary.codec import decode
from hushsketch.support.errors import FormatError, QueryError
from tests.frequency.streams import (
    design_of,
    events_of,
    reader_of,
    repeated,
    sketch_of,
    summary_of,
    zipf_counts,
)

pytestmark = pytest.mark.usefixtures("seeded_noise")

SMALL = {"width": 8192, "sample": 8192}


def k_support(falling, k):
    """Argyriou, Foygel and Srebro's closed form."""
    z = np.concatenate([[np.inf], falling, np.zeros(k)])
    r = next(r for r in range(k) if z[k - r - 1] > z[k - r :].sum() / (r + 1) >= z[k - r])
    return np.sqrt((z[1 : k - r] ** 2).sum() + z[k - r :].sum() ** 2 / (r + 1))


def exact(totals):
    falling = np.sort(np.abs(totals[totals != 0]))[::-1].astype(float)
    shares = falling / falling.sum()
    return {
        **{f"lp:{p}": (falling**p).sum() ** (1 / p) for p in (1, 1.5, 2, 3)},
        **{f"top:{k}": falling[:k].sum() for k in (1, 10, 100, 1000)},
        "k-support:5": k_support(falling, 5),
        "distinct": len(falling),
        "entropy": -shares @ np.log(shares),
    }


def holds(estimate, truth):
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


@pytest.mark.parametrize("delta", [1e-6, 0])
@pytest.mark.parametrize("exponent", [0.8, 1.5])
def test_one_summary_answers_every_norm_closely(exponent, delta):
    counts = zipf_counts(exponent, 10**6, 10**6)
    counts = counts[counts > 0]
    reader = reader_of(design_of(delta=delta), repeated(counts))
    for question, truth in exact(counts).items():
        answer = reader.ask(question)[0].result
        assert answer.value == pytest.approx(truth, rel=0.02), question
        assert 0.92 * truth < answer.low <= answer.value <= answer.high < 1.08 * truth, question


SHAPES = {
    "zipf": zipf_counts(1.0, 50_000, 20_000),
    "flat": np.full(12_000, 20),
    "ones": np.ones(20_000, int),
    "ones and a spike": np.array([3000] + [1] * 20_000),
    "two plateaus": np.repeat([500, 5], [90, 10_000]),
    "100 keys": np.full(100, 300),
    "tiny": np.array([2, 1]),
    "empty": np.array([], int),
}
BUDGETS = [{}, {"delta": 0}, {"epsilon": 20}, {"unit": {"field": "u", "max_events": 5}}]


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_hold_the_truth_on_every_shape(shape):
    truths, events = exact(SHAPES[shape]), repeated(SHAPES[shape])
    held = []
    for seed in range(20):
        reader = reader_of(design_of(seed=seed, **SMALL, **BUDGETS[seed % 4]), events)
        held.append([holds(reader.ask(q)[0].result, truth) for q, truth in truths.items()])
    assert np.mean(held, axis=0).min() >= 0.9


def test_intervals_hold_when_noise_hides_everything():
    reader = reader_of(design_of(epsilon=1e-4, delta=0, **SMALL), repeated(SHAPES["zipf"]))
    assert all(holds(reader.ask(q)[0].result, x) for q, x in exact(SHAPES["zipf"]).items())


def test_collisions_are_not_taken_for_heavy_keys():
    reader = reader_of(design_of(), repeated(np.full(100_000, 20)))
    assert reader.norm("linf").value < 30
    assert reader.norm("lp:3").value == pytest.approx(20 * 100_000 ** (1 / 3), rel=0.02)


def test_fractional_and_negative_weights_add_up_by_key():
    rng = np.random.default_rng(0)
    keys = rng.zipf(1.3, 300_000) % 5000
    weights = rng.uniform(-1, 4, len(keys)) * np.where(keys % 2, -1, 1)
    totals = np.bincount(keys, np.clip(weights, -2.5, 2.5))
    reader = reader_of(design_of(weight="w", max_weight=2.5), events_of(map(str, keys), weights))
    answers = [(reader.ask(q)[0].result, truth) for q, truth in exact(totals).items()]
    for answer, truth in [*answers, (reader.total(), totals.sum()), (reader.count(1), totals[1])]:
        assert answer.value == pytest.approx(truth, rel=0.03)
        assert holds(answer, truth)


def test_keys_that_cancel_are_seen_but_weigh_nothing():
    keys = [str(i) for i in range(5000)]
    batches = events_of(keys * 9, np.ones(45_000)), events_of(keys[:4000] * 9, -np.ones(36_000))
    reader = reader_of(design_of(weight="w", max_weight=1), *batches)
    assert reader.distinct().value == pytest.approx(5000, abs=50)
    assert reader.distinct(nonzero=True).value == pytest.approx(1000, abs=70)
    assert holds(reader.norm("l1"), 9000)


@pytest.mark.parametrize("confidence", [0.5, 0.95])
def test_counts_hold_at_their_confidence_without_being_loose(confidence):
    counts = zipf_counts(0.9, 200_000, 50_000)
    answer = reader_of(design_of(**SMALL), repeated(counts)).count(
        [f"k{i}" for i in range(3000)], confidence
    )
    held = np.mean((answer.low <= counts[:3000]) & (counts[:3000] <= answer.high))
    assert confidence < held < 1 - (1 - confidence) / 5


def test_any_spelling_of_a_key_has_its_count():
    reader = reader_of(design_of(epsilon=1e5, **SMALL), events_of(["1"] * 7 + ["a:b"] * 4))
    assert [reader.count(key).value for key in (1, 1.0, "1", np.int32(1), "01")] == [7] * 4 + [0]
    assert reader.ask("count:a:b")[0].result.value == 4


def test_answers_repeat_and_widen_with_confidence():
    design = design_of(**SMALL)
    data = encode(summary_of(design, sketch_of(design, repeated(SHAPES["zipf"]))))
    for question in "l2", "norm:top:10", "distinct", "entropy", "total", "count:k0":
        sure, usual = (decode(data)["f"].ask(question, level)[0].result for level in (0.999, 0.9))
        assert sure.value == usual.value
        assert sure.low < usual.low < usual.high < sure.high


def test_a_sum_of_windows_answers_counts():
    design = design_of(top_keys=True, **SMALL)
    windows = [["a"] * 900 + ["b"] * 10, ["a"] * 100 + ["b"] * 700]
    parts = [summary_of(design, sketch_of(design, events_of(w))).sketches["f"] for w in windows]
    reader = FrequencyReader(add_released(parts))
    (first, a), (second, b) = reader.top_keys(confidence=0.999)
    assert (first, second) == ("a", "b")
    assert holds(a, 1000) and holds(b, 710) and holds(reader.total(0.999), 1710)
    assert holds(reader.norm("l2", 0.999), np.hypot(1000, 710)) and holds(reader.distinct(), 2)


@pytest.mark.parametrize(
    "question",
    [
        "",
        "l0",
        "lp",
        "lp:0.5",
        "lp:nan",
        "top:0",
        "top:1.5",
        "top:inf",
        "k-support:",
        "median",
        "count",
    ],
)
def test_a_bad_question_lists_the_good_ones(question):
    with pytest.raises(QueryError, match="k-support:K"):
        reader_of(design_of(width=1024)).ask(question)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda reader: reader.norm(2), "function of a vector"),
        (lambda reader: reader.norm("l2", confidence=95), "between 0 and 1"),
        (lambda reader: reader.count(None), "a key is text"),
        (lambda reader: reader.count("\ud800"), "surrogate"),
        (lambda reader: reader.top_keys(), "set `top_keys`"),
        (lambda reader: reader.norm(np.abs), "one finite number"),
        (lambda reader: reader.norm(lambda v: 1 / (1 + v.sum())), "no norm"),
    ],
)
def test_a_bad_call_says_what_is_wrong(ask, message):
    with pytest.raises(QueryError, match=message):
        ask(reader_of(design_of(width=1024), repeated([500])))


def test_a_summary_whose_arrays_contradict_its_params_is_refused():
    design = design_of(width=1024)
    summary = summary_of(design, sketch_of(design))
    del summary.sketches["f"].statistics["depths"]
    with pytest.raises(FormatError):
        decode(encode(summary))["f"]
