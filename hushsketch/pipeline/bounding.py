"""The stage that bounds units, on Flink, in the local engine, a Summarizer and `evaluate`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hushsketch.config.spec import Spec
from hushsketch.ingest.batch import Parsed
from hushsketch.pipeline.backlog import Backlog, shards_of
from hushsketch.pipeline.partials import Partial, Partials
from hushsketch.pipeline.stored_caps import take_caps
from hushsketch.privacy.bounding.contributions import CAPPED, Contributions
from hushsketch.privacy.bounding.limiter import Cell, Limiter
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import Route, WindowState
from hushsketch.support.grouping import groups
from hushsketch.support.instants import BEGINNING
from hushsketch.support.store import Store

# Each names a shard's keys in the store, so saved state depends on them.
ONE_SHARD = ("limit",)
LOCAL_SHARDS = tuple(f"limit-{number}" for number in range(16))


class BoundingStage:
    """Divides units among limiters, so that no step needs room for all of them at once."""

    def __init__(
        self,
        design: Design[Spec],
        store: Store,
        counts: Counter[str],
        shards: Sequence[str] = ONE_SHARD,
    ) -> None:
        self._design, self._counts = design, counts
        bounders = design.bounders() if shards else {}
        self._limiters = [
            Limiter(design.schedule, bounders, store, name, design.change_shares) for name in shards
        ]
        self._backlog = Backlog(len(shards))
        if caps := take_caps(store, design.job):
            horizon, admitted = caps
            for period, units, taken in admitted:
                for shard, rows in groups(shards_of(units, len(shards))):
                    self._limiters[shard].charge(period, units[rows], taken[rows])
            for limiter in self._limiters:
                limiter.start_at(horizon)
            self.save()
        self._summed_before = max(
            (each.summed_before for each in self._limiters), default=BEGINNING
        )

    @property
    def limiters(self) -> list[Limiter]:
        """By shard, with all that has been added."""
        self.flush()
        return self._limiters

    def add(self, parsed: Parsed) -> None:
        """It may go on referring to the batch until `flush`."""
        self._deal(self._backlog.add(parsed))

    def flush(self) -> None:
        self._deal(self._backlog.drain())

    def close(self, sealed: int) -> Iterator[Partial]:
        """What units add to each span that the seal closes."""
        partials = Partials(self._design, room=2)
        yield from self.close_into(partials, sealed)
        yield from partials.drain()

    def close_into(self, partials: Partials, sealed: int) -> Iterator[Partial]:
        """Adds that to `partials`, which stages may share, and yields what has to make room."""
        if self._summed_before > BEGINNING:
            yield 0, WindowState(self._design, route=Route(summed_before=self._summed_before))
            self._summed_before = BEGINNING  # the releaser keeps it
        for cell, contributions in self.contributions(sealed):
            state = partials.of(cell.window, None if cell.part == CAPPED else cell.tier)
            state.add(cell.sketch, cell.part, contributions)
            yield from partials.overflow()

    def contributions(self, sealed: int) -> Iterator[tuple[Cell, Contributions]]:
        """Counts as "capped" the most events that `max_events` left out of any one sketch."""
        due = [limiter.due(sealed) for limiter in self.limiters]
        for span in sorted(set().union(*due)):
            for limiter in (
                each for each, own in zip(self._limiters, due, strict=True) if span in own
            ):
                lost = Counter[str]()
                for cell, contributions in limiter.close(*span):
                    if cell.part == CAPPED:
                        lost[cell.sketch] += int(contributions.kept_and_lost[1])
                    yield cell, contributions
                self._counts["capped"] += max(lost.values(), default=0)
        for limiter in self._limiters:
            limiter.forget_closed()

    def save(self) -> None:
        for limiter in self.limiters:
            limiter.save()

    def _deal(self, pieces: Iterable[tuple[int, Parsed]]) -> None:
        for shard, rows in pieces:
            self._limiters[shard].add(rows)
