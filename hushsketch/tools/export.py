"""Asks each summary the questions that a destination doesn't yet hold the answers to."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from hushsketch.core.summary import Summary
from hushsketch.reading.sinks import opened_or_skipped
from hushsketch.summary.answer_table import AnswerRow, answer_table, storable
from hushsketch.summary.rows import usual_questions
from hushsketch.summary.stored import Stored
from hushsketch.support.errors import QueryError
from hushsketch.transport.export.destination import Destination
from hushsketch.transport.export.written import (
    Asking,
    is_written,
    written_by,
)

_BATCH_ROWS = 20_000
_BATCH_SUMMARIES = 500  # so that little work is lost to a kill

Asked = tuple[str, str]  # a sketch and a question
_USUAL = "usual questions"  # in place of a question, when even these are refused


class Exporter:
    def __init__(
        self,
        destination: Destination,
        sketch: str | None,
        questions: Sequence[str],
        confidence: float,
    ) -> None:
        """Without a sketch, every one is asked. Without questions, its usual ones."""
        self.rows_written = 0
        self.unchecked: set[Asking] = set()  # passed over, for rows that have no `summary_id`
        self._destination, self._confidence = destination, confidence
        self._sketch, self._questions = sketch, list(dict.fromkeys(questions))
        self._written = dict(destination.written())
        self._answered = {(each.sketch, each.asked) for each in self._written}
        self._refusals: dict[Asked, QueryError] = {}
        self._reported: set[Asked] = set()
        self._plans: dict[tuple[int, float], list[Asked]] = {}

    def export(
        self, summaries: Iterable[Stored], advance: Callable[[float], None] = lambda _: None
    ) -> None:
        """Some summaries may refuse a question, as of a rare key. If all have, that is an error."""
        batch: list[AnswerRow] = []
        for count, stored in enumerate(summaries, 1):
            batch += self._new_rows(stored)
            advance(1)
            if len(batch) >= _BATCH_ROWS or count % _BATCH_SUMMARIES == 0:
                self._write(batch)
        self._write(batch)
        self._report_refusals()

    def _write(self, batch: list[AnswerRow]) -> None:
        if batch:
            self.rows_written += self._destination.append(batch)
            self._written.update(written_by(batch))
            batch.clear()

    def _new_rows(self, stored: Stored) -> Iterator[AnswerRow]:
        # Summaries with the same noise have the same sketches, so a resumed export opens few.
        kind = stored.heading.tier, stored.heading.variance
        if kind in self._plans and not self._missing(stored, self._plans[kind]):
            return
        if (summary := opened_or_skipped(stored)) is None:
            return
        if plan := self._plan(summary):
            self._plans[kind] = plan
        for sketch, question in self._missing(stored, plan):
            try:
                rows = answer_table(summary, stored.id, sketch, question, self._confidence)
            except QueryError as refusal:
                self._refusals.setdefault((sketch, question), refusal)
            else:
                self._answered.add((storable(sketch), storable(question)))
                yield from rows

    def _plan(self, summary: Summary) -> list[Asked]:
        plan = []
        for sketch in summary if self._sketch is None else [self._sketch]:
            try:
                questions = self._questions or dict.fromkeys(usual_questions(summary, sketch))
                plan += [(sketch, question) for question in questions]
                self._answered.add((storable(sketch), _USUAL))
            except QueryError as refusal:
                self._refusals.setdefault((sketch, _USUAL), refusal)
        return plan

    def _missing(self, stored: Stored, plan: list[Asked]) -> list[Asked]:
        heading = stored.heading
        span = storable(heading.job), heading.start, heading.end, heading.tier
        missing = []
        for sketch, question in plan:
            asking = Asking(*span, storable(sketch), storable(question))
            if not is_written(asking, stored.id, self._written):
                missing.append((sketch, question))
            elif self._written[asking] is None:
                self.unchecked.add(asking)
        return missing

    def _report_refusals(self) -> None:
        for (sketch, question), refusal in self._refusals.items():
            if (storable(sketch), storable(question)) not in self._answered:
                raise refusal
            if (sketch, question) not in self._reported:
                self._reported.add((sketch, question))
                logging.getLogger("hushsketch").warning(f"some summaries give no rows: {refusal}")
