"""Searches for the neighbouring streams that a job's releases tell apart most easily."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.released import Noise
from hushsketch.ingest.batch import Records
from hushsketch.support.keys import canonical_key
from hushsketch.tools.audit.accountant import Shift, share_of_budget
from hushsketch.tools.audit.bound import Floats
from hushsketch.tools.audit.declared import unit_bounds
from hushsketch.tools.audit.limit_attacks import against_limits
from hushsketch.tools.audit.records import Record, RecordMaker
from hushsketch.tools.audit.rig import Published, Rig, Statistic, TierTable

_CROWD = 1200  # enough to fill the smallest sample of keys, so that a canary pushes one out
_FLOOD = 300  # a unit sends this many times its cap
_MOST_EXTRA_EVENTS = 5000
_MOST_SUPPORTERS = 2**16
_SURELY_FOUND = 4  # times as many supporters as once got a key found


@dataclass(frozen=True)
class Move:
    """The entries of one statistic that the canary changes, and their exact values."""

    entries: NDArray[np.intp]
    absent: NDArray[np.int64]
    shift: Floats
    noise: Noise

    @property
    def size(self) -> Shift:
        return Shift(float(np.abs(self.shift).sum()), float(self.shift @ self.shift), self.noise)


Moves = Mapping[Statistic, Move]


@dataclass(frozen=True)
class Neighbours:
    """A stream of `others`, and the same stream with the `canary`: one event, or one unit's."""

    description: str
    others: Records
    canary: Records
    exact: Published  # of the others alone
    keys: frozenset[str]  # the canary's
    moves: Moves
    rows: Set[TierTable]  # where the others get one key found, whose rows are compared


