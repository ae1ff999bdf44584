"""A table: several measures over the same keys, each a sketch with a bound of its own.

With public keys it is only those sketches side by side. Otherwise a release goes in three steps,
whose costs add:

1. A noisy count says whether there are too many keys to have been kept. If so, none is named.
2. One measure, a count, gets noise for every key that it holds. The keys that clear a threshold
   are named, and those same noisy counts are published (`selection.py`).
3. The other measures get noise for the named keys alone. Leaving rows out adds no sensitivity.
"""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.registry import empty_sketch
from hushsketch.core.released import Noise
from hushsketch.core.sketch import Blueprint, Sensitivity, Sketch
from hushsketch.core.tokens import sums_by
from hushsketch.privacy.bounding.keyed import KeyedSketch
from hushsketch.privacy.bounding.limited import Limited, sharing
from hushsketch.support.packing import Arrays

KEYS = "keys"  # the statistic of step 1
ROWS = "rows"  # the statistic that every measure has
MOST_ROWS = 1 << 23  # a measure that meets more keys forgets them all
_MOST_KEYS_NOISE = 270_000  # so that 5 million keys are never taken for MOST_ROWS

Statistics = dict[str, NDArray[np.int64]]


class RowSketch(KeyedSketch):
    """Its `statistics` are for the public keys, and none if there are none."""

    largest: int  # of the magnitudes that one event adds, in steps
    forgets = True  # all its keys, once it holds MOST_ROWS

    @abstractmethod
    def rows(self, keys: Keys) -> Statistics:
        """A row of each statistic for each of these distinct keys."""

    @abstractmethod
    def counts(self) -> tuple[Keys, NDArray[np.int64]]:
        """Of a count: each key that it was given anything for, and its one statistic."""

    @abstractmethod
    def key_count(self) -> int:
        """How many keys it holds, or MOST_ROWS if it forgets and that many have been."""

    def sensitivity(self) -> dict[str, Sensitivity]:
        return self.unit_sensitivity(self.largest, self.largest)


class Parted(Sketch):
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
        self.parts: dict[str, RowSketch | Limited] = dict(measures)
        self.selecting = selecting
        self._shares, self._keys_share = shares, keys_share
        self._times = dict.fromkeys(measures, 1)
        self._named: Keys | None = None

    def bound(self, limited: Mapping[str, Limited], max_events: int) -> None:
        """From here on its sensitivities are a unit's, whichever way each measure is bounded."""
        self.parts |= limited
        self._times = dict.fromkeys(self.parts, max_events) | {
            name: part.bounder.limit.windows for name, part in limited.items()
        }

    def choosing(self, choices: Mapping[str, int]) -> Self:
        chosen = copy.copy(self)
        chosen.parts = {
            name: part.choosing(choices.get(name, 0)) if isinstance(part, Limited) else part
            for name, part in self.parts.items()
        }
        return chosen

    def naming(self, keys: Keys) -> Self:
        """With `statistics` for these keys, but for those of the selecting measure."""
        named = copy.copy(self)
        named._named = keys
        return named

    def emptied(self) -> "Parted":
        """A table of the same measures for `remember`, with no limits and no bound on its keys."""
        empty = empty_sketch(self.blueprint)
        assert isinstance(empty, Parted)
        for name in empty.parts:
            empty._whole(name).forgets = False
        return empty

    def remember(self, window: "Parted") -> None:
        """Adds what its chosen limits leave of each measure but the selecting one."""
        for name in self.parts.keys() - {self.selecting}:
            self._whole(name).merge(window._whole(name))

    def update(self, events: Events) -> None:
        """Of the measures without a limit."""
        for part in self.parts.values():
            if isinstance(part, RowSketch):
                entries = part.entries(events)
                numbers, count = entries.key_numbers, len(entries.keys)
                amounts = sums_by(numbers, entries.amounts, count)
                givers = sums_by(numbers, entries.amounts != 0, count)
                part.update(Events({"key": entries.keys, "amount": amounts, "sampled": givers}))

    def sensitivity(self) -> dict[str, Sensitivity]:
        bounds, total = {}, sum(self._shares.values())
        for name, part in self.parts.items():
            share, times = (1 - self._keys_share) * self._shares[name] / total, self._times[name]
            for label, each in sharing(part.sensitivity(), share).items():
                bounds[f"{name}/{label}"] = Sensitivity(
                    times * each.l1, times**2 * each.l2_squared, each.share
                )
        if self.selecting is not None:
            keys = max(map(self.keys_of_a_unit, self.parts))
            bounds[KEYS] = Sensitivity(keys, keys**2, self._keys_share)
        return bounds

    def require_countable(self, noises: Mapping[str, Noise]) -> None:
        if self.selecting is not None and noises[KEYS].scale > _MOST_KEYS_NOISE:
            raise ValueError(
                "its budget is too thin to find keys; list public `keys`, give `limit` a number in "
                "place of `auto`, or give it a larger `share`"
            )

    @property
    def steps_in_a_count(self) -> float:
        """Of the selecting measure."""
        assert self.selecting is not None
        return 1 / self._whole(self.selecting).keying.step

    def keys_of_a_unit(self, name: str) -> int:
        """How many keys a unit can give anything to, counting each window's apart."""
        part = self.parts[name]
        if isinstance(part, Limited):
            assert isinstance(part.first, RowSketch)
            return self._times[name] * part.first.keying.sampled_keys
        return self._times[name]

    def key_count(self) -> NDArray[np.int64]:
        """A unit moves the largest of the measures' counts no further than it moves any."""
        return np.array([max(self._whole(name).key_count() for name in self.parts)], np.int64)

    def selecting_counts(self) -> tuple[Keys, NDArray[np.int64]]:
        """Only a private selection may look at them."""
        assert self.selecting is not None
        return self._whole(self.selecting).counts()

    def statistics(self) -> Statistics:
        statistics: Statistics = {}
        for name, part in self.parts.items():
            if self._named is None:
                own = self._whole(name).statistics()
            else:
                own = {} if name == self.selecting else self._whole(name).rows(self._named)
            own |= part.kept_statistics() if isinstance(part, Limited) else {}
            statistics |= {f"{name}/{label}": values for label, values in own.items()}
        return statistics

    def state(self) -> Arrays:
        return {
            f"{name}/{label}": array
            for name, part in self.parts.items()
            for label, array in part.state().items()
        }

    def absorb(self, state: Arrays) -> None:
        for name, part in self.parts.items():
            own = (label for label in state if label.startswith(f"{name}/"))
            part.absorb({label.removeprefix(f"{name}/"): state[label] for label in own})

    def _whole(self, name: str) -> RowSketch:
        part = self.parts[name]
        whole = part.whole() if isinstance(part, Limited) else part
        assert isinstance(whole, RowSketch)
        return whole


def limited_parts(sketch: Sketch) -> dict[str, Limited]:
    """By name, where "" is the whole sketch."""
    parts = sketch.parts if isinstance(sketch, Parted) else {"": sketch}
    return {name: part for name, part in parts.items() if isinstance(part, Limited)}


def choosing(sketch: Sketch, choices: Mapping[str, int]) -> Sketch:
    """The sketch with these candidates chosen for its limited parts."""
    if isinstance(sketch, Parted):
        return sketch.choosing(choices)
    return sketch.choosing(choices.get("", 0)) if isinstance(sketch, Limited) else sketch
