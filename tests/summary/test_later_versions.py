"""What today's readers make of summaries that a later version might write."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.summary import encode
from hushsketch.summary.codec import decode
from hushsketch.summary.rows import answer_rows
from tests.summary.published import SKETCHES, payloads

GOLDEN = Path(__file__).parents[1] / "golden"
SUMS = {"items": "count:a", "sizes": "total", "shapes": "density:1", "spread": "distance:3"}


def with_more(payload, **params):
    summary = decode(payload)
    extra = {"unheard_of": Noisy(np.arange(3), (Noise("laplace", 2.0),))}
    sketches = {
        name: replace(
            part,
            blueprint=replace(part.blueprint, params={**part.blueprint.params, **params}),
            statistics={**part.statistics, **extra},
        )
        for name, part in summary.sketches.items()
    }
    return encode(replace(summary, sketches=sketches))


@pytest.mark.parametrize("name", SKETCHES)
@pytest.mark.parametrize("later", [0, 1])
def test_optional_parts_are_passed_over_also_in_a_sum_with_older_windows(name, later):
    windows = payloads()[:2]
    mixed = list(windows)
    mixed[later] = with_more(windows[later], unheard_of={"a": 1})
    plain, found = (hs.Summaries.from_payloads(each) for each in (windows, mixed))
    assert answer_rows(found[later], name, (), 0.95) == answer_rows(plain[later], name, (), 0.95)
    sums = [answer_rows(each.between(), name, [SUMS[name]], 0.95) for each in (plain, found)]
    assert sums[0] == sums[1]


@pytest.mark.parametrize("name", SKETCHES)
def test_a_higher_version_is_refused_also_in_a_sum(name):
    first, second = payloads()[:2]
    summaries = hs.Summaries.from_payloads([first, with_more(second, version=99)])
    with pytest.raises(hs.FormatError, match="newer hushsketch"):
        summaries[1][name]
    with pytest.raises(hs.QueryError, match="can't be combined"):
        summaries.between()


@pytest.mark.parametrize("name", ["frequency", "similarity", "workload"])
def test_readers_list_every_param_that_is_written(name):
    summary = hs.read(GOLDEN / f"{name}-v1.hush").latest()
    for sketch, part in summary.sketches.items():
        assert part.blueprint.params.keys() <= {"version", *summary[sketch].PARAMS}


def test_a_typed_reader_is_the_same_reader_or_an_error():
    summary = decode(payloads()[0])
    assert summary.reader("items", hs.FrequencyReader) is summary["items"]
    with pytest.raises(hs.QueryError, match="has a WorkloadReader, not a DensityReader"):
        summary.reader("sizes", hs.DensityReader)
