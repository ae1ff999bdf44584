"""What the attacks on readers share: a job with windows, and the events that it admitted."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from hushsketch.config.input import InputConfig
from hushsketch.config.job import Job
from hushsketch.config.time import TimeConfig
from hushsketch.ingest.batch import Parsed
from hushsketch.support.instants import from_millis, to_millis

START = to_millis(datetime(2024, 1, 1, tzinfo=UTC))
HOUR = 3_600_000
TIME_FIELD = "audit time"

Event = tuple[Any, ...]


def hourly(job: Job, time_field: str | None, **input_settings: Any) -> Job:
    """The job's sketches and unit, over three windows of an hour."""
    start, end = from_millis(START), from_millis(START + 3 * HOUR)
    time = {"field": time_field, "window": "1h", "start": start, "end": end}
    sections = {
        "time": TimeConfig.model_validate(time),
        "input": InputConfig.model_validate(input_settings),
    }
    return job.model_copy(update=sections)


def events_of(parsed: Parsed) -> list[Event]:
    columns = [parsed.times.tolist(), *([] if parsed.units is None else [parsed.units.tolist()])]
    for name, events in parsed.events.items():
        usable = parsed.usable[name].tolist()
        for column in events.columns.values():
            values = zip(column.tolist(), usable, strict=True)
            columns.append([value if is_usable else None for value, is_usable in values])
    return list(zip(*columns, strict=True))


def leaves_alone(before: list[Event], after: Iterable[Event]) -> bool:
    """Whether `after` is `before` with at most one event more."""
    after = list(after)
    return after == before or any(after[:n] + after[n + 1 :] == before for n in range(len(after)))
