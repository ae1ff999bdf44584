"""A type that is wrong only near its own candidates is caught through its `probes`."""

from dataclasses import replace

import numpy as np
import pytest

from hushsketch.config.loading import load_job
from hushsketch.core import registry
from hushsketch.sketches.nearest.candidates import PublicCandidates
from hushsketch.sketches.nearest.sketch import Votes
from hushsketch.testing import ConformanceCase
from hushsketch.tools.audit.attack import audit
from hushsketch.tools.audit.records import RecordMaker

CANDIDATES = [
    {"label": f"at {x}", "vector": [x + axis for axis in range(8)]} for x in (17.25, 23.5, 31.75)
]
SETTINGS = {"type": "nearest", "vector": "x", "dimension": 8, "candidates": CANDIDATES}


class DoublesAtCandidates(Votes):
    def update(self, events):
        candidates = PublicCandidates.of(self.blueprint.attachment).vectors
        gaps = np.abs(events.array("vector")[:, None] - candidates).max(axis=2).min(axis=1)
        super().update(events)
        if (gaps < 1e-3).any():
            super().update(events[gaps < 1e-3])


@pytest.fixture
def plant(monkeypatch):
    def planting(**parts):
        planted = replace(registry.sketch_type("nearest"), **parts)
        monkeypatch.setitem(registry._built_in(), "nearest", planted)
        registry.find_type.cache_clear()

    yield planting
    registry.find_type.cache_clear()


def check_sensitivity():
    ConformanceCase("sensitivity", "planted", SETTINGS, 1e-6).run()


def moved_too_far():
    spec = {"privacy": {"epsilon": 1, "delta": 1e-6}, "sketches": {"votes": SETTINGS}}
    job = load_job(spec, name="planted", source="unused", sink="unused")
    return audit(job, 4, 1e-9, readers=False)[0].past_sensitivity


def test_both_catch_it_with_probes(plant):
    plant(sketch=DoublesAtCandidates)
    assert moved_too_far() == ("votes.votes",)
    with pytest.raises(AssertionError, match="one event moves 'votes'"):
        check_sensitivity()


def test_neither_catches_it_without(plant):
    plant(sketch=DoublesAtCandidates, probes=None)
    check_sensitivity()
    assert moved_too_far() == ()


class Idle(Votes):
    def update(self, events):
        pass


def test_a_sketch_that_nothing_moves_doesnt_pass(plant):
    plant(sketch=Idle)
    with pytest.raises(AssertionError, match="nothing was tested"):
        check_sensitivity()


def test_a_records_keys_are_tried_both_different_and_equal():
    pairs = {"type": "frequency", "key": ["payer", "payee"]}
    spec = {"privacy": {"epsilon": 1, "delta": 1e-6}, "sketches": {"pairs": pairs}}
    maker = RecordMaker(load_job(spec, name="pairs", source="unused", sink="unused"))
    for records, wanted in ([maker.ordinary()], {False}), (maker.candidates()[::2], {False, True}):
        assert {record["payer"] == record["payee"] for record in records} == wanted


def test_a_probe_that_the_job_skips_is_reported(plant):
    plant(probes=lambda config: [{"x": "no vector"}])
    with pytest.raises(AssertionError, match="skips one of the type's `probes`"):
        check_sensitivity()
