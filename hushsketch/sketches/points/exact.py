"""What the exact counterparts of `distance` and `density` share."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events
from hushsketch.core.exact import Answers, Oracle, Truth
from hushsketch.sketches.points.config import VectorConfig
from hushsketch.sketches.points.questions import (
    PointQuestion,
    PointQuestions,
    class_index,
    coordinate_names,
    require_classes,
)
from hushsketch.sketches.points.vectors import Floats, bounds_of

_SUGGESTED_POINTS = 2


class PointOracle(Oracle):
    config: VectorConfig
    GRAMMAR: ClassVar[PointQuestions]
    NEARER: ClassVar[int]  # 1 where a larger term means more alike, and -1 where a smaller does

    @abstractmethod
    def terms(self, points: Floats, asked: PointQuestion) -> Floats:
        """Each point's distance or similarity to the query."""

    def recorded(self, events: Events) -> Floats:
        """The points before clamping."""
        return events.array("vector").astype(np.float64)

    def truth(self, events: Events, clamp: bool = True) -> Truth:
        points = self._clamped(events) if clamp else self.recorded(events)
        classes = events.array("label") if self.config.label else np.zeros(len(events), np.int64)
        return partial(self._answer, points, classes)

    def out_of_bounds(self, events: Events) -> NDArray[np.bool_]:
        return np.any(self._clamped(events) != self.recorded(events), axis=1)

    def questions_from(self, events: Events) -> list[str]:
        """Public landmarks may lie far from all the data, so a few of its points are asked too."""
        rows = np.linspace(0, len(events), _SUGGESTED_POINTS + 2)[1:-1].astype(np.int64)
        points = self._clamped(events[rows] if len(events) else events)
        word = self.GRAMMAR.usual_word
        return [f"{word}:" + ",".join(f"{x:.6g}" for x in point) for point in points]

    def _clamped(self, events: Events) -> Floats:
        low, high = np.array(self.config.ranges or [(-np.inf, np.inf)]).T
        return self.recorded(events).clip(low, high)

    def _answer(
        self, points: Floats, classes: NDArray[Any], question: str, labels: Sequence[str] | None
    ) -> Answers:
        asked = self.GRAMMAR.parse(question, self.config.coordinates)
        names = self.config.label.keys if self.config.label else ()
        if asked.label is not None:
            chosen = classes == class_index(names, asked.label)
            points, classes = points[chosen], classes[chosen]
        if asked.verb == "count":
            return {question: float(len(points))}
        if asked.verb in ("cdf", "quantile"):
            return self._by_coordinate(points, asked)
        with np.errstate(over="ignore"):
            terms = self.terms(points, asked)
        if asked.verb == "density":
            return {question: float(terms.sum()) / max(len(terms), 1)}
        if asked.verb != "classify":
            return {question: float(terms.sum())}
        require_classes(names)
        likeness = {
            names[index]: self.NEARER * terms[classes == index].mean()
            for index in np.unique(classes)
        }
        return {question: max(likeness, key=likeness.__getitem__, default="")}

    def _by_coordinate(self, points: Floats, asked: PointQuestion) -> Answers:
        points = points if len(points) else np.mean(bounds_of(self.blueprint.params), axis=0)[None]
        if asked.verb == "cdf":
            values = (points <= asked.argument).mean(axis=0)
        else:
            values = np.quantile(points, asked.argument, axis=0, method="inverted_cdf")
        pairs = zip(coordinate_names(self.blueprint.params), values.tolist(), strict=True)
        return {f"{asked.text}[{name}]": value for name, value in pairs}
