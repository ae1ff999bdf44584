"""Compiled loops that update the parts which count keys. Only the update path imports this."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, compiled, prefetch
from hushsketch.core.sketch import COUNTER_LIMIT

_Entries = NDArray[Any]  # each has a tag and a total


@compiled()
def add_to_counters(
    counters: NDArray[np.int64], hashes: NDArray[np.uint64], weights: NDArray[np.int64]
) -> None:
    """Add each weight to one counter of every row, with a sign from the key's hash."""
    width = np.uint64(counters.shape[1])
    columns = np.zeros(len(weights) + AHEAD, np.uint32)
    signed = np.empty_like(weights)
    for row in range(len(counters)):  # a row at a time stays in the cache
        line = counters[row]
        for event in range(len(weights)):
            word = hashes[event, 1] + np.uint64(row) * hashes[event, 0]
            columns[event] = ((word >> np.uint64(32)) * width) >> np.uint64(32)
            signed[event] = weights[event] * (1 - np.int64((word >> np.uint64(30)) & np.uint64(2)))
        for event in range(len(weights)):
            prefetch(line, columns[event + AHEAD])
            total = line[columns[event]] + signed[event]
            line[columns[event]] = min(max(total, -COUNTER_LIMIT), COUNTER_LIMIT)


@compiled()
def admit(
    hashes: NDArray[np.uint64], weights: NDArray[np.int64], cutoff: np.uint64, out: _Entries
) -> _Entries:
    count = 0
    for event in range(len(weights)):
        tag = hashes[event] | np.uint64(1)
        out[count]["tag"], out[count]["total"] = tag, weights[event]
        count += tag <= cutoff  # a branch here would be a coin toss
    return out[:count]


@compiled()
def occupied(slots: _Entries, cutoff: np.uint64, out: _Entries) -> _Entries:
    count = 0
    for slot in slots:
        out[count]["tag"], out[count]["total"] = slot["tag"], slot["total"]
        count += slot["tag"] - np.uint64(1) < cutoff  # 0 wraps round
    return out[:count]


@compiled()
def upsert(slots: _Entries, entries: _Entries, scatter: np.uint64, room: int) -> tuple[int, int]:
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
