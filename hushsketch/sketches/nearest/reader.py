"""Reads votes, and differences of votes."""

import copy
from typing import Any, Self

import numpy as np

from hushsketch.core.comparing import comparable, least_kept, with_labels
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.reader import Answer, Reader
from hushsketch.core.recorded import Measured
from hushsketch.core.released import Released
from hushsketch.sketches.nearest.answers import VoteAnswers
from hushsketch.sketches.nearest.questions import QUESTIONS, checked_number
from hushsketch.sketches.nearest.tally import TallyDifference, VoteTally
from hushsketch.sketches.points.questions import class_index
from hushsketch.sketches.points.vectors import class_count

_MEANING = ("dimension", "candidates", "digest", "votes")  # what a comparison's sides must share


class NearestReader(Reader, VoteAnswers):
    """Votes for public candidates, and the topics that they form. Each is a number of vectors.

    >>> [topic.labels for topic in today["themes"].topics(2)]
    [['Paris'], ['Lyon']]
    >>> risen = (today["themes"] - yesterday["themes"]).top(1)
    """

    QUESTIONS = QUESTIONS
    COMPARISONS = f"of the difference: {QUESTIONS}"
    PARAMS = (*_MEANING, "fields", "labels", "model", "weight", "limited")
    CORRECTS_ITSELF = True

    def __init__(self, released: Released) -> None:
        super().__init__(released)
        self._blueprint, params = released.blueprint, released.blueprint.params
        self.labels = tuple(params["labels"] or ())
        self._classes, self._tallies = np.arange(class_count(params)), dict[bytes, VoteTally]()
        self.require_shapes({"votes": (len(self._classes), params["candidates"])})
        if self._blueprint.attachment is None:
            raise ValueError("the sketch names no attachment")
        self._kept_share = self._kept

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        return self._answers(question, confidence)

    def usual_questions(self) -> list[str]:
        return ["count", "top:10"]

    def segment(self, label: Any) -> Self:
        part = copy.copy(self)
        part._classes, part.labels = self._tally(label).classes, ()
        return part

    def __sub__(self, other: Reader) -> "NearestDifference":
        """What rose and fell from another reader to this one."""
        return NearestDifference(self, comparable(self, other, _MEANING))

    def compare(
        self, other: Reader, question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        return (self - other)._answers(question, confidence)

    def usual_comparisons(self) -> list[str]:
        return ["count", "top:10"]

    def _tally(self, label: Any) -> VoteTally:
        classes = self._classes if label is None else np.array([class_index(self.labels, label)])
        if (key := classes.tobytes()) not in self._tallies:
            self._tallies[key] = VoteTally(self.released, classes, self._loss)
        return self._tallies[key]

    def _to_cluster(self, tally: VoteTally) -> Measured:
        return tally.rough

    def _top(self, n: int, label: Any, confidence: float) -> list[tuple[int, Estimate]]:
        tally = self._tally(label)
        rows = np.argsort(-tally.of_candidates(slice(None), 0.05).value, kind="stable")
        top = self._picked(tally, rows[: checked_number(n)], confidence)
        return sorted(top, key=lambda pair: -pair[1].value)


class NearestDifference(VoteAnswers):
    """Each answer of one reader less that of another. It describes these data, and is no test."""

    def __init__(self, first: NearestReader, second: NearestReader) -> None:
        self._readers, self._blueprint = (first, second), first._blueprint
        self.labels, self._kept_share = first.labels or second.labels, least_kept(self._readers)

    def _tally(self, label: Any) -> TallyDifference:
        return TallyDifference(
            *(side._tally(own) for side, own in with_labels(self._readers, label))
        )

    def _to_cluster(self, tally: TallyDifference) -> Measured:
        return tally.combined(1)

    def _top(self, n: int, label: Any, confidence: float) -> list[tuple[int, Estimate]]:
        tally = self._tally(label)
        change, noise = tally.rough
        miss = (1 - check_confidence(confidence)) / len(change)
        # Counts differ by chance too. In a large stream that outgrows the noise.
        chance = tally.combined(1).values.clip(0) / self._blueprint.params["votes"]
        margins = tally.reach(miss) * np.sqrt(noise**2 + chance)
        picked = self._picked(tally, np.flatnonzero(np.abs(change) > margins), confidence)
        more = margins - tally.reach(miss) * noise  # their intervals hold the rest
        clear = [(row, each) for row, each in picked if max(each.low, -each.high) > more[row]]
        return sorted(clear, key=lambda pair: -abs(pair[1].value))[: checked_number(n)]
