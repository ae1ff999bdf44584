"""A CountSketch for the few large totals, and a sample of keys for the many smaller ones."""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.hashing import hash_keys
from hushsketch.core.sketch import Blueprint, Naming, Sensitivity, Sketch, add_counters
from hushsketch.sketches.frequency.changes import SampledChanges
from hushsketch.sketches.frequency.counters import add_to_counters, add_to_universes
from hushsketch.sketches.frequency.key_sample import KeySample, sample_statistics
from hushsketch.sketches.frequency.layout import SLOT_MASS, FrequencyLayout
from hushsketch.sketches.frequency.limited_sketch import LimitedFrequencySketch, event_keys
from hushsketch.sketches.frequency.name_sample import NameSample
from hushsketch.sketches.frequency.segments import LimitedSegmentedSketch, SegmentedSketch
from hushsketch.support.packing import Arrays

_CHUNK = 1 << 16  # events at a time, which bounds the working memory


def empty_sketch(blueprint: Blueprint) -> Sketch:
    limited = "limit_step" in blueprint.params
    if "labels" in blueprint.params:
        return (LimitedSegmentedSketch if limited else SegmentedSketch)(blueprint, empty_sketch)
    return LimitedFrequencySketch(blueprint) if limited else FrequencySketch(blueprint)


class FrequencySketch(SampledChanges, Sketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._layout = layout = FrequencyLayout.of(blueprint)
        self._counters = np.zeros((layout.rows, layout.width), np.int64)
        self._subsampled = np.zeros((layout.universes or 0, layout.width), np.int64)
        self._sums = np.zeros(2, np.int64)  # of the positive weights, and of the negative
        self._keys = KeySample(layout.sample)
        self._names = NameSample(layout.name_sample, layout.name_bytes)

    def update(self, events: Events) -> None:
        for start in range(0, len(events), _CHUNK):
            chunk = events[start : start + _CHUNK]
            keys, weights = event_keys(chunk), self._steps(chunk)
            hashes = hash_keys(keys, self._layout.seed)
            add_to_counters(self._counters, hashes, weights)
            if self._layout.universes:
                add_to_universes(self._subsampled, hashes, weights, self._layout)
            net, gross = weights.sum(), np.abs(weights).sum()
            add_counters(self._sums, np.array([gross + net, gross - net]) // 2)
            if self._layout.has_level_sets:
                self._keys.add(hashes[:, 0], weights)
            if self._layout.name_sample:
                self._names.add(keys, hashes, chunk.units)

    def _steps(self, events: Events) -> NDArray[np.int64]:
        """Each weight, clamped and then rounded to whole steps."""
        bound = self._layout.max_weight
        if bound is None:
            return np.ones(len(events), np.int64)
        weights = np.fmin(np.fmax(events.array("weight"), -bound, dtype=np.float64), bound)
        return np.rint(weights / self._layout.step).astype(np.int64)

    def sensitivity(self) -> dict[str, Sensitivity]:
        """An event moves one counter of each row, and one of the sums, by its weight.
        Universes are disjoint, so it moves at most one counter of `subsampled`.

        It also changes at most one place in the key sample: that key's total moves, or a new key
        fills a vacancy or replaces the key of largest hash. A place holds SLOT_MASS of
        `level_sets` and at most 1 of `depths`, so that much leaves some entries and enters others.
        Likewise one name may enter the sample of names and one may leave it.
        """
        rows, steps, shares = self._layout.rows, self._layout.max_steps, self._layout.shares
        counters, sums, level_sets, depths, names = 0.55, 0.05, 0.38, 0.02, 0.3
        if shares:
            counters, sums = 0.92 * shares["counts"], 0.08 * shares["counts"]
            level_sets, depths = 0.95 * shares["level_sets"], 0.05 * shares["level_sets"]
            names = shares["names"]
        bounds = {
            "counters": Sensitivity(rows * steps, rows * steps**2, counters),
            "subsampled": Sensitivity(
                steps, steps**2, counters / rows * bool(self._layout.universes)
            ),
            "level_sets": Sensitivity(2 * SLOT_MASS, 2 * SLOT_MASS**2, level_sets),
            "depths": Sensitivity(2, 2, depths),
            "sums": Sensitivity(steps, steps**2, sums),
            "names": Sensitivity(2, 2, names * bool(self._layout.name_sample)),
        }
        return self._with_changes({name: bound for name, bound in bounds.items() if bound.share})

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        sampled = sample_statistics(self._keys, self._layout)
        return {**self._tables(), **sampled, "sums": self._sums.copy()}

    def _tables(self) -> dict[str, NDArray[np.int64]]:
        tables = {"counters": self._counters, "subsampled": self._subsampled}
        return {name: table.copy() for name, table in tables.items() if len(table)}

    def naming(self) -> Naming | None:
        sample = self._layout.name_sample
        return Naming("names", sample=sample) if sample else None

    def candidates(self) -> tuple[Keys, NDArray[np.int64]]:
        counts = self._names.counts()
        return Keys.of(counts), np.fromiter(counts.values(), np.int64, len(counts))

    def state(self) -> Arrays:
        tags, totals = self._keys.items()
        return {
            **self._tables(),
            "sums": self._sums.copy(),
            "tags": tags,
            "totals": totals,
            **self._names.state(),
        }

    def absorb(self, state: Arrays) -> None:
        add_counters(self._counters, state["counters"])
        if self._layout.universes:
            add_counters(self._subsampled, state["subsampled"])
        add_counters(self._sums, state["sums"])
        self._keys.add(state["tags"], state["totals"])
        self._names.absorb(state)
