"""Adds one hostile record to a live topic's log, and sees whether the same others are counted.

The log and the brokers' answers are made up. From there on, the code is the local engine's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import orjson

from hushsketch.config.schedule import Schedule
from hushsketch.jobs.topic_feed import PartitionReader
from hushsketch.pipeline.clock import SEAL_HEADER, Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.pipeline.seals import Probe, TopicSeals
from hushsketch.privacy.publication.design import Design
from hushsketch.tools.audit.isolation import HOUR, START, Event, events_of, hourly, leaves_alone
from hushsketch.tools.audit.records import RecordMaker

# In hours: when each probe is made, and the timestamps of the records that arrived before it.
# Among them are records that are late, and one that is too far ahead.
_TIMELINE = {0.5: (0.1, 0.4, 2.5), 0.9: (0.2, 0.8, 1.2), 1.5: (0.9, 1.1), 1.9: (0.3, 0.7, 1.8)}
_ODD_TIMES = (-1, 0, START + HOUR, START + 2 * HOUR, START + 3 * HOUR, 2**63 - 1, -(2**63))


class _Logged(NamedTuple):
    """The part of a Kafka record that a reader uses."""

    value: bytes | None
    timestamp: int
    headers: Sequence[tuple[str, bytes]] = ()
    offset: int = 0
    key: bytes | None = None


Arrivals = dict[int, list[_Logged]]  # by the time of the probe that first sees them


def seal_interference(design: Design) -> list[str]:
    """Each way in which one record changed which of the others were counted."""
    design, maker = _with_windows(design), RecordMaker(design.job)
    log = {
        _millis(probe): [_Logged(orjson.dumps(maker.ordinary()), _millis(t)) for t in times]
        for probe, times in _TIMELINE.items()
    }
    before, found = _counted(design, log), []
    for deed, record, stalls in _attacks(orjson.dumps(maker.ordinary())):
        for probe in (min(log), max(log)):
            after = _counted(design, log | {probe: [record, *log[probe]]}, stalls)
            if not leaves_alone(before, after):
                found.append(f"seals: a record that {deed}")
    return list(dict.fromkeys(found))


def _attacks(value: bytes) -> Iterator[tuple[str, _Logged, bool]]:
    for time in _ODD_TIMES:
        yield "has an odd timestamp", _Logged(value, time), False
    seal = [(SEAL_HEADER, (START + 2 * HOUR).to_bytes(8, signed=True))]
    for content in (None, value):
        yield "poses as a seal", _Logged(content, START, seal), False
    yield "holds the reader up", _Logged(value, START), True


def _counted(design: Design, log: Arrivals, stalls: bool = False) -> list[Event]:
    """A reader that `stalls` reads nothing until the last probe has been made."""
    clock = Clock.for_stream(design, backfill=True)
    pipeline, seals = InlinePipeline(design, clock), TopicSeals(clock, {})
    reader, end, events = None, 0, []
    for time, records in log.items():
        arrived = [record._replace(offset=end + n) for n, record in enumerate(records)]
        end += len(arrived)
        seals.follow(Probe("audit", "audit", time, time, {0: end}, {0: end}))
        reader = reader or PartitionReader(seals.partitions[0], not clock.live)
        reader.hold(arrived)
        if not stalls or time == max(log):
            for batch, sealed in reader.batches():
                events += events_of(pipeline.add(batch, sealed))
            reader.advance(end)
    return events


def _with_windows(design: Design) -> Design:
    job = hourly(design.job, None)
    return replace(design, job=job, schedule=Schedule.of(job))


def _millis(hours: float) -> int:
    return START + round(hours * HOUR)
