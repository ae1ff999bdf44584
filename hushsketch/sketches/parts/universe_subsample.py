"""Universe subsampling: exact totals for the keys of smallest hash.

Source. Braverman, Manning, Wu and Zhou (2023) keep a stream for each rate of sampling. A sample of
a fixed size takes their place here, and finds the one rate at which it is full.

The paper is cited second-hand, from the slides of a talk on it.
"""

import secrets
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushsketch.core.events import Keys
from hushsketch.core.sketch import Sensitivity
from hushsketch.sketches.parts.knots import DEPTHS
from hushsketch.sketches.parts.weighted_keys import (
    MAX_SEED,
    MAX_WEIGHT,
    hashed_and_clamped,
    whole_number,
)
from hushsketch.support.packing import Arrays

_SLOT = np.dtype([("tag", np.uint64), ("total", np.int64)])  # a tag of 0 marks a free slot
_MAX_LOAD = 0.75

_Entries = NDArray[Any]  # of _SLOT


class UniverseSubsample:
    """A fair sample of the keys, each with all of its events.

    It holds the `size` smallest tags ever seen, even those whose total is back at zero. A tag that
    `size` smaller ones have pushed out can never return, so every total that is kept is complete,
    in any order of updates and merges.

    >>> from hushsketch.core import Keys
    >>> sample = UniverseSubsample(size=2)
    >>> sample.update(Keys.of(["a", "b", "c", "d"] * 5))
    >>> sample.items()[1]
    array([5, 5])

    One event can swap a key for another with any total, so a sum of the totals has no bounded
    sensitivity. Publish only statistics to which each place adds a bounded amount.

    Args:
        size: The most keys that it holds.
        seed: The public seed of the hash.
    """

    def __init__(self, size: int, seed: int = 0) -> None:
        self.size = whole_number("size", size, 1, 2**30)
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        self._slots = np.zeros(0, _SLOT)
        self._used = 0
        self._cutoff = np.uint64(2**64 - 1)
        # The hash seed is public. A secret scatter keeps crafted keys from piling up in the table.
        self._scatter = np.uint64(secrets.randbits(64) | 1)

    def update(self, keys: Keys, weights: ArrayLike | None = None) -> None:
        """Adds a batch of events. Weights are rounded and held within 2^31, and default to 1."""
        hashes, whole = hashed_and_clamped(keys, weights, self.seed, MAX_WEIGHT)
        self.add(hashes[:, 0], whole)

    def add(self, hashes: NDArray[np.uint64], weights: NDArray[np.int64]) -> None:
        """Adds keys by the first word of their hash, or by their tags."""
        from hushsketch.sketches.parts.key_loops import admit

        pending = admit(hashes, weights, self._cutoff, np.empty(len(weights), _SLOT))
        while len(pending := self._insert(pending)):
            self._rebuild(len(pending))
            pending = admit(pending["tag"], pending["total"], self._cutoff, pending)

    def items(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """The sampled keys' tags in rising order, and their exact totals. Neither is private."""
        kept = self._smallest()
        order = np.argsort(kept["tag"])
        return kept["tag"][order], kept["total"][order]

    def sensitivity(self, share: float = 1.0, keys: int = 1) -> dict[str, Sensitivity]:
        """An event changes at most one place: a total moves, or a new key fills a vacancy or
        replaces the key of largest hash. So one depth may gain a key while another loses one.

        Args:
            share: The weight of `depths` in the budget.
            keys: How many keys one contribution can have.
        """
        return {"depths": Sensitivity(2, 2, share).times(keys)}

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        """`depths` counts the sampled keys by their hash's leading zeros, which tell the rate."""
        return {"depths": depths_of(self.items()[0])}

    def state(self) -> Arrays:
        """The `items`, as `tags` and `totals`."""
        return dict(zip(("tags", "totals"), self.items(), strict=True))

    def absorb(self, state: Arrays) -> None:
        """Adds the `state` of a sample that was made with the same arguments."""
        self.add(state["tags"], state["totals"])

    def _insert(self, entries: _Entries) -> _Entries:
        """Returns the entries that found no room."""
        from hushsketch.sketches.parts.key_loops import upsert

        room = int(_MAX_LOAD * len(self._slots)) - self._used
        done, added = upsert(self._slots, entries, self._scatter, room)
        self._used += added
        return entries[done:]

    def _smallest(self) -> _Entries:
        # Also when empty, or the time to load the kernel would tell of a window's first record.
        from hushsketch.sketches.parts.key_loops import occupied

        slots = self._slots
        if self._used > self.size:
            last = len(slots) - self._used + self.size - 1  # free slots sort first
            self._cutoff = np.partition(slots["tag"], last)[last]
        return occupied(slots, self._cutoff, np.empty(self._used + 1, _SLOT))

    def _rebuild(self, waiting: int) -> None:
        """Grow to twice the sample's size, and from then on drop the keys beyond it."""
        kept = self._smallest()
        self._slots = np.zeros(min(8 * (len(kept) + waiting), 2 * self.size + 4), _SLOT)
        self._used = 0
        self._insert(kept)


def depths_of(tags: NDArray[np.uint64]) -> NDArray[np.int64]:
    bounds = np.uint64(1) << np.arange(63, 64 - DEPTHS, -1, dtype=np.uint64)
    at_least = np.array([len(tags), *np.searchsorted(tags, bounds), 0], np.int64)
    return -np.diff(at_least)
