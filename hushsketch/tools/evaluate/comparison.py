"""Private answers beside exact ones. The summaries made here are never encoded or published."""

import logging
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hushsketch.core.estimate import DEFAULT_CONFIDENCE
from hushsketch.core.events import Events
from hushsketch.core.exact import Answers, Oracle, Truth, Value
from hushsketch.core.registry import MissingHook
from hushsketch.core.released import Released
from hushsketch.core.summary import Summary
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.summary.rows import answer_rows, usual_questions
from hushsketch.tools.evaluate.limited import LimitedSample
from hushsketch.tools.evaluate.sample import Sample, Window, usable_events

USUAL_EPSILONS = (0.1, 0.3, 1.0, 3.0)

# As recorded; what bounding kept of that; as recorded but clamped.
Stages = tuple[Truth, Truth, Truth]


@dataclass(frozen=True)
class Comparison:
    """recorded + clamp_loss = exact, and exact + error = private, which makes up for cap_loss."""

    window: Window
    epsilon: float
    sketch: str
    question: str
    label: str
    recorded: Value  # on the usable records as they are
    capped: Value
    exact: Value  # after clamps: what the interval is meant to cover
    private: Value | None = None  # None for a true top key that the summary doesn't list
    low: float | None = None
    high: float | None = None

    @property
    def cap_loss(self) -> float | None:
        return _difference(self.capped, self.recorded)

    @property
    def clamp_loss(self) -> float | None:
        return _difference(self.exact, self.recorded)

    @property
    def error(self) -> float | None:
        return _difference(self.private, self.exact)

    @property
    def covered(self) -> bool | None:
        if self.low is None or self.high is None or isinstance(self.exact, str):
            return None
        return self.low <= self.exact <= self.high


