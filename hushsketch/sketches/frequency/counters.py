"""The CountSketch's inner loop."""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import AHEAD, compiled, prefetch
from hushsketch.core.sketch import COUNTER_LIMIT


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
