"""The rows of an export, which have the same columns everywhere."""

import json
import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from hushsketch.core.summary import Summary, span_text
from hushsketch.summary.rows import Row
from hushsketch.support.errors import JobError


class Asking(NamedTuple):
    """One question of one summary. Its rows are written together, so one stands for all."""

    job: str
    start: datetime | None
    end: datetime | None
    tier: int
    sketch: str
    asked: str


class ExportRow(NamedTuple):
    job: str
    start: datetime | None
    end: datetime | None
    tier: int
    sketch: str
    asked: str  # such as top-keys:10
    question: str  # the row's own label, such as one of those keys
    key: str | None  # in a table
    measure: str | None
    predicted: str | None  # the class, from `classify`
    value: float | None
    low: float | None
    high: float | None
    confidence: float
    kept: float | None
    summary_id: str  # tells apart the summaries of sinks whose jobs have one name

    @property
    def asking(self) -> Asking:
        return Asking(self.job, self.start, self.end, self.tier, self.sketch, self.asked)


# The summary that each asking was answered from. Rows that have no `summary_id` give None.
Written = Mapping[Asking, str | None]

FIRST_COLUMNS = ExportRow._fields[:-1]  # of version 1, which had no `summary_id`
COLUMN_TYPES: dict[str, type] = (
    dict.fromkeys(ExportRow._fields, str)
    | {"start": datetime, "end": datetime, "tier": int}
    | dict.fromkeys(("value", "low", "high", "confidence", "kept"), float)
)


def export_row(
    summary: Summary, summary_id: str, asked: str, row: Row, confidence: float
) -> ExportRow:
    fields, measure = row.cell or ((), None)
    key = json.dumps(fields, ensure_ascii=False) if len(fields) > 1 else next(iter(fields), None)
    predicted = row.value if isinstance(row.value, str) else None
    return ExportRow(
        job=storable(summary.job),
        start=summary.start,
        end=summary.end,
        tier=summary.tier,
        sketch=storable(row.sketch),
        asked=storable(asked),
        question=storable(row.question),
        key=key and storable(key),
        measure=measure and storable(measure),
        predicted=predicted and storable(predicted),
        value=_finite(row.value),
        low=_finite(row.low),
        high=_finite(row.high),
        confidence=confidence,
        kept=_finite(row.kept),
        summary_id=summary_id,
    )


def unwritten(rows: Iterable[ExportRow], written: Written) -> list[ExportRow]:
    return [row for row in rows if not is_written(row.asking, row.summary_id, written)]


def is_written(asking: Asking, summary_id: str, written: Written) -> bool:
    """Refuses an answer from another summary: side by side, the two would be counted twice."""
    if written.get(asking) not in (None, summary_id):
        raise JobError(
            f"--to: it already holds answers for {span_text(asking.start, asking.end)} from "
            f"another sink whose job is also named {asking.job!r}; export this sink to a file, "
            "table or topic of its own"
        )
    return asking in written


def written_by(rows: Iterable[ExportRow]) -> Written:
    return {row.asking: row.summary_id for row in rows}


def storable(text: str) -> str:
    """Spells out NUL, which PostgreSQL can't hold, and what UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def _finite(value: float | str | None) -> float | None:
    return (
        None
        if value is None or isinstance(value, str) or not math.isfinite(value)
        else float(value)
    )
