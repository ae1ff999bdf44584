"""Adds to the CountSketch, and to its rows for a few disjoint subsamples of the keys.

Those are the subsampled streams of Braverman, Manning, Wu and Zhou (2023). In a subsample fewer
small keys share each counter, so that medium ones stand out.
"""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, compiled, prefetch
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.sketches.frequency.layout import FrequencyLayout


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


def add_to_universes(
    counters: NDArray[np.int64],
    hashes: NDArray[np.uint64],
    weights: NDArray[np.int64],
    layout: FrequencyLayout,
) -> None:
    universes = universes_of(hashes, layout)
    for row in range(len(counters)):
        chosen = np.flatnonzero(universes == row + 1)
        own = hashes[chosen]
        own[:, 1] += np.uint64(layout.rows) * own[:, 0]  # placed as in one more row of `counters`
        add_to_counters(counters[row : row + 1], own, weights[chosen])


def universes_of(hashes: NDArray[np.uint64], layout: FrequencyLayout) -> NDArray[np.int64]:
    """From 1, or 0 for none. A key is in that of share s if s <= u < 2 s, for u from its hash."""
    places = (hashes[:, 0] & np.uint64(2**32 - 1)) / 2**32
    universes = np.zeros(len(places), np.int64)
    for number, share in enumerate(layout.universe_shares, 1):
        universes[(share <= places) & (places < 2 * share)] = number
    return universes
