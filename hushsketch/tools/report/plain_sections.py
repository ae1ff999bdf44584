"""A section of plain answers: those that were asked for, or a type's usual ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from xml.etree.ElementTree import Element

from hushsketch.core.estimate import Estimate
from hushsketch.core.summary import Summary
from hushsketch.drawing.section import Measure, ReportSection, answer_to
from hushsketch.support.errors import QueryError

_FOLLOWED = 6
_LISTED = 24

Answered = dict[str, dict[str, Estimate]]  # by question and label


class UsualSection(ReportSection):
    def description(self) -> str:
        return "Its usual questions. Its type has no `report` hook, which could show more."

    def measures(self) -> list[Measure]:
        single = [question for question, rows in self._answered.items() if list(rows) == [question]]
        return [Measure(q, partial(answer_to, q, q), slow=True) for q in single[:_FOLLOWED]]

    def figures(self, busiest: Summary) -> Iterator[Element]:
        if rows := [row for rows in self._answered.values() for row in rows.items()][:_LISTED]:
            yield self.bars("Answers", "question", rows)

    @cached_property
    def _answered(self) -> Answered:
        return _answers(self.whole, self.name, self.reader.usual_questions())


class ChosenSection(ReportSection):
    """For `--show`. `latest` stands in for questions that a sum of windows refuses."""

    def __init__(self, name: str, whole: Summary, latest: Summary, asked: Sequence[str]) -> None:
        super().__init__(name, whole)
        self._summed, self._followed = _answers(whole, name, asked), {}
        for question in asked:
            found = self._summed.get(question) or _estimates(latest, name, question)
            self._followed[question] = sorted(found, key=lambda label: -abs(found[label].value))

    def description(self) -> str:
        return f"The answers to {', '.join(self._followed)}."

    def drift(self) -> dict[str, str]:
        return {}

    def measures(self) -> list[Measure]:
        return [
            Measure(label, partial(answer_to, question, label), slow=True)
            for question, labels in self._followed.items()
            for label in labels[:_FOLLOWED]
        ]

    def figures(self, busiest: Summary) -> Iterator[Element]:
        for question, answers in self._summed.items():
            if rows := [(label, answers[label]) for label in self._followed[question][:_LISTED]]:
                yield self.bars(question, "answer", rows)


def _answers(summary: Summary, sketch: str, questions: Sequence[str]) -> Answered:
    answered = {}
    for question in questions:
        with suppress(QueryError):  # it may not add across windows
            answered[question] = _estimates(summary, sketch, question)
    return answered


def _estimates(summary: Summary, sketch: str, question: str) -> dict[str, Estimate]:
    answers = summary[sketch].ask(question)
    return {each.label: each.result for each in answers if isinstance(each.result, Estimate)}
