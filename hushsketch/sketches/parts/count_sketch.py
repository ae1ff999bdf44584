"""A CountSketch, which may have a further row for each of a few disjoint subsamples of the keys.

Source. Braverman, Manning, Wu and Zhou (2023) add noise to a CountSketch to find the large totals,
and run it on subsampled streams too. In a subsample fewer small keys share each counter, so that
medium ones stand out.

State. With f_k the total of key k, and a column h_r(k) and sign s_r(k) from its public hash,

    counters[r, c] = sum of s_r(k) f_k over the keys with h_r(k) = c.

The paper is cited second-hand, from the slides of a talk on it.
"""

from collections.abc import Iterable

import mmh3
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate, check_confidence
from hushsketch.core.events import Keys
from hushsketch.core.released import Released
from hushsketch.core.sketch import Sensitivity, add_counters
from hushsketch.sketches.parts.counter_readings import Counts, columns_of
from hushsketch.sketches.parts.weighted_keys import (
    MAX_SEED,
    MAX_WEIGHT,
    hashed_and_clamped,
    whole_number,
)
from hushsketch.support.keys import canonical_key
from hushsketch.support.packing import Arrays


class CountSketch:
    """The totals of any number of keys, in a table of a fixed size.

    >>> from hushsketch.core import Keys
    >>> sketch = CountSketch(rows=3, width=1024)
    >>> sketch.update(Keys.of(["home", "home", "help"]))
    >>> int(abs(sketch.statistics()["counters"]).max())
    2
    >>> sketch.sensitivity()
    {'counters': Sensitivity(l1=3, l2_squared=3, share=1.0)}

    Args:
        rows: More rows resist collisions, and each gets more noise.
        width: The number of counters in a row.
        seed: The public seed of the hash. It has no bearing on the noise.
        max_weight: `update` clamps each weight to between minus this and this.
        universes: The number of further rows, which hold 1/4, 1/16, ... of the keys.

    Attributes:
        table: The exact counters, with the universes in the last rows. They are not private.
    """

    def __init__(
        self,
        rows: int = 3,
        width: int = 1 << 16,
        seed: int = 0,
        max_weight: int = 1,
        universes: int = 0,
    ) -> None:
        self.rows = whole_number("rows", rows, 1, 64)
        self.width = whole_number("width", width, 1, 2**31)
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        self.max_weight = whole_number("max_weight", max_weight, 1, MAX_WEIGHT)
        self.universes = whole_number("universes", universes, 0, 15)
        self.table = np.zeros((rows + universes, width), np.int64)

    def update(self, keys: Keys, weights: ArrayLike | None = None) -> None:
        """Adds a batch of events. Weights are clamped and rounded, and are 1 if left out."""
        self.add(*hashed_and_clamped(keys, weights, self.seed, self.max_weight))

    def add(self, hashes: NDArray[np.uint64], weights: NDArray[np.int64]) -> None:
        """Adds keys that `hash_keys` has hashed. It doesn't clamp, so the caller must."""
        from hushsketch.sketches.parts.key_loops import add_to_counters

        add_to_counters(self.table[: self.rows], hashes, weights)
        if not self.universes:
            return
        universes = self._universes_of(hashes)
        for number, row in enumerate(self.table[self.rows :], 1):
            chosen = np.flatnonzero(universes == number)
            own = hashes[chosen]
            own[:, 1] += np.uint64(self.rows) * own[:, 0]  # placed as in one more row
            add_to_counters(row[None], own, weights[chosen])

    def sensitivity(self, share: float = 1.0) -> dict[str, Sensitivity]:
        """An event moves one counter of each row by its weight, whatever the key and the seed.

        Universes are disjoint, so it moves at most one counter of `subsampled`.

        Args:
            share: The weight of `counters` in the budget. The universes get as much as a row does.
        """
        rows, weight = self.rows, self.max_weight
        bounds = {"counters": Sensitivity(rows * weight, rows * weight**2, share)}
        if self.universes:
            bounds["subsampled"] = Sensitivity(weight, weight**2, share / rows)
        return bounds

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        """A copy of the exact `counters`, and with universes of `subsampled`."""
        return {name: rows.copy() for name, rows in self._tables().items()}

    def state(self) -> Arrays:
        """The same arrays as `statistics`."""
        return self.statistics()

    def absorb(self, state: Arrays) -> None:
        """Adds the `state` of a CountSketch that was made with the same arguments."""
        for name, rows in self._tables().items():
            add_counters(rows, state[name])

    def counts(
        self,
        released: Released,
        keys: Iterable[object],
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> Estimate:
        """Reads keys' totals from a release. The intervals cover both noise and collisions.

        Args:
            released: A reader's `released`. This sketch's own counters aren't used.
            keys: A list of keys, each text, a number or a boolean.
            confidence: The chance that each interval holds the exact total.
        """
        if isinstance(keys, str):
            raise TypeError(f"give a list of keys, such as [{keys!r}]")
        names = [canonical_key(key) for key in keys]
        table = Counts(released.statistics["counters"].values.astype(np.float64))
        values = table.of([mmh3.hash64(name.encode(), self.seed, signed=False) for name in names])
        margin = table.margin(check_confidence(confidence))
        return Estimate(values, values - margin, values + margin, confidence, names)

    def cells(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        """In each row, the column that each key moves. One more row stands for all universes."""
        cells = columns_of(hashes, self.rows + bool(self.universes), self.width)[0]
        if self.universes:
            cells[-1] += self.width * self._universes_of(hashes)
        return cells

    def _tables(self) -> dict[str, NDArray[np.int64]]:
        tables = {"counters": self.table[: self.rows], "subsampled": self.table[self.rows :]}
        return {name: rows for name, rows in tables.items() if len(rows)}

    def _universes_of(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        """From 1, or 0 for none. A key is in that of share s if its hash lies from s up to 2 s."""
        places = (hashes[:, 0] & np.uint64(2**32 - 1)) / 2**32
        universes = np.zeros(len(places), np.int64)
        for number, share in enumerate(universe_shares(self.universes), 1):
            universes[(share <= places) & (places < 2 * share)] = number
        return universes


def universe_shares(universes: int) -> list[float]:
    """The part of all keys that each universe holds."""
    return [0.25**number for number in range(1, universes + 1)]
