"""Test data, read as a job would read it and held in memory by window."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.job import Job
from hushsketch.core.events import Events
from hushsketch.ingest.batch import Parsed, Records
from hushsketch.ingest.cells import KEPT_BYTES
from hushsketch.ingest.column_review import objections
from hushsketch.ingest.files import check_file, read_chunks
from hushsketch.ingest.key_and_headers import records_of
from hushsketch.ingest.text import Progress
from hushsketch.ingest.topic_review import review_topic
from hushsketch.pipeline.intake import Intake
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import InputError
from hushsketch.support.instants import from_millis, to_millis
from hushsketch.transport.address import KafkaAddress, Location, parse_address
from hushsketch.transport.sampling import Trim, sample_topic

_log = logging.getLogger(__name__)

_MOST_RECORDS, _MOST_BYTES, _MOST_SECONDS = 1_000_000, 512 << 20, 60
_RECORDS_CHECKED = 2000


class Window(NamedTuple):
    """Equal to the tuple (start, end, tier) of the summary that covers it."""

    start: datetime | None
    end: datetime | None
    tier: int


@dataclass(frozen=True)
class RecordsByTime:
    """Records in order of time."""

    parsed: Parsed
    order: NDArray[np.intp]
    times: NDArray[np.int64]

    @classmethod
    def of(cls, batches: Sequence[Parsed]) -> "RecordsByTime":
        parsed = Parsed.concatenate(batches)
        order = np.argsort(parsed.times, kind="stable")
        return cls(parsed, order, parsed.times[order])

    def within(self, window: Window) -> Parsed:
        if window.start is None or window.end is None:
            return self.parsed
        first, last = np.searchsorted(self.times, [to_millis(window.start), to_millis(window.end)])
        return self.parsed[self.order[first:last]]


@dataclass(frozen=True)
class Sample:
    design: Design
    offered: RecordsByTime  # before units are bounded
    counts: Counter[str]

    @classmethod
    def read(cls, design: Design, source: Location, progress: Progress | None = None) -> "Sample":
        """All of a file, or the newest records of a topic."""
        job, address, counts = design.job, parse_address(source), Counter[str]()
        batches: Iterable[Records | bytes]
        if isinstance(address, KafkaAddress):
            batches = _topic_batches(address, job)
        else:
            check_file(address, job)
            batches = read_chunks(address, job, progress)
        offered = list(map(Intake(design, counts).admit, batches))
        if not offered:
            raise InputError(f"{address} holds no records; give a file of test data")
        return cls(design, RecordsByTime.of(offered), counts)

    def numbers(self, tier: int) -> range:
        """Of the schedule's windows. Where a live job leaves an end open, the data stands in."""
        schedule, time, times = self.design.schedule, self.design.job.time, self.offered.times
        if time is None:
            return range(1)
        if not len(times) and not (time.start and time.end):
            return range(0)
        first = schedule.start if time.start else int(times[0])
        last = schedule.end - 1 if time.end else int(times[-1])
        return schedule.numbers(first, last, tier)

    def window(self, number: int, tier: int) -> Window:
        if not self.design.schedule.dated:
            return Window(None, None, 0)
        start, end = self.design.schedule.span(number, tier)
        return Window(from_millis(start), from_millis(end), tier)


def _topic_batches(address: KafkaAddress, job: Job) -> list[Records]:
    trim = Trim(KEPT_BYTES, job.input.headers)
    sample = sample_topic(
        address, _MOST_RECORDS, trim, most_bytes=_MOST_BYTES, seconds=_MOST_SECONDS
    )
    with objections(refuse=job.input.check == "refuse"):
        review_topic(f"topic {address.topic}", job, sample[-_RECORDS_CHECKED:])
    sample = [record for record in sample if record.value is not None]  # seals among them
    _log.warning("a sample is the topic's newest records, so it may hold only a part of a window")
    return [records_of(job.input, sample)] if sample else []


def usable_events(parsed: Parsed, sketch: str) -> Events:
    return replace(parsed.events[sketch], units=parsed.units)[parsed.usable[sketch]]
