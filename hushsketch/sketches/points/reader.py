"""What the readers of `distance` and `density` share: query points, classes and counts."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.comparing import comparable, least_kept, with_labels
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.event_correction import Ends, clipped, recorded, surer
from hushsketch.core.intervals import deviations
from hushsketch.core.question import Question
from hushsketch.core.reader import Answer, Reader
from hushsketch.core.released import Released
from hushsketch.sketches.points.margins import bounded_estimate
from hushsketch.sketches.points.point_set import PointSet
from hushsketch.sketches.points.questions import PointQuestions, class_index, require_classes
from hushsketch.sketches.points.separation import Separation, Sides
from hushsketch.sketches.points.vectors import Floats, Integers, Shapes, bounds_of
from hushsketch.support.errors import QueryError
from hushsketch.support.keys import canonical_key

SHARED_PARAMS = ("dimension", "fields", "bounds", "labels", "seed", "pure", "model")
_NOT_COMPARED = ("fields", "labels", "pure", "second_moments", "model")
# In more, no public point is near the data, and no single coordinate tells much.
FEW_DIMENSIONS = 32
_USUAL_CLASSES = 12


SideMeasure = Callable[[Sides], Separation]
Answering = Callable[[PointSet], Estimate]  # of only what bounding kept


class PointReader(Reader):
    CORRECTS_ITSELF = True
    GRAMMAR: ClassVar[PointQuestions]
    SEPARATION: ClassVar[str]  # the question that `compare` takes, and the method that answers it

    # Gives `sums` for a `PointSet`, and `scores` of shape (queries, classes), of which the largest
    # in a row wins.
    _structure: Any
    _class_counts: tuple[Floats, float]  # each class's noisy count, and the variance of one

    def __init__(self, released: Released, shapes_of: Callable[[Any], Shapes]) -> None:
        super().__init__(released)
        self._params = released.blueprint.params
        self.dimension: int = self._params["dimension"]
        self.labels: tuple[Any, ...] = tuple(self._params["labels"] or ())
        self._own_classes = np.arange(len(self.labels) or 1)
        self.require_shapes(shapes_of(self._params))

    def count(self, label: Any = None, confidence: float = DEFAULT_CONFIDENCE) -> Estimate:
        """The number of points.

        Args:
            label: One of the job's classes. The default is all of them together.
            confidence: The chance that the interval holds the exact answer.
        """

        def counted(points: PointSet) -> Estimate:
            value = np.array([points.count])
            return bounded_estimate(value, points.count_margin, points.confidence, single=True)

        return self._recorded_sums(counted, self._points(label, confidence), lambda: (1.0, 1.0))

    def classify(self, points: ArrayLike, *, scores: bool = False) -> Any:
        """For each point, the class whose points resemble it most, as the job file wrote it.

        Args:
            points: An array of shape (queries, dimension), or one bare point for a scalar answer.
            scores: Give each class's score instead, in the order of `labels`. The largest in a row
                wins. They aren't probabilities, and a class that may be empty has minus infinity.
        """
        require_classes(self.labels)
        queries, single = self._queries(points)
        counts, variance = self._class_counts
        # A class that may be empty has a mean of pure noise, which could win anywhere.
        present = np.flatnonzero((counts > 2.5 * math.sqrt(variance)) & (counts > 0.5))
        table = np.full((len(queries), len(counts)), -np.inf)
        if len(present) > 1:
            with np.errstate(over="ignore", invalid="ignore"):
                table[:, present] = self._structure.scores(queries, present, counts[present])
        else:
            present = np.array([counts.argmax()])
            table[:, present] = 0
        if scores:
            return table[0] if single else table
        chosen = present[table[:, present].argmax(axis=1)]
        if single:
            return self.labels[chosen[0]]
        one_type = len(set(map(type, self.labels))) == 1
        labels = np.array(self.labels, None if one_type else object)
        if labels.tolist() != list(self.labels):  # such as integers that fit no numpy type
            labels = np.array(self.labels, object)
        return labels[chosen]

    def ask(self, question: str, confidence: float = DEFAULT_CONFIDENCE) -> list[Answer]:
        asked = self.GRAMMAR.parse(question, self.dimension)
        if asked.verb == "classify":
            return [Answer(question, canonical_key(self.classify(asked.argument)))]
        return asked.answers(self, confidence)

    def usual_questions(self) -> list[str]:
        if self.dimension > FEW_DIMENSIONS:
            return ["count", *(f"count@{canonical_key(c)}" for c in self.labels[:_USUAL_CLASSES])]
        word = self.GRAMMAR.usual_word
        return ["count", *(f"{word}:" + ",".join(f"{x:g}" for x in p) for p in self._landmarks())]

    def segment(self, label: Any) -> Self:
        part = copy.copy(self)
        part._own_classes, part.labels = self._classes(label), ()
        return part

    def compare(
        self, other: Reader, question: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> list[Answer]:
        asked = Question.split(question, labelled=True)
        if (asked.verb, asked.argument) != (self.SEPARATION, None):
            raise QueryError(f"this sketch can't compare by {question!r}; ask {self.COMPARISONS}")
        method = getattr(self, self.SEPARATION.replace("-", "_"))
        return [Answer(question, method(other, asked.label, confidence))]

    def usual_comparisons(self) -> list[str]:
        return [self.SEPARATION]

    def _comparable(self, other: object) -> Self:
        return comparable(self, other, (n for n in self.PARAMS or () if n not in _NOT_COMPARED))

    def _separation(
        self, other: object, label: Any, confidence: float, measure: SideMeasure, most: float
    ) -> Estimate:
        """The root of a quadratic form, which is at most `most`. An empty set may be anywhere."""
        other = self._comparable(other)
        labelled = with_labels([self, other], label)
        sides = [(reader, reader._points(own, confidence)) for reader, own in labelled]
        first = replace(_apart(sides, confidence, measure, most), kept=least_kept([self, other]))
        if not (self._correction or other._correction):
            return first
        # By the triangle inequality, each side's lost events move it by at most their shift.
        slack = most * np.sum([reader._shifts(points) for reader, points in sides], axis=0)
        value, low, high = first.value, first.low - slack[0], first.high + slack[0]
        if self._second or other._second:
            seconds = [(reader._second or reader, points) for reader, points in sides]
            second = _apart(seconds, surer(confidence), measure, most)
            least, largest = second.low - slack[1], second.high + slack[1]
            meet = least <= high and low <= largest
            low, high = (max(low, least), min(high, largest)) if meet else (least, largest)
            if not second.low <= value <= second.high:
                value = second.value
        return clipped(recorded(first, Ends(np.clip(value, low, high), low, high)), 0, most)

    def _shifts(self, points: PointSet) -> tuple[float, float]:
        if not self._correction:
            return 0.0, 0.0
        first, second = self._correction.shifts(points.confidence, points.count)
        return first, second if self._second else first

    def _recorded_sums(
        self, answer: Answering, points: PointSet, terms: Callable[[], tuple[Any, Any]]
    ) -> Estimate:
        """`terms` gives the least and the most that one of the points adds to each sum."""
        first, second = self._under_each_limit(answer, points)
        if not self._correction:
            return first
        least, most = (np.reshape(end, np.shape(first.value)) for end in terms())
        if len(points.classes) < len(self._class_counts[0]):
            least = np.minimum(least, 0)
        found = self._correction.sums(first, second, least, most)
        return clipped(found, np.where(least < 0, -np.inf, 0))

    def _recorded_means(
        self, answer: Answering, points: PointSet, least: Any, most: Any
    ) -> Estimate:
        first, second = self._under_each_limit(answer, points)
        if not self._correction:
            return first
        return self._correction.means(first, second, least, most, points.count)

    def _under_each_limit(self, answer: Answering, points: PointSet) -> tuple[Estimate, Any]:
        again = self._second and self._second._in(points.classes, surer(points.confidence))
        return answer(points), answer(again) if again else None

    def _landmarks(self) -> list[Floats]:
        if not self._params["bounds"]:
            return [np.zeros(self.dimension), np.full(self.dimension, 0.5)]
        low, high = bounds_of(self._params)
        return [low + part * (high - low) for part in (0.1, 0.5)]

    def _points(self, label: Any, confidence: float) -> PointSet:
        return self._in(self._classes(label), check_confidence(confidence))

    def _in(self, classes: Integers, confidence: float) -> PointSet:
        counts, variance = self._class_counts
        count, deviation = float(counts[classes].sum()), math.sqrt(variance * len(classes))
        reach = deviations(1 - confidence, *self.released.statistics.values())
        counted = count, deviation, max(count, 0) + reach * deviation
        return PointSet(self.released, self._structure, classes, *counted, confidence, reach)

    def _classes(self, label: Any) -> Integers:
        if label is None:
            return self._own_classes
        return np.array([class_index(self.labels, label)])

    def _queries(self, points: ArrayLike) -> tuple[Floats, bool]:
        """The points as rows, and whether one was given bare."""
        wanted = f"an array of shape (queries, {self.dimension}), or one point of that dimension"
        try:
            if np.iscomplexobj(points):
                raise TypeError
            queries = np.asarray(points, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise QueryError(f"these queries aren't rows of numbers; give {wanted}") from None
        single = queries.ndim < 2 and queries.size == self.dimension
        if single or (queries.ndim == 1 and self.dimension == 1):
            queries = queries.reshape(-1, self.dimension)
        if queries.ndim != 2 or queries.shape[1] != self.dimension:
            raise QueryError(f"the queries have shape {queries.shape}; give {wanted}")
        if not np.isfinite(queries).all():
            raise QueryError("a query holds NaN or infinity; give finite coordinates")
        return queries, single


def _apart(
    pair: Sequence[tuple[PointReader, PointSet]],
    confidence: float,
    measure: SideMeasure,
    most: float,
) -> Estimate:
    """How far apart the points lie that two readers hold in these sets' classes."""
    each = surer(confidence)  # of the counts, and of all else
    sides = Sides.of(*(reader._in(points.classes, each) for reader, points in pair))
    ends = np.array([0, 0, most])
    if not any(side.may_be_empty for side in sides):
        ends = measure(sides).roots().clip(0, most)
    value, low, high = map(float, ends)
    return Estimate(value, low, high, confidence)


def in_steps(answer: Callable[[Floats], NDArray[Any]], queries: Floats, width: int) -> Floats:
    """`answer` over a few rows at a time, so that scratch of `width` a row stays in cache."""
    step = max(2**17 // width, 64)
    starts = range(0, max(len(queries), 1), step)
    return np.concatenate([answer(queries[at : at + step]) for at in starts], dtype=np.float64)
