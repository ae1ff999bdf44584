"""A CountSketch for the few large totals, and a sample of keys for the many smaller ones."""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.hashing import hash_keys
from hushsketch.core.sketch import Blueprint, Naming, Sensitivity, Sketch, in_whole_steps
from hushsketch.sketches.frequency.changes import SampledChanges
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.frequency.limited_sketch import LimitedFrequencySketch, event_keys
from hushsketch.sketches.frequency.name_sample import NameSample
from hushsketch.sketches.frequency.segments import LimitedSegmentedSketch, SegmentedSketch
from hushsketch.sketches.frequency.totals import Totals
from hushsketch.sketches.parts.universe_subsample import UniverseSubsample
from hushsketch.support.packing import Arrays, under

_CHUNK = 1 << 16  # events at a time, which bounds the working memory
_FINER = 1 << 20
_REMAINDER = "remainder/"


def empty_sketch(blueprint: Blueprint) -> Sketch:
    limited = "limit_step" in blueprint.params
    if "labels" in blueprint.params:
        return (LimitedSegmentedSketch if limited else SegmentedSketch)(blueprint, empty_sketch)
    return LimitedFrequencySketch(blueprint) if limited else FrequencySketch(blueprint)


class FrequencySketch(SampledChanges, Sketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._layout = layout = FrequencyLayout.of(blueprint)
        self._whole = Totals(layout)  # of the weights' whole steps
        self._remainders = Totals(layout)  # of the rest, in finer steps
        self._names = NameSample(layout.name_sample, layout.name_bytes)

    def update(self, events: Events) -> None:
        for start in range(0, len(events), _CHUNK):
            chunk = events[start : start + _CHUNK]
            keys = event_keys(chunk)
            self._add(hashes := hash_keys(keys, self._layout.seed), chunk)
            if self._layout.name_sample:
                self._names.add(keys, hashes, chunk.units)

    def _add(self, hashes: NDArray[np.uint64], events: Events) -> None:
        if self._layout.max_weight is None:
            self._whole.add(hashes, np.ones(len(events), np.int64))
            return
        steps = self._clamped(events, self._layout.max_weight) / self._layout.step
        self._whole.add(hashes, (whole := np.trunc(steps)).astype(np.int64))
        if (remainders := np.rint((steps - whole) * _FINER).astype(np.int64)).any():
            rows = slice(None) if remainders.all() else remainders != 0
            self._remainders.add(hashes[rows], remainders[rows])

    def _clamped(self, events: Events, bound: float) -> NDArray[np.float64]:
        return np.fmin(np.fmax(events.array("weight"), -bound, dtype=np.float64), bound)

    def _rounded(self) -> Totals:
        """Each total is rounded once. Rounding each event would make small weights vanish."""
        if not (rest := self._remainder_state()):
            return self._whole
        rounded = Totals(self._layout)
        rounded.absorb(self._whole.state())
        steps = {name: in_whole_steps(each, _FINER) for name, each in rest.items()}
        rounded.absorb(steps | {"tags": rest["tags"]})
        return rounded

    def _remainder_state(self) -> Arrays:
        return self._remainders.state() if self._remainders.sums.any() else {}

    def key_sample(self) -> UniverseSubsample:
        return self._rounded().levels.sample

    def sensitivity(self) -> dict[str, Sensitivity]:
        """Each part declares its own. Two totals that are within k whole steps of each other stay
        so when both are rounded, so rounding adds nothing.

        An event also moves one of the sums by its weight. One name may enter the sample of names,
        and one may leave it.
        """
        steps, shares = self._layout.max_steps, self._layout.shares
        counters, sums, level_sets, depths, names = 0.55, 0.05, 0.38, 0.02, 0.3
        if shares:
            counters, sums = 0.92 * shares["counts"], 0.08 * shares["counts"]
            level_sets, depths = 0.95 * shares["level_sets"], 0.05 * shares["level_sets"]
            names = shares["names"]
        bounds = {
            **self._whole.counts.sensitivity(counters),
            **self._whole.levels.sensitivity(level_sets, depths),
            "sums": Sensitivity(steps, steps**2, sums),
            "names": Sensitivity(2, 2, names * bool(self._layout.name_sample)),
        }
        return self._with_changes({name: bound for name, bound in bounds.items() if bound.share})

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        return self._rounded().statistics()

    def naming(self) -> Naming | None:
        sample = self._layout.name_sample
        return Naming("names", sample=sample) if sample else None

    def candidates(self) -> tuple[Keys, NDArray[np.int64]]:
        counts = self._names.counts()
        return Keys.of(counts), np.fromiter(counts.values(), np.int64, len(counts))

    def state(self) -> Arrays:
        rest = {_REMAINDER + name: each for name, each in self._remainder_state().items()}
        return {**self._whole.state(), **rest, **self._names.state()}

    def absorb(self, state: Arrays) -> None:
        self._whole.absorb(state)
        if rest := under(_REMAINDER, state):
            self._remainders.absorb(rest)
        self._names.absorb(state)
