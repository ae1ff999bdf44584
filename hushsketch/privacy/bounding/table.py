"""A table: several measures over the same keys, each a sketch with a bound of its own.

With public keys it is only those sketches side by side. Otherwise `mechanisms/found_rows.py` finds
its rows.
"""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import Self, TypeGuard, cast

import numpy as np

from hushsketch.core.events import Events, Keys
from hushsketch.core.registry import empty_sketch
from hushsketch.core.sketch import Blueprint, Naming, Sensitivity, Sketch
from hushsketch.core.tokens import Integers, sums_by
from hushsketch.privacy.bounding.keyed import KeyedSketch
from hushsketch.privacy.bounding.limited import Limited, sharing
from hushsketch.support.packing import Arrays, under

KEYS = "keys"  # the statistic that counts the keys, where they aren't public
ROWS = "rows"  # the statistic that every measure has
MOST_ROWS = 1 << 23  # a measure that meets more keys forgets them all

Statistics = dict[str, Integers]


class RowSketch(KeyedSketch):
    """One measure. Its `statistics` are for the public keys, and none if there are none.

    The `candidates` of a count are the keys that it was given anything for.
    """

    largest: int  # of the magnitudes that one event adds, in steps
    forgets = True  # all its keys, once it holds MOST_ROWS

    @abstractmethod
    def rows(self, keys: Keys) -> Statistics:
        """A row of each statistic for each of these distinct keys."""

    @abstractmethod
    def key_count(self) -> int:
        """How many keys it holds, or MOST_ROWS if it forgets and that many have been."""

    def sensitivity(self) -> dict[str, Sensitivity]:
        return self.unit_sensitivity(self.largest, self.largest)


class TableSketch(Sketch):
    """If keys aren't public, the `selecting` measure finds them, and KEYS takes `keys_share`."""

    def __init__(
        self,
        blueprint: Blueprint,
        measures: Mapping[str, RowSketch],
        shares: Mapping[str, float],
        keys_share: float,
        selecting: str | None,
    ) -> None:
        super().__init__(blueprint)
        self.measures, self.selecting = measures, selecting
        self.selecting_rows = f"{selecting}/{ROWS}"
        self._shares, self._keys_share = shares, keys_share
        self._limited: Mapping[str, Limited] = {}  # each takes the place of its measure
        self._multiplicities: Mapping[str, int] = dict.fromkeys(measures, 1)
        self._rows: Keys | None = None

    def bound(self, limited: Mapping[str, Limited], multiplicities: Mapping[str, int]) -> None:
        """From here on its sensitivities are a unit's, whichever way each measure is bounded."""
        self._limited, self._multiplicities = limited, multiplicities

    def limited_parts(self) -> Mapping[str, Limited]:
        return {name: self._limited[name] for name in self.measures if name in self._limited}

    def under_limits(self, choices: Mapping[str, int]) -> Self:
        chosen = copy.copy(self)
        chosen._limited = {n: self._limited[n].under_limits({"": at}) for n, at in choices.items()}
        return chosen

    def with_rows(self, keys: Keys) -> Self:
        """With `statistics` for these keys, but for those of the selecting measure."""
        named = copy.copy(self)
        named._rows = keys
        return named

    def emptied(self) -> Self:
        """A table of the same measures for `remember`, with no limits and no bound on its keys."""
        empty = cast(Self, empty_sketch(self.blueprint))
        for measure in empty.measures.values():
            measure.forgets = False
        return empty

    def remember(self, window: Self) -> None:
        """Adds what its chosen limits leave of each measure but the selecting one."""
        for name in self.measures.keys() - {self.selecting}:
            self.measures[name].merge(window._whole(name))

    def update(self, events: Events) -> None:
        """Of the measures without a limit."""
        for name, measure in self.measures.items():
            if name not in self._limited:
                entries = measure.entries(events)
                numbers, count = entries.key_numbers, len(entries.keys)
                amounts = sums_by(numbers, entries.amounts, count)
                givers = sums_by(numbers, entries.amounts != 0, count)
                measure.update(Events({"key": entries.keys, "amount": amounts, "sampled": givers}))

    def sensitivity(self) -> dict[str, Sensitivity]:
        bounds, total = {}, sum(self._shares.values())
        for name, part in self._parts.items():
            share = (1 - self._keys_share) * self._shares[name] / total
            for label, each in sharing(part.sensitivity(), share).items():
                bounds[f"{name}/{label}"] = each.times(self._multiplicities[name])
        if self.selecting is not None:
            bounds[KEYS] = Sensitivity(1, 1, self._keys_share).times(self.most_keys_of_a_unit)
        return bounds

    def naming(self) -> Naming | None:
        if (name := self.selecting) is None:
            return None
        steps = 1 / self.measures[name].keying.step
        return Naming(self.selecting_rows, self._keys_of_a_unit(name), steps=steps, finds_rows=True)

    def candidates(self) -> tuple[Keys, Integers]:
        assert self.selecting is not None
        return self._whole(self.selecting).candidates()

    @property
    def most_keys_of_a_unit(self) -> int:
        return max(map(self._keys_of_a_unit, self.measures))

    def key_count(self) -> Integers:
        """A unit moves the largest of the measures' counts no further than it moves any."""
        return np.array([max(self._whole(name).key_count() for name in self.measures)], np.int64)

    def statistics(self) -> Statistics:
        statistics: Statistics = {}
        for name in self.measures:
            if self._rows is None:
                own = self._whole(name).statistics()
            else:
                own = {} if name == self.selecting else self._whole(name).rows(self._rows)
            own |= self._limited[name].kept_statistics() if name in self._limited else {}
            statistics |= {f"{name}/{label}": values for label, values in own.items()}
        return statistics

    def state(self) -> Arrays:
        return {
            f"{name}/{label}": array
            for name, part in self._parts.items()
            for label, array in part.state().items()
        }

    def absorb(self, state: Arrays) -> None:
        for name, part in self._parts.items():
            part.absorb(under(f"{name}/", state))

    @property
    def _parts(self) -> dict[str, Sketch]:
        return {**self.measures, **self._limited}

    def _keys_of_a_unit(self, name: str) -> int:
        """How many keys a unit can give anything to, counting each window's apart."""
        keys = self.measures[name].keying.sampled_keys if name in self._limited else 1
        return self._multiplicities[name] * keys

    def _whole(self, name: str) -> RowSketch:
        limited = self._limited.get(name)
        return cast(RowSketch, limited.whole()) if limited else self.measures[name]


def finds_rows(sketch: Sketch) -> TypeGuard[TableSketch]:
    """Whether it is a table whose keys aren't public."""
    naming = sketch.naming()
    return naming is not None and naming.finds_rows
