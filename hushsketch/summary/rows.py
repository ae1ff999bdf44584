"""Answers as flat rows, for tables, JSON lines and DataFrames."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from hushsketch.core.bounding_loss import shortfall
from hushsketch.core.estimate import check_confidence
from hushsketch.core.reader import Reader
from hushsketch.core.summary import Summary, blaming_format
from hushsketch.support.errors import QueryError
from hushsketch.support.instants import iso

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")  # how a spreadsheet's formulas can start
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


class Row(NamedTuple):
    start: datetime | None
    end: datetime | None
    sketch: str
    question: str
    value: float | str  # a class, from `classify`, has no interval
    low: float | None
    high: float | None
    kept: float | None = None  # the share of events that a `limit` kept
    shortfall: str | None = None  # a warning, if that is low
    cell: tuple[tuple[str, ...], str] | None = None  # in a table: its row's key, and its column

    def fields(self) -> dict[str, Any]:
        """What is written out. A sketch without a limit has no `kept`."""
        return dict(zip(COLUMNS, self, strict=False)) | (
            {} if self.kept is None else {"kept": self.kept}
        )


COLUMNS = Row._fields[:7]


def answer_rows(
    summary: Summary,
    sketch: str,
    questions: Sequence[str],
    confidence: float,
    against: Reader | None = None,
) -> list[Row]:
    """Without questions, the sketch's usual ones are asked. With `against`, they compare."""
    ask = summary[sketch].ask if against is None else partial(summary[sketch].compare, against)
    rows, kept = [], summary[sketch].kept()
    share, warning = (kept.value, shortfall(kept)) if kept else (None, None)
    for question in questions or usual_questions(summary, sketch):
        if not isinstance(question, str):
            raise QueryError(f'give each question as text, such as "l2"; got {question!r}')
        with blaming_format(sketch):
            answers = ask(question, check_confidence(confidence))
        for answer in answers:
            asked, result = (summary.start, summary.end, sketch, answer.label), answer.result
            if isinstance(result, str):
                rows.append(Row(*asked, result, None, None, share, warning))
            else:
                value, low, high = map(float, (result.value, result.low, result.high))
                rows.append(Row(*asked, value, low, high, result.kept, warning, answer.cell))
    return rows


def usual_questions(summary: Summary, sketch: str) -> list[str]:
    with blaming_format(sketch):
        return summary[sketch].usual_questions()


def spreadsheet_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a key as a formula."""
    if isinstance(value, datetime):
        return iso(value)
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA)
    return f"'{value}" if is_formula and not _NUMBER.fullmatch(str(value)) else value