class Evaluation:
    def __init__(
        self,
        sample: Sample,
        epsilons: Sequence[float] = USUAL_EPSILONS,
        questions: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """The job's own epsilon is always tried. The default questions are the usual ones."""
        self._sample = sample
        design, job = sample.design, sample.design.job
        self.epsilons = sorted({job.privacy.epsilon, *epsilons})
        self._designs = [_at_epsilon(design, epsilon) for epsilon in self.epsilons]
        self._given: dict[tuple[str, ...], LimitedSample] = {}
        self._oracles = _oracles(design, questions or {})
        self.questions = questions or self._usual_questions()

    def windows(self, most: int) -> list[Window]:
        """Up to `most` of each tier, evenly spread over those that hold records."""
        schedule, chosen = self._sample.design.schedule, []
        times = np.unique(self._sample.offered.times)
        for tier in range(schedule.tiers):
            if tier < len(schedule.grids):
                numbers = np.unique(schedule.grids[tier].indices(times))
            else:  # sliding spans, or the one window of an undated job
                numbers = np.array(self._sample.numbers(tier))
            places = np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round()
            chosen += [self._sample.window(int(numbers[int(place)]), tier) for place in places]
        return chosen

    def bounded(self) -> dict[str, int]:
        """How many records `max_events` leaves out, and how many lie past each sketch's bounds."""
        return dict(self._limited(self._sample.design).counts) | {
            f"clamped by {name}": int(oracle.out_of_bounds(self._events(name)).sum())
            for name, oracle in self._oracles.items()
        }

    def compare(self, window: Window) -> Iterator[Comparison]:
        summaries = list(self._summaries(window))
        for sketch, questions in self.questions.items():
            stages = self._stages(sketch, window, summaries)
            for question in questions:
                answers = [_answers(summary, sketch, question) for summary in summaries]
                named = [label for answer in answers for label in answer]
                known: dict[Stages, tuple[Answers, list[Answers]]] = {}
                for epsilon, answer, each in zip(self.epsilons, answers, stages, strict=True):
                    if each not in known:
                        labels = list(dict.fromkeys([*(true := each[-1](question, None)), *named]))
                        known[each] = true, [truth(question, labels) for truth in each]
                    true, truths = known[each]
                    for label in dict.fromkeys([*true, *(n for n in named if n in answer)]):
                        values: list[Any] = [t[label] for t in truths] + answer.get(label, [])
                        yield Comparison(window, epsilon, sketch, question, label, *values)

    def _stages(self, sketch: str, window: Window, summaries: Sequence[Summary]) -> list[Stages]:
        """For each summary, since `auto` may choose another limit in each."""
        oracle = self._oracles[sketch]
        offered = usable_events(self._sample.offered.within(window), sketch)
        recorded = oracle.truth(offered, False)
        clamped = oracle.truth(offered) if oracle.out_of_bounds(offered).any() else recorded

        @cache
        def under(given: LimitedSample, *limits: tuple[str, float]) -> Stages:
            events = given.events(sketch, window, dict(limits), oracle)
            is_whole = not limits and len(events) == len(offered)
            return recorded, recorded if is_whole else oracle.truth(events, False), clamped

        limits = [_limits(summary.sketches[sketch]).items() for summary in summaries]
        return [
            under(self._limited(design if limit else self._sample.design), *limit)
            for design, limit in zip(self._designs, limits, strict=True)
        ]

    def _summaries(self, window: Window) -> Iterator[Summary]:
        """Events are sketched again only where epsilon changes a sketch's shape."""
        filled: dict[tuple[str, ...], WindowState] = {}
        for design in self._designs:
            state = WindowState(design)
            if (shape := _shape(design)) in filled:
                state.merge(filled[shape])
            else:
                self._limited(design).fill(state, window)
                filled[shape] = state
            asked = {name: state.sketches[name] for name in self.questions}
            allowances = design.allowances_in(window.tier)
            running = None if window.tier else design.trial_span()
            yield release(asked, allowances, design.job.guarantee, design.job.name, running=running)

    def _limited(self, design: Design) -> LimitedSample:
        if (shape := _shape(design)) not in self._given:
            self._given[shape] = LimitedSample(design, self._sample.offered)
        return self._given[shape]

    def _events(self, sketch: str) -> Events:
        return usable_events(self._sample.offered.parsed, sketch)

    def _usual_questions(self) -> dict[str, list[str]]:
        design = self._sample.design
        empty = release(design.empty_sketches(), design.allowances, design.job.guarantee, "")
        questions = {}
        for name, oracle in self._oracles.items():
            suggested = oracle.questions_from(self._events(name))
            questions[name] = list(dict.fromkeys(usual_questions(empty, name) + suggested))
        return questions


def _limits(released: Released) -> dict[str, float]:
    """By part, of one release."""
    by_part = released.facts.get("limits", {"": released.limits})
    return {part: values[0] for part, values in by_part.items() if values}


def _shape(design: Design) -> tuple[str, ...]:
    return tuple(sketch.state_fingerprint() for sketch in design.empty_sketches().values())


def _oracles(design: Design, asked: Container[str]) -> dict[str, Oracle]:
    """A sketch that has no exact answers is left out, unless it is asked for or the only kind."""
    oracles, missing = {}, {}
    for name in design.blueprints:
        try:
            oracles[name] = design.oracle(name)
        except MissingHook as error:
            missing[name] = error
    for name, reason in missing.items():
        if name in asked or not oracles:
            raise MissingHook(f"{name} can't be evaluated: {reason}")
        logging.getLogger(__name__).warning("%s is left out: %s", name, reason)
    return oracles


def _at_epsilon(design: Design, epsilon: float) -> Design:
    job = design.job
    if epsilon == job.privacy.epsilon:
        return design
    privacy = job.privacy.model_copy(update={"epsilon": epsilon})
    return Design.of(job.model_copy(update={"privacy": privacy}))


def _answers(summary: Summary, sketch: str, question: str) -> dict[str, list[Any]]:
    rows = answer_rows(summary, sketch, [question], DEFAULT_CONFIDENCE)
    return {row.question: [row.value, row.low, row.high] for row in rows}


def _difference(after: Value | None, before: Value) -> float | None:
    if after is None or isinstance(after, str) or isinstance(before, str):
        return None
    return after - before
