"""The parts of a frequency sketch that are sums of weights, where there is no `limit`."""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import add_counters
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.parts.count_sketch import CountSketch
from hushsketch.sketches.parts.level_set_counters import LevelSetCounters
from hushsketch.support.packing import Arrays


class Totals:
    """`sums` are of the positive weights and of the negative. A part with no share stays empty."""

    def __init__(self, layout: FrequencyLayout) -> None:
        self._layout = layout
        self.counts = CountSketch(
            layout.rows, layout.width, layout.seed, layout.max_steps, layout.universes or 0
        )
        self.levels = LevelSetCounters(layout.sample, layout.seed)
        self.sums = np.zeros(2, np.int64)

    def add(self, hashes: NDArray[np.uint64], weights: NDArray[np.int64]) -> None:
        net, gross = weights.sum(), np.abs(weights).sum()
        add_counters(self.sums, np.array([gross + net, gross - net]) // 2)
        if self._layout.has_counts:
            self.counts.add(hashes, weights)
        if self._layout.has_level_sets:
            self.levels.sample.add(hashes[:, 0], weights)

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        levels = self.levels.statistics() if self._layout.has_level_sets else {}
        if not self._layout.has_counts:
            return levels
        return {**self.counts.statistics(), **levels, "sums": self.sums.copy()}

    def state(self) -> Arrays:
        counts = self.counts.state() if self._layout.has_counts else {}
        return {**counts, "sums": self.sums.copy(), **self.levels.state()}

    def absorb(self, state: Arrays) -> None:
        if self._layout.has_counts:
            self.counts.absorb(state)
        add_counters(self.sums, state["sums"])
        self.levels.absorb(state)
