"""All the stages in one process, with no Flink and no sink."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hushsketch.ingest.batch import Parsed, Records
from hushsketch.pipeline.bounding import ONE_SHARD, BoundingStage
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.intake import Intake
from hushsketch.pipeline.rehearsal import rehearse
from hushsketch.pipeline.sketcher import Sketcher
from hushsketch.pipeline.watch import Watch
from hushsketch.privacy.publication.claims import Release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.releaser import Releaser
from hushsketch.support.instants import BEGINNING, FOREVER
from hushsketch.support.store import MemoryStore, Store


class InlinePipeline:
    def __init__(
        self,
        design: Design,
        clock: Clock | None = None,
        store: Store | None = None,
        shards: Sequence[str] = ONE_SHARD,
    ) -> None:
        """Saved state depends on `shards`, into which units are divided."""
        clock, store = clock or Clock.recorded(design), store or MemoryStore()
        if clock.live:
            rehearse(design)
        self.counts: Counter[str] = Counter()
        self._intake = Intake(design, self.counts, clock.live, Watch.of(design, clock))
        unit = design.job.privacy.unit
        self._bounding = BoundingStage(design, store, self.counts, shards) if unit else None
        self._sketcher = Sketcher(design)
        self._releaser = Releaser(design, store, clock.first)

    def add(self, batch: Records | bytes, sealed: int = BEGINNING) -> Parsed:
        """Sketches Kafka records or a chunk of a file, and returns what any sketch may use."""
        timely = self._intake.admit(batch, sealed)
        if self._bounding:
            self._bounding.add(timely)
        else:
            for window, partial in self._sketcher.add(timely):
                self._releaser.absorb(window, partial)
        return timely

    def seal(self, sealed: int = FOREVER, most_windows: int = FOREVER) -> Iterator[Release]:
        self._gather(sealed)
        yield from self._releaser.release_until(sealed, most_windows)

    def save(self) -> None:
        """Leaves all state in the store, as a checkpoint on Flink does."""
        self._gather(BEGINNING)
        if self._bounding:
            self._bounding.save()
        self._releaser.save()

    def _gather(self, sealed: int) -> None:
        partials = self._bounding.close(sealed) if self._bounding else self._sketcher.drain()
        for window, partial in partials:
            self._releaser.absorb(window, partial)
