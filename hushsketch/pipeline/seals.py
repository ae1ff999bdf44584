"""Which seal and which horizon each record of a topic is judged by.

A *probe* asks the brokers for the end offsets, at times that the clock alone sets. A record waits
until a probe covers it. It is then judged by the seal of the last probe that it came after, and by
the horizon of the first that saw it. So its fate depends on its offset and on the probes, and not
on how far behind the reader is.

TopicSeals.java and PartitionSeals.java are the twins of these classes, and one table tests both.
"""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from hushsketch.pipeline.clock import Clock
from hushsketch.support.errors import JobError
from hushsketch.support.instants import BEGINNING, FOREVER

_PATIENCE_MILLIS = 5000  # before an open transaction is reported


class Start(NamedTuple):
    """Where a fresh run begins in a partition.

    Before `history_end`, no record with a Kafka timestamp before `oldest` counts. `offset` is the
    first that could, so seeking to it lets no record's timestamp decide another's fate.
    """

    offset: int
    history_end: int = 0
    oldest: int = BEGINNING


class Probe(NamedTuple):
    topic: str
    id: str  # differs once the topic has been deleted and made again
    asked: int  # the wall clock, before and after `ends` were fetched
    answered: int
    ends: Mapping[int, int]  # by partition
    stable: Mapping[int, int]  # where the first open transaction begins, or else the end


class Bound(NamedTuple):
    """What one probe found in one partition."""

    end: int
    sealed: int  # for the records from `end` on
    horizon: int  # for those before it


class PartitionSeals:
    """A reader's place in one partition, and the probes that it has yet to reach."""

    def __init__(self, start: Start, sealed: int) -> None:
        self.offset = start.offset  # the next to read
        self.sealed = sealed
        self.pending: deque[Bound] = deque()
        self.start = start

    @property
    def horizon(self) -> int:
        """Of the record just taken."""
        return self.pending[0].horizon

    def covers(self, at: int) -> bool:
        return at < self.offset or (bool(self.pending) and at < self.pending[-1].end)

    def take(self, at: int, timestamp: int) -> bool:
        """Moves past a covered record, and says whether to pass it on."""
        if at < self.offset:
            return False  # the log was cut short and is being reread: nothing may count twice
        self.advance(at)
        self.offset = at + 1
        return at >= self.start.history_end or timestamp >= self.start.oldest

    def advance(self, to: int) -> None:
        self.offset = max(self.offset, to)
        while self.pending and self.pending[0].end <= self.offset:
            self.seal(self.pending.popleft().sealed)

    def seal(self, time: int) -> None:
        self.sealed = max(self.sealed, time)

    def expect(self, bound: Bound) -> None:
        """Bounds are joined only where no record's fate changes, to keep a backlog small."""
        pending = self.pending
        while pending and pending[-1].end >= bound.end:  # idle, or cut short
            last = pending.pop()
            bound = Bound(bound.end, max(last.sealed, bound.sealed), last.horizon)
        if pending and pending[-1].horizon == bound.horizon:
            before = pending[-2].sealed if len(pending) > 1 else self.sealed
            if pending[-1].sealed <= before:
                pending.pop()
        pending.append(bound)
        self.advance(self.offset)

    def has_seal_past(self, at: int) -> bool:
        reachable = self.sealed
        for bound in self.pending:
            if bound.end > at and bound.sealed > reachable:
                return True
            reachable = max(reachable, bound.sealed)
        return False


class TopicSeals:
    def __init__(self, clock: Clock, starts: Mapping[int, Start]) -> None:
        self.partitions: dict[int, PartitionSeals] = {}
        self._clock = clock
        self._starts = starts
        self.topic_id: str | None = None
        self._probed = clock.first  # the seal at which a partition that the next probe finds begins
        self._ceiling = BEGINNING
        self._blockages: dict[int, tuple[int, int]] = {}  # the offset, and when to report it

    @property
    def sealed(self) -> int:
        """Everything that counts in windows ending by this time has been taken."""
        return min([self._ceiling, *(partition.sealed for partition in self.partitions.values())])

    def follow(self, probe: Probe) -> list[str]:
        """Returns what the operator should be told."""
        if self.topic_id not in (None, probe.id):
            raise JobError(
                f"topic {probe.topic} was deleted and made again, so the job's offsets are those "
                "of another topic; run the job again with --fresh, and the ledger will withhold "
                "what is already published"
            )
        self.topic_id, clock, warnings = probe.id, self._clock, []
        sealed, horizon = clock.seal_at(probe.asked), clock.horizon_at(probe.answered)
        for number, end in probe.ends.items():
            if number not in self.partitions:
                start = self._starts.get(number, Start(0))
                self.partitions[number] = PartitionSeals(start, self._probed)
            self.partitions[number].expect(Bound(end, sealed, horizon))
            if self._is_newly_blocked(number, probe):
                warnings.append(_blocked(probe.topic, number, probe.stable[number]))
        self._probed = max(self._probed, sealed)
        self._ceiling = max(self._ceiling, sealed) if clock.live else FOREVER
        return warnings

    def _is_newly_blocked(self, number: int, probe: Probe) -> bool:
        stable = probe.stable[number]
        holds_window = not self._clock.live or self.partitions[number].has_seal_past(stable)
        if stable >= probe.ends[number] or not holds_window:
            return False
        offset, due = self._blockages.get(number, (None, FOREVER))
        if offset != stable:
            self._blockages[number] = stable, probe.answered + _PATIENCE_MILLIS
        elif probe.answered >= due:
            self._blockages[number] = stable, FOREVER
            return True
        return False


def _blocked(topic: str, partition: int, offset: int) -> str:
    return (
        f"no window can close: a transaction is open at offset {offset} of partition {partition} "
        f"of topic {topic}; have its producer commit or abort, or wait for its "
        "transaction.timeout.ms (`kafka-transactions.sh describe-producers` finds the producer)"
    )
