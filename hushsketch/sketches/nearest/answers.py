"""What a reader of votes and a difference of two both answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushsketch.core.answer import Answer
from hushsketch.core.estimate import (
    DEFAULT_CONFIDENCE,
    Estimate,
    check_confidence,
    scalars,
)
from hushsketch.core.recorded import Measured
from hushsketch.core.sketch import Blueprint
from hushsketch.sketches.nearest.candidates import candidates_of
from hushsketch.sketches.nearest.questions import (
    checked_number,
    parse_question,
    row_named,
    with_label,
)
from hushsketch.sketches.nearest.topics import MOST_TOPICS, Topic, clusters_of
from hushsketch.sketches.points.vectors import Integers
from hushsketch.support.errors import QueryError

_WORDS = 5  # that name a topic in an answer


class VoteAnswers(ABC):
    """Every answer is a number of vectors. Each vector's candidates share its vote equally."""

    labels: tuple[Any, ...]
    _blueprint: Blueprint
    _kept_share: float | None

    def count(self, label: Any = None, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """The number of vectors.

        Args:
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that the interval holds the exact answer.
        """
        groups = np.zeros(self._blueprint.params["candidates"], np.int64)
        return scalars(self._of_groups(groups, 1, label, confidence))[0]

    def votes(self, label: Any = None, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """Each candidate's votes, in the order of the job's `candidates`. Some may be negative.

        Args:
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that an interval holds the exact answer.
        """
        found = self._tally(label).of_candidates(slice(None), 1 - check_confidence(confidence))
        return self._finished(found, confidence, list(candidates_of(self._blueprint).labels))

    def top(
        self, n: int = 10, label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[tuple[str, Estimate]]:
        """The candidates with the most votes. Of a difference, only those that clearly moved.

        Noise helps to pick them, so their intervals allow for the most that any candidate may have.

        Args:
            n: The most to list.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that the intervals hold the exact answers.
        """
        labels = candidates_of(self._blueprint).labels
        return [(labels[row], votes) for row, votes in self._top(n, label, confidence)]

    def topics(
        self, k: int | None = None, label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Topic]:
        """Clusters of the candidates, largest first. Each has a `size`, `labels` and a `centre`.

        Of a difference, they are the topics of both sides together, and a size is a change.

        Args:
            k: How many. There are fewer if too few candidates stand clear of the noise. The default
                is the number that fits best, among those that the noise supports.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that an interval holds the exact answer.
        """
        k, tally = None if k is None else checked_number(k, MOST_TOPICS), self._tally(label)
        candidates, votes = candidates_of(self._blueprint), self._blueprint.params["votes"]
        if not (found := clusters_of(candidates, self._to_cluster(tally), tally.reach, k, votes)):
            return []
        (groups, labels, centres), digest = found, self._blueprint.params["digest"]
        sizes = scalars(self._of_groups(groups, len(labels), label, confidence))
        topics = (
            Topic(size, labels[n], centres[n], np.flatnonzero(groups == n), digest)
            for n, size in enumerate(sizes)
        )
        return sorted(topics, key=lambda topic: -abs(topic.size.value))

    def sizes(
        self, topics: Sequence[Topic], label: Any = None, confidence: float = DEFAULT_CONFIDENCE
    ) -> Estimate:
        """The size here of each of these topics, to follow them from window to window.

        Args:
            topics: From one call of `topics`, on any summary that has the same candidates.
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that an interval holds the exact answer.
        """
        groups = np.full(self._blueprint.params["candidates"], len(topics))
        for number, topic in enumerate(topics):
            if topic.digest != self._blueprint.params["digest"]:
                raise QueryError(
                    "these topics are of other candidates; ask this sketch for its own"
                )
            if (groups[topic.members] < number).any():
                raise QueryError(
                    "these topics share candidates; take them from one call of `topics`"
                )
            groups[topic.members] = number
        count = max(len(topics), int(groups.max()) + 1)
        names = [topic_name(topic) for topic in topics] + ["others"]
        found = self._of_groups(groups, count, label, confidence, names[:count])
        return found[: len(topics)]

    def _answers(self, question: str, confidence: float) -> list[Answer]:
        asked = parse_question(question, self.labels)
        if asked.verb == "count":
            return [Answer(question, self.count(asked.label, confidence))]
        if asked.verb == "topics":
            topics = self.topics(asked.argument, asked.label, confidence)
            return [Answer(with_label(f"topic:{topic_name(t)}", asked), t.size) for t in topics]
        names = candidates_of(self._blueprint).names
        if asked.verb == "top":
            top = self._top(asked.argument, asked.label, confidence)
            return [Answer(with_label(f"votes:{names[row]}", asked), votes) for row, votes in top]
        row, miss = row_named(names, asked.argument), 1 - check_confidence(confidence)
        found = self._finished(self._tally(asked.label).of_candidates([row], miss), confidence)
        return [Answer(question, scalars(found)[0])]

    @abstractmethod
    def _tally(self, label: Any) -> Any: ...

    @abstractmethod
    def _to_cluster(self, tally: Any) -> Measured: ...

    @abstractmethod
    def _top(self, n: int, label: Any, confidence: float) -> list[tuple[int, Estimate]]: ...

    def _picked(self, tally: Any, rows: Integers, confidence: float) -> list[tuple[int, Estimate]]:
        """With room for as much noise as the luckiest of all the candidates may have."""
        miss, count = 1 - check_confidence(confidence), self._blueprint.params["candidates"]
        luck = (tally.reach(miss / count) - tally.reach(miss)) * tally.rough.deviation
        found = self._finished(tally.of_candidates(rows, miss), confidence, luck=luck)
        return list(zip(rows.tolist(), scalars(found), strict=True))

    def _of_groups(
        self, groups: Integers, count: int, label: Any, confidence: float, names: Any = None
    ) -> Estimate:
        found = self._tally(label).of_groups(groups, count, 1 - check_confidence(confidence))
        return self._finished(found, confidence, names)

    def _finished(
        self, found: Estimate, confidence: float, names: Any = None, luck: float = 0
    ) -> Estimate:
        """`luck` widens its intervals."""
        bounded = found._bounded and self._finished(found._bounded, confidence, names, luck)
        low, high = found.low - luck, found.high + luck
        return Estimate(found.value, low, high, confidence, names, self._kept_share, bounded)


def topic_name(topic: Topic) -> str:
    return ", ".join(topic.labels[:_WORDS])
