"""Turns the records that a test gives into what a source would deliver."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from hushsketch.config.input import InputConfig
from hushsketch.config.job import Job
from hushsketch.ingest.batch import Records
from hushsketch.ingest.files import check_file, read_chunks
from hushsketch.support.errors import InputError, JobError
from hushsketch.support.instants import to_millis

_FORMS = "a list of mappings or of encoded values, a DataFrame, an Arrow table or a file's path"


def batches_of(
    job: Job, records: Any, timestamps: Sequence[datetime] | None
) -> tuple[Job, list[Records | bytes]]:
    """With the job that reads them: rows that are already decoded need no schema or framing."""
    if isinstance(records, str | os.PathLike):
        check_file(Path(records), job)
        return job, list(read_chunks(Path(records), job))
    rows = _rows(records)
    if job.time and not job.time.field and timestamps is None:
        raise JobError("time.field: the job has none, so pass each record's time as `timestamps`")
    if timestamps is not None and len(timestamps) != len(rows):
        raise InputError(f"give one of `timestamps` for each of the {len(rows):,} records")
    given = job.input
    is_encoded = given.format not in (None, "json") or given.is_framed or given.key_and_headers
    if is_encoded and all(isinstance(row, Mapping) for row in rows):
        plain = InputConfig(
            **given.model_dump(include={"each", "max_items", "operations"}, exclude_unset=True)
        )
        job = job.model_copy(update={"input": plain})
    moments = () if timestamps is None else timestamps
    millis = [to_millis(each if each.tzinfo else each.replace(tzinfo=UTC)) for each in moments]
    return job, [Records.of([*map(_value, rows)], millis)]


def _rows(records: Any) -> list[Any]:
    if hasattr(records, "to_pylist"):  # Arrow
        return records.to_pylist()
    if hasattr(records, "to_dicts"):  # Polars
        return records.to_dicts()
    if hasattr(records, "notna"):  # pandas
        return records.astype(object).where(records.notna(), None).to_dict("records")
    if isinstance(records, Mapping | bytes) or not isinstance(records, Iterable):
        raise InputError(f"records: give {_FORMS}, not a {type(records).__name__}")
    return list(records)


def _value(row: Any) -> bytes:
    if isinstance(row, str | bytes):
        return row.encode() if isinstance(row, str) else row
    if not isinstance(row, Mapping):
        raise InputError(f"records: one is a {type(row).__name__}; give {_FORMS}")
    try:
        return orjson.dumps(dict(row), default=_plain)
    except TypeError as error:
        raise InputError(
            f"records: {error}; use text, numbers, times, lists and mappings"
        ) from None


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError
