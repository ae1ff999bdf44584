"""Parses a batch, and keeps the records whose own time puts them in an open window."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hushsketch.ingest.batch import Parsed, Records
from hushsketch.ingest.parser import SKIP_REASONS, Parser
from hushsketch.pipeline.watch import Watch
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import BEGINNING, FOREVER, now_millis

COUNTS = (
    "read",
    "filtered",
    *(f"skipped.{r}" for r in SKIP_REASONS),
    "outside",
    "before_start",  # some of those outside
    "late",
    "ahead",
    "capped",
)


def with_horizon(records: Records, horizon: int) -> Records:
    """The latest time that they may bear follows the last value, as in RecordBatch.java."""
    trailer = np.array([horizon], "<i8").view(np.uint8)
    return replace(records, data=np.concatenate([records.data, trailer]))


class Intake:
    def __init__(
        self, design: Design, counts: Counter[str], live: bool = False, watch: Watch | None = None
    ) -> None:
        self._watch = watch
        self._parser = Parser(design.job)
        self._schedule = design.schedule
        self._lifetimes = design.lifetimes()
        self._counts = counts
        time = design.job.time
        self._max_ahead = time.max_ahead.millis if live and time else None

    def admit(self, batch: Records | bytes, sealed: int = BEGINNING) -> Parsed:
        """Takes Kafka records that arrived after the seal `sealed`, or a chunk of a file."""
        # A batch that comes with no horizon arrives now, before any time is spent on it.
        horizon = FOREVER if self._max_ahead is None else now_millis() + self._max_ahead
        if isinstance(batch, Records):
            size = int(batch.lengths.sum(dtype=np.int64))
            if len(batch.data) > size:
                horizon = int.from_bytes(batch.data[size:].tobytes(), "little", signed=True)
                batch = replace(batch, data=batch.data[:size])
            parsed, counts = self._parser.parse_records(batch)
        else:
            parsed, counts = self._parser.parse_chunk(batch)
        times, schedule = parsed.times, self._schedule
        keep = np.ones(len(parsed), bool)
        counts["before_start"] += int(np.count_nonzero(times < schedule.start))
        for reason, allowed in (
            # One that is too far ahead would be left out under any end.
            ("outside", (times >= schedule.start) & ((times < schedule.end) | (times > horizon))),
            ("late", times >= schedule.open_from(sealed)),
            ("ahead", times <= horizon),
        ):
            counts[reason] += int(np.count_nonzero(keep & ~allowed))
            keep &= allowed
        self._counts.update(counts)
        admitted = parsed if keep.all() else parsed[keep]
        if self._watch and isinstance(batch, Records):
            self._watch.see(batch, counts, admitted)
        return self._in_force(admitted) if self._lifetimes else admitted

    def _in_force(self, parsed: Parsed) -> Parsed:
        usable = {
            name: parsed.usable[name] & (parsed.times >= start) & (parsed.times < end)
            for name, (start, end) in self._lifetimes.items()
        }
        return replace(parsed, usable=usable)
