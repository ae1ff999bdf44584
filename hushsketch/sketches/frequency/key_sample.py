"""Universe subsampling: exact totals for the keys of smallest hash, and their statistics."""

import secrets
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, compiled, prefetch
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.sketches.frequency.layout import DEPTHS, KNOTS, SLOT_MASS, FrequencyLayout

_SLOT = np.dtype([("tag", np.uint64), ("total", np.int64)])  # a tag of 0 marks a free slot
_MAX_LOAD = 0.75

_Entries = NDArray[Any]  # of _SLOT


class KeySample:
    """Holds the `size` smallest tags ever seen, even those whose total is back at zero.

    A tag that `size` smaller ones have pushed out can never return, so every total that is kept
    is complete, in any order of updates and merges.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots = np.zeros(0, _SLOT)
        self._used = 0
        self._cutoff = np.uint64(2**64 - 1)
        # The hash seed is public. A secret scatter keeps crafted keys from piling up in the table.
        self._scatter = np.uint64(secrets.randbits(64) | 1)

    def add(self, hashes: NDArray[np.uint64], weights: NDArray[np.int64]) -> None:
        pending = _admit(hashes, weights, self._cutoff, np.empty(len(weights), _SLOT))
        while len(pending := self._insert(pending)):
            self._rebuild(len(pending))
            pending = _admit(pending["tag"], pending["total"], self._cutoff, pending)

    def items(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Tags in rising order, and their totals."""
        kept = self._smallest()
        order = np.argsort(kept["tag"])
        return kept["tag"][order], kept["total"][order]

    def _insert(self, entries: _Entries) -> _Entries:
        """Returns the entries that found no room."""
        room = int(_MAX_LOAD * len(self._slots)) - self._used
        done, added = _upsert(self._slots, entries, self._scatter, room)
        self._used += added
        return entries[done:]

    def _smallest(self) -> _Entries:
        slots = self._slots
        if self._used > self._size:
            last = len(slots) - self._used + self._size - 1  # free slots sort first
            self._cutoff = np.partition(slots["tag"], last)[last]
        return _occupied(slots, self._cutoff, np.empty(self._used + 1, _SLOT))

    def _rebuild(self, waiting: int) -> None:
        """Grow to twice the sample's size, and from then on drop the keys beyond it."""
        kept = self._smallest()
        self._slots = np.zeros(min(8 * (len(kept) + waiting), 2 * self._size + 4), _SLOT)
        self._used = 0
        self._insert(kept)


def sample_statistics(sample: KeySample, layout: FrequencyLayout) -> dict[str, NDArray[np.int64]]:
    if not layout.has_level_sets:
        return {}
    tags, totals = sample.items()
    return {"level_sets": level_sets(totals, layout.sample), "depths": _depths(tags)}


def level_sets(totals: NDArray[np.int64], places: int) -> NDArray[np.int64]:
    """The keys' masses by magnitude; last, the vacancies'."""
    masses = masses_at(KNOTS, np.minimum(np.abs(totals), COUNTER_LIMIT))
    return np.append(masses, (places - len(totals)) * SLOT_MASS)


def masses_at(knots: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each key's mass, split between the knots on either side of its size.

    The nearer knot gets more, so that the split keeps the key's size on average.
    """
    sizes, keys = np.unique(sizes, return_counts=True)
    below = np.minimum(np.searchsorted(knots, sizes, side="right"), len(knots) - 1) - 1
    way_up = (sizes - knots[below]) / np.diff(knots)[below]
    upper = np.rint(way_up * SLOT_MASS).astype(np.int64)
    masses = np.zeros(len(knots), np.int64)
    np.add.at(masses, below, keys * (SLOT_MASS - upper))
    np.add.at(masses, below + 1, keys * upper)
    return masses


def _depths(tags: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Sampled keys by the leading zeros of their hash, which tell the rate of sampling."""
    bounds = np.uint64(1) << np.arange(63, 64 - DEPTHS, -1, dtype=np.uint64)
    at_least = np.array([len(tags), *np.searchsorted(tags, bounds), 0], np.int64)
    return -np.diff(at_least)


@compiled()
def _admit(
    hashes: NDArray[np.uint64], weights: NDArray[np.int64], cutoff: np.uint64, out: _Entries
) -> _Entries:
    count = 0
    for event in range(len(weights)):
        tag = hashes[event] | np.uint64(1)
        out[count]["tag"], out[count]["total"] = tag, weights[event]
        count += tag <= cutoff  # a branch here would be a coin toss
    return out[:count]


@compiled()
def _occupied(slots: _Entries, cutoff: np.uint64, out: _Entries) -> _Entries:
    count = 0
    for slot in slots:
        out[count]["tag"], out[count]["total"] = slot["tag"], slot["total"]
        count += slot["tag"] - np.uint64(1) < cutoff  # 0 wraps round
    return out[:count]


@compiled()
def _upsert(slots: _Entries, entries: _Entries, scatter: np.uint64, room: int) -> tuple[int, int]:
    """Linear probing. Returns how many entries went in, and how many of them were new."""
    added = 0
    for index in range(len(entries)):
        if added == room:
            return index, added
        prefetch(
            slots, _home(entries[min(index + AHEAD, len(entries) - 1)]["tag"], scatter, len(slots))
        )
        tag = entries[index]["tag"]
        place = _home(tag, scatter, len(slots))
        while slots[place]["tag"] != tag and slots[place]["tag"] != 0:
            place = place + 1 if place + 1 < len(slots) else np.int64(0)
        slot = slots[place]
        added += slot["tag"] == 0
        slot["tag"] = tag
        total = slot["total"] + entries[index]["total"]
        slot["total"] = min(max(total, -COUNTER_LIMIT), COUNTER_LIMIT)
    return len(entries), added


@njit(inline="always")
def _home(tag: np.uint64, scatter: np.uint64, slots: int) -> np.int64:
    return np.int64(((tag * scatter) >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32))