class Search:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._job = rig.design.job
        self._maker = RecordMaker(self._job)
        self._crowd = [
            self._maker.ordinary() for _ in range(_CROWD if self._maker.key_fields else 10)
        ]
        self.sample = rig.publish([rig.batch(self._crowd)])
        self._noises = {key: noisy.noises[0] for key, noisy in self.sample.statistics.items()}
        self._bounds = unit_bounds(rig.design)

    def candidates(self) -> list[Neighbours]:
        """Canaries of many shapes in one crowd, the most costly first."""
        others = self._rig.batch(self._crowd)
        exact = self._rig.publish([others], noisy=False)
        description = "worst unit" if self._job.privacy.unit else "worst event"
        pairs = [self._pair(description, others, exact, events) for events in self._canaries()]
        for events, spread_from in against_limits(self._rig, self._maker):
            pairs.append(self._pair(description, others, exact, events, spread_from))
        return sorted(pairs, key=self.spent, reverse=True)

    def at_naming_threshold(self) -> Neighbours | None:
        """The canary's key has about as many other contributors as it takes to be named."""
        if not any(sketch.selects_names() for sketch in self._job.sketches.values()):
            return None
        record = self._maker.ordinary()
        supporters: list[Record] = []

        def stream(count: int) -> Records:
            while len(supporters) < count:
                supporters.append(self._maker.from_another_unit(record))
            return self._rig.batch(supporters[:count])

        def named(count: int) -> bool:
            return not self._keys([record]).isdisjoint(self._rig.publish([stream(count)]).names)

        too_few, enough = 0, 1
        while not named(enough):
            too_few, enough = enough, 2 * enough
            if enough > _MOST_SUPPORTERS:
                return None
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if named(middle) else (middle, enough)
        others = stream(too_few)
        exact = self._rig.publish([others], noisy=False)
        description = f"{'unit' if self._job.privacy.unit else 'event'} that tips a name"
        return self._pair(description, others, exact, [record])

    def in_a_found_row(self) -> list[Neighbours]:
        """Canaries that have a key which so many others hold that every summary finds it."""
        record = self._maker.ordinary()
        supporter = partial(self._maker.from_another_unit, record)
        # Some tables may never find it, as when their keys are the units themselves.
        tables, rows, enough, count = self._rig.publish([]).empty_tables, set[TierTable](), 0, 1
        while rows < tables and count <= _MOST_SUPPORTERS // self._rig.windows:
            empty = self._rig.publish([self._rig.in_every_window(supporter, count)]).empty_tables
            if rows < tables - empty:
                rows, enough = tables - empty, count
            count *= 2
        if not rows:
            return []
        others = self._rig.in_every_window(supporter, _SURELY_FOUND * enough)
        exact = self._rig.publish([others], noisy=False, rows=rows)
        unit = self._job.privacy.unit
        key = {name: record[name] for name in self._maker.key_fields - {unit and unit.field}}
        description = f"{'unit' if unit else 'event'} in a found row"
        pairs = [
            self._pair(description, others, exact, self._flood(each | key), rows=rows)
            for each in [*self._maker.candidates()[::2], *self._maker.probes()]
        ]
        return sorted(pairs, key=self.spent, reverse=True)

    def past_sensitivity_alone(self, records: Sequence[Record]) -> set[str]:
        """Each record is the canary, beside an empty stream, since others might share its unit."""
        nothing = self._rig.batch([])
        exact = self._rig.publish([nothing], noisy=False)
        cap = self._job.guarantee.max_events
        canaries = (self._rig.batch(self._flood(record), cap) for record in records)
        return self.past_sensitivity(self._moves(exact, [canary]) for canary in canaries)

    def spent(self, pair: Neighbours) -> float:
        """The share of the job's budget that the pair's exact difference uses up."""
        privacy, shifts = self._job.privacy, (move.size for move in pair.moves.values())
        return share_of_budget(shifts, privacy.epsilon, privacy.delta, pure=privacy.delta == 0)

    def past_sensitivity(self, canaries: Iterable[Moves]) -> set[str]:
        """The statistics that one of them moves further, in some tier, than the sketch declares."""
        return set().union(*map(self._excessive, canaries))

    def _excessive(self, moves: Moves) -> set[str]:
        l1, l2_squared = Counter[tuple[int, str, str]](), Counter[tuple[int, str, str]]()
        for key, move in moves.items():
            shifts = [abs(int(shift) if shift % 1 == 0 else shift) for shift in move.shift]
            l1[key.tier, key.sketch, key.name] += sum(shifts)
            l2_squared[key.tier, key.sketch, key.name] += sum(shift**2 for shift in shifts)
        excessive = set()
        for tier, sketch, name in l1:
            gains = self.sample.gains[tier, sketch, name]
            most_l1, most_squares = (
                bound if gain == 1 else bound * gain * (1 + 1e-9)
                for bound, gain in zip(self._bounds[sketch, name], gains, strict=True)
            )
            if self._job.privacy.delta and sketch in self._rig.design.limits:
                most_l1 = math.inf  # a limit's spans add up in squares, which Gaussian noise needs
            if l1[tier, sketch, name] > most_l1 or l2_squared[tier, sketch, name] > most_squares:
                excessive.add(f"{sketch}.{name}")
        return excessive

    def _flood(self, record: Record) -> list[Record]:
        """One event, or far more of a unit's than it may add."""
        cap = self._job.guarantee.max_events
        return [record] * (
            cap + min(_FLOOD * cap, _MOST_EXTRA_EVENTS) if self._job.privacy.unit else 1
        )

    def _canaries(self) -> Iterator[list[Record]]:
        unit = self._job.privacy.unit
        # With no cap to strain, a few shapes of record will do beside the attacks on limits.
        stride = 5 if self._job.guarantee.limits == "all" else 1
        for index, record in enumerate(self._maker.candidates()[::stride]):
            yield (flood := self._flood(record))
            if unit and self._maker.key_fields and index % 4 == 0:
                yield [self._maker.with_other_keys(record) for _ in flood]
        yield from map(self._flood, self._maker.probes())

    def _pair(
        self,
        description: str,
        others: Records,
        exact: Published,
        events: list[Record],
        spread_from: int | None = None,
        rows: Set[TierTable] = frozenset(),
    ) -> Neighbours:
        # All of the cap in one window moves it most. The flood after it goes to every window.
        cap = self._job.guarantee.max_events
        canary = self._rig.batch(events, cap if spread_from is None else spread_from)
        moves = self._moves(exact, [others, canary], rows)
        return Neighbours(description, others, canary, exact, self._keys(events), moves, rows)

    def _moves(
        self, exact: Published, stream: Sequence[Records], rows: Set[TierTable] = frozenset()
    ) -> Moves:
        moves, both = {}, self._rig.publish(stream, noisy=False, rows=rows)
        for key, present in both.statistics.items():
            before, after = exact.statistics[key].values.ravel(), present.values.ravel()
            entries = np.flatnonzero(before != after)
            shift = (after[entries] - before[entries]).astype(np.float64)
            moves[key] = Move(entries, before[entries], shift, self._noises[key])
        return moves

    def _keys(self, events: list[Record]) -> frozenset[str]:
        fields = self._maker.key_fields
        return frozenset(canonical_key(event[field]) for event in events for field in fields)
