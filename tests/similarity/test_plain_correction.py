"""The correction of a reader that knows nothing of bounding, as another package's may."""

import math
from dataclasses import replace

import numpy as np
import pytest

import hushsketch as hs
from hushsketch.core import Answer, Reader
from tests.similarity.people import as_of_old, coverage, error, people, releases, width

BINS = {"x": {"range": [0, 1], "bins": 4}}
SKETCH = {"type": "workload", "attributes": BINS, "queries": "cells", "strategy": "per-cell"}


class Plain(Reader):
    QUESTIONS = "counts"
    scale = 1

    def count(self, place):
        noisy = self.released.statistics["measurements"]
        value, margin = float(noisy.values[place]), 2 * math.sqrt(noisy.variance)
        return hs.Estimate(*(self.scale * (value + side * margin) for side in (0, -1, 1)))

    def share(self, place):
        total, own = sum(self.count(each).value for each in range(4)), self.count(place)
        return hs.Estimate(own.value / total, own.low / total, own.high / total)

    def square(self):
        own = self.count(0)
        return hs.Estimate(own.value**2, own.low**2, own.high**2)

    def ask(self, question, confidence=0.95):
        answers = [Answer(str(place), self.count(place)) for place in range(4)]
        return sorted(answers, key=lambda answer: answer.result.value)

    def compare(self, other, question, confidence=0.95):
        return [Answer(question, hs.Estimate(self.count(0).value - other.count(0).value, -9, 9))]

    def segment(self, label):
        part = type(self)(self.released)
        part.scale = label
        return part

    def usual_questions(self):
        return ["counts"]


class Counting(Plain):
    EVENT_RANGE = (0, 1)


def readers_of(kind, bound, busy_elsewhere, times=6):
    table = people(12_000, busy_elsewhere)
    readers = [kind(each["s"].released) for each in releases(table, SKETCH, bound, times)]
    return readers, np.histogram(table.x, 4, (0, 1))[0]


@pytest.mark.parametrize("kind", [Plain, Counting])
@pytest.mark.parametrize("bound", ["auto", 3, {"max_events": 3}], ids=str)
@pytest.mark.parametrize("busy_elsewhere", [False, True])
def test_counts_are_scaled_and_shares_are_not(kind, bound, busy_elsewhere):
    readers, truth = readers_of(kind, bound, busy_elsewhere)
    for method, exact in (("count", truth), ("share", truth / truth.sum())):
        answers = [[getattr(each, method)(place) for each in readers] for place in range(4)]
        assert np.mean(list(map(coverage, answers, exact))) >= 0.85
        assert coverage(answers[3], exact[3]) >= 0.6 and math.isfinite(width(answers[0]))
        assert busy_elsewhere or error(answers[0], exact[0]) < 0.08


def test_nested_calls_lists_and_segments_are_corrected_once():
    (reader,), _ = readers_of(Counting, 3, True, 1)
    counts = {str(place): reader.count(place) for place in range(4)}
    for answer in reader.ask("counts"):
        assert answer.result.value == counts[answer.label].value
        assert answer.result.bounded.value == counts[answer.label].bounded.value
    assert reader.segment(0.5).count(0).value == pytest.approx(counts["0"].value / 2, rel=0.05)


def test_what_cannot_be_corrected_is_left_open():
    (reader,), _ = readers_of(Plain, 3, False, 1)
    nonlinear = Plain(reader.released)
    nonlinear._nonlinear = ("measurements",)
    for answer in (reader.square(), reader.compare(reader, "")[0].result, nonlinear.count(0)):
        assert (answer.low, answer.high) == (-math.inf, math.inf)
        assert answer.value == answer.bounded.value < answer.bounded.high < math.inf


@pytest.mark.filterwarnings("ignore::hushsketch.BoundingWarning")
def test_an_older_summary_is_open_above_and_one_without_a_unit_is_untouched():
    old = as_of_old(releases(people(2000), SKETCH, {"max_events": 3}, 1)[0])
    answer = Plain(old["s"].released).count(0)
    assert (answer.low, answer.high) == (pytest.approx(answer.bounded.low), math.inf)
    answer = Plain(replace(old["s"].released, facts={})).count(0)
    assert answer.bounded is answer and answer.kept is None
