"""Whether something is common in a sample, decided so that one unit is unlikely to tip it.

Outsiders can see whether a run started. So each unit has one vote, however many rows it has, and
the thresholds are secret and random. From 300 voters on, each threshold is uniform over at least 30
votes, so one vote changes an answer with a chance of at most 1 in 30.
"""

from dataclasses import dataclass, field, replace
from secrets import SystemRandom
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Keys
from hushsketch.ingest.cells import TEXT, Integers, Table
from hushsketch.ingest.parser import Parser
from hushsketch.ingest.values.keys import fingerprints

_NOBODY = -1
_NEVER_MANY = 10  # votes, unless they are a majority
_SPREAD = 30  # votes

Rows = NDArray[Any] | slice  # as numbers or a mask


@dataclass(frozen=True)
class Poll:
    voters: Integers  # for each row
    has_units: bool = False
    draw: float = field(default_factory=lambda: SystemRandom().random())

    @classmethod
    def of(cls, parser: Parser, table: Table) -> "Poll":
        """A row without a unit could be anybody's. Records vote only if no row has one."""
        units, present = parser.units_of(table)
        if units is None or not present.any():
            return cls(np.arange(len(table)) if table.parents is None else table.parents)
        if (cells := table.fields.get(parser.fields.unit or "")) is not None:
            # An id in another encoding can't be read, but is still somebody's own.
            rows = np.flatnonzero(~present & (cells.kinds == TEXT) & (cells.lengths > 0))
            units[rows] = fingerprints(Keys(cells.data, cells.starts[rows], cells.ends[rows]))
            present[rows] = True
        return cls(np.where(present, (units[:, 0] >> np.uint64(1)).view(np.int64), _NOBODY), True)

    def __getitem__(self, rows: Rows) -> "Poll":
        return replace(self, voters=self.voters[rows])

    @property
    def size(self) -> int:
        return self.votes(slice(None))

    @property
    def is_one_unit(self) -> bool:
        return self.has_units and self.size == 1

    def votes(self, rows: Rows) -> int:
        return int(np.count_nonzero(np.unique(self.voters[rows]) != _NOBODY))

    def are_many(self, rows: Rows) -> bool:
        """Never one vote, and otherwise always a majority."""
        size = self.size
        least = min(size / 2, max(_NEVER_MANY, size / 100))
        most = min(size / 2, least * (1 + _SPREAD / _NEVER_MANY))
        return self.votes(rows) > max(least + self.draw * (most - least), 1)

    def are_few(self, rows: Rows, beyond: int = 0) -> bool:
        """Whether they have next to no votes, or next to none `beyond` some number."""
        return self.votes(rows) <= beyond + self.draw * min(_SPREAD, self.size / 10)

    def in_turns(self, count: int) -> NDArray[np.intp]:
        """That many rows, taken from each voter in turn, so that none crowds the others out."""
        order = np.argsort(self.voters, kind="stable")
        voters, turns = self.voters[order], np.empty_like(order)
        turns[order] = np.arange(len(order)) - np.searchsorted(voters, voters)
        return np.argsort(turns, kind="stable")[:count]
