"""The pipeline's stages as Flink functions. Each call handles a batch or a mark, never a record.

Between marks they work in memory. A mark precedes every checkpoint barrier, and by the end of it
all that they hold is in keyed state or on its way there. They set no timers, since PyFlink can
lose those on recovery.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pyflink.datastream import KeyedProcessFunction, ProcessFunction, RuntimeContext

from hushsketch.config.job import WINDOWS_PER_CHECKPOINT
from hushsketch.ingest.batch import Parsed
from hushsketch.operators import messages
from hushsketch.operators.journal import Journal
from hushsketch.operators.messages import END_OF_INPUT, Alignment, Kind, Mark
from hushsketch.operators.public_files import receive_tables
from hushsketch.operators.worker import RecordCounts, keyed_store, label_warnings
from hushsketch.pipeline.backlog import Backlog
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.intake import COUNTS, Intake
from hushsketch.pipeline.partials import Partial, Partials
from hushsketch.pipeline.resuming import take_over
from hushsketch.pipeline.sketcher import Sketcher
from hushsketch.pipeline.watch import Watch
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.releaser import Releaser
from hushsketch.support.instants import BEGINNING, FOREVER

# Units are spread over this many keys. Savepoints depend on it.
CAP_SHARDS = 32
_MET_END = "met_end"  # it travels with the counts, since a mark keeps only the earliest seal


class IngestFunction(ProcessFunction):
    """Parses batches. It sketches them too, unless they must first be routed by unit."""

    def __init__(self, design: Design, clock: Clock) -> None:
        self._design = design
        self._clock = clock

    def open(self, runtime_context: RuntimeContext) -> None:
        self._tally = RecordCounts(runtime_context, [name for name in COUNTS if name != "capped"])
        label_warnings()
        receive_tables(self._design.job)
        watch = Watch.of(self._design, self._clock)
        self._intake = Intake(self._design, self._tally.counts, self._clock.live, watch)
        self._sketcher = None if self._design.job.privacy.unit else Sketcher(self._design)
        self._backlog = Backlog(CAP_SHARDS)
        self._sender = runtime_context.get_index_of_this_subtask()
        self._senders = runtime_context.get_number_of_parallel_subtasks()

    def process_element(self, value: bytes, ctx: Any) -> Iterator[bytes]:
        kind, sealed, body = messages.unpack(value)
        if kind is Kind.MARK:
            yield from self._mark(messages.integer_of(body), sealed)
            return
        batch = messages.records_of(body) if kind is Kind.RECORDS else bytes(body)
        parsed = self._intake.admit(batch, sealed)
        if self._sketcher:
            yield from _packed(self._sketcher.add(parsed))
        else:
            yield from _routed(self._backlog.add(parsed))

    def _mark(self, number: int, sealed: int) -> Iterator[bytes]:
        yield from _routed(self._backlog.drain())
        if self._sketcher:
            yield from _packed(self._sketcher.drain())
        self._tally.counts[_MET_END] = sealed >= self._clock.end
        for target in range(1 if self._sketcher else CAP_SHARDS):
            yield Mark(number, sealed, self._sender, self._senders, self._tally.take()).pack(target)


class CapFunction(KeyedProcessFunction):
    """Keyed by shard. Keeps each unit's totals in state, and sketches what its bounds leave.

    A subtask's shards fill one sketch for each span, and send it on once all have had the mark.
    """

    def __init__(self, design: Design) -> None:
        self._design = design

    def open(self, runtime_context: RuntimeContext) -> None:
        self._store = keyed_store(runtime_context)
        self._tally = RecordCounts(runtime_context, ["capped"])
        self._stages: dict[int, BoundingStage] = {}
        self._partials = Partials(self._design, room=self._design.schedule.tiers + 2)
        self._sender = runtime_context.get_index_of_this_subtask()
        self._senders = runtime_context.get_number_of_parallel_subtasks()
        # Each shard is one of Flink's key groups, and this is how Flink deals those out.
        own = (n for n in range(CAP_SHARDS) if n * self._senders // CAP_SHARDS == self._sender)
        self._alignments = {shard: Alignment() for shard in own}

    def process_element(self, value: bytes, ctx: Any) -> Iterator[bytes]:
        shard = messages.target_of(value)
        if shard not in self._stages:
            self._stages[shard] = BoundingStage(self._design, self._store, self._tally.counts)
        stage, alignment = self._stages[shard], self._alignments[shard]
        kind, sealed, body = messages.unpack(value)
        if kind is Kind.ROWS:
            stage.add(Parsed.from_bytes(body))
            stage.flush()  # a backlog for each shard would take too much memory
        elif alignment.completed_by(Mark.unpack(sealed, body)):
            yield from _packed(stage.close_into(self._partials, alignment.sealed))
            stage.save()
            if all(each.checkpoint == alignment.checkpoint for each in self._alignments.values()):
                yield from _packed(self._partials.drain())
                yield self._mark(alignment.checkpoint).pack()

    def _mark(self, checkpoint: int) -> Mark:
        counts = Counter(self._tally.take())
        for alignment in self._alignments.values():
            counts.update(alignment.counts)
            alignment.counts.clear()
        sealed = min(alignment.sealed for alignment in self._alignments.values())
        return Mark(checkpoint, sealed, self._sender, self._senders, dict(+counts))


class ReleaseFunction(KeyedProcessFunction):
    """Has one key. Keeps every open window's merged sketches in state, and emits releases."""

    def __init__(self, design: Design, clock: Clock, journal: Journal | None = None) -> None:
        self._design = design
        self._clock = clock
        self._journal = journal

    def open(self, runtime_context: RuntimeContext) -> None:
        self._store = keyed_store(runtime_context)
        self._alignment = Alignment()
        self._releaser: Releaser | None = None

    def process_element(self, value: bytes, ctx: Any) -> Iterator[bytes]:
        # State can be read only under a key, so not yet in `open`.
        if self._releaser is None:
            take_over(self._design, self._store, self._clock)
            self._releaser = Releaser(self._design, self._store, self._clock.first)
        kind, time, body = messages.unpack(value)
        if kind is Kind.PARTIAL:
            self._releaser.absorb(time, bytes(body))
        elif self._alignment.completed_by(Mark.unpack(time, body)):
            yield from self._before_checkpoint(self._releaser, self._alignment)

    def _before_checkpoint(self, releaser: Releaser, alignment: Alignment) -> Iterator[bytes]:
        most = FOREVER if alignment.checkpoint == END_OF_INPUT else WINDOWS_PER_CHECKPOINT
        oldest = self._design.schedule.open_from(alignment.sealed)
        for release in releaser.release_until(alignment.sealed, most):
            oldest = release.claim.end or oldest  # earlier, while a backlog is being released
            yield release.to_bytes()
        if alignment.sealed > BEGINNING and BEGINNING < oldest < FOREVER:
            yield oldest.to_bytes(8, signed=True)  # for OpenWindowGauge.java
        if alignment.counts.pop(_MET_END, 0):
            releaser.note_end()
        releaser.counts.update(alignment.counts + Counter(releaser.counts))
        alignment.counts.clear()
        releaser.save()
        if self._journal:
            self._journal.record_counts(releaser.counts)


def _routed(pieces: Iterable[tuple[int, Parsed]]) -> Iterator[bytes]:
    for shard, rows in pieces:
        yield messages.pack(Kind.ROWS, rows.to_bytes(), target=shard)


def _packed(partials: Iterable[Partial]) -> Iterator[bytes]:
    for window, state in partials:
        yield messages.pack(Kind.PARTIAL, state.to_bytes(), window)
