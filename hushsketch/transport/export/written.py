"""Which answers a destination already holds."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from hushsketch.core.summary import span_text
from hushsketch.summary.answer_table import AnswerRow
from hushsketch.support.errors import JobError


class Asking(NamedTuple):
    """One question of one summary. Its rows are written together, so one stands for all."""

    job: str
    start: datetime | None
    end: datetime | None
    tier: int
    sketch: str
    asked: str


# The summary that each asking was answered from. Rows that have no `summary_id` give None.
Written = Mapping[Asking, str | None]

FIRST_COLUMNS = AnswerRow._fields[:-1]  # of version 1, which had no `summary_id`


def asking_of(row: AnswerRow) -> Asking:
    return Asking(row.job, row.start, row.end, row.tier, row.sketch, row.asked)


def unwritten(rows: Iterable[AnswerRow], written: Written) -> list[AnswerRow]:
    return [row for row in rows if not is_written(asking_of(row), row.summary_id, written)]


def is_written(asking: Asking, summary_id: str, written: Written) -> bool:
    """Refuses an answer from another summary: side by side, the two would be counted twice."""
    if written.get(asking) not in (None, summary_id):
        raise JobError(
            f"--to: it already holds answers for {span_text(asking.start, asking.end)} from "
            f"another sink whose job is also named {asking.job!r}; export this sink to a file, "
            "table or topic of its own"
        )
    return asking in written


def written_by(rows: Iterable[AnswerRow]) -> Written:
    return {asking_of(row): row.summary_id for row in rows}
