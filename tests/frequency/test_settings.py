import numpy as np
import pytest

from hushsketch.support.errors import JobError
from tests.frequency.streams import design_of, reader_of, repeated


def sizes(**settings):
    params = design_of(**settings).blueprints["f"].params
    return params["width"], params["sample"]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"max_weight": 5}, "max_weight"),
        ({"weight": "w", "max_weight": 0}, "max_weight"),
        ({"weight": "w", "max_weight": float("inf")}, "max_weight"),
        ({"top_keys": 10}, "top_keys"),
        ({"top_keys": []}, "top_keys"),
        ({"top_keys": [None]}, "top_keys"),
        ({"top_keys": True, "delta": 0}, "top_keys"),
        ({"seed": -1}, "seed"),
        ({"rows": 1}, "rows"),
        ({"accuracy": {"error": 0.1, "norm": "median"}}, "norm"),
        ({"accuracy": {"error": 0.1}, "width": 2048}, "accuracy"),
        ({"accuracy": {"error": 0.01, "norm": "linf"}}, "allow more `error`"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(JobError, match=named):
        design_of(**settings)


def test_sizes_grow_with_accuracy_and_with_the_modulus_of_concentration():
    def width(error, norm):
        return sizes(accuracy={"error": error, "norm": norm, "keys": 4096})[0]

    assert width(0.05, "l1") == width(0.05, "l2") == width(0.1, "l2") * 4
    assert width(0.1, "lp:3") == pytest.approx(16 * width(0.1, "l2"), abs=1)
    assert width(0.1, "top:64") == pytest.approx(64 * width(0.1, "l2"), abs=1)


def test_a_smaller_budget_takes_a_larger_sample():
    assert sizes(epsilon=0.1, accuracy={"error": 0.05})[1] > 5 * sizes(accuracy={"error": 0.05})[1]


@pytest.mark.usefixtures("seeded_noise")
@pytest.mark.parametrize(("norm", "p"), [("l2", 2), ("lp:3", 3)])
@pytest.mark.parametrize("spikes", [0, 1, 30, 1000])
def test_derived_sizes_reach_their_accuracy(norm, p, spikes):
    # The spikes carry half the norm's p-th power, which makes them as hard to see as they can be.
    counts = np.full(100_000, 20)
    counts[:spikes] = 20 * (100_000 / max(spikes, 1)) ** (1 / p)
    design = design_of(accuracy={"error": 0.1, "norm": norm, "keys": 100_000})
    answer = reader_of(design, repeated(counts)).norm(norm)
    assert answer.value == pytest.approx(np.linalg.norm(counts, p), rel=0.1)
