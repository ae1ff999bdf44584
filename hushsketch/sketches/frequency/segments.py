"""A frequency sketch for each label. An event reaches only one, so they share a sensitivity."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.sketch import Blueprint, Naming, Sensitivity, Sketch, add_counters
from hushsketch.core.tokens import joined, prefixes, stacked, sums_by, tokens_of
from hushsketch.privacy.bounding.keyed import Entries, KeyedSketch
from hushsketch.sketches.frequency.layout import NETS, FrequencyLayout
from hushsketch.sketches.frequency.limited_sketch import HASH_BYTES
from hushsketch.support.packing import Arrays

_LABEL_BYTES = 4


class _Segments(Sketch):
    def __init__(self, blueprint: Blueprint, empty: Callable[[Blueprint], Any]) -> None:
        super().__init__(blueprint)
        self._layout = layout = FrequencyLayout.of(blueprint)
        alone = replace(layout, labels=None).blueprint()
        self._segments = [empty(alone) for _ in layout.labels or ()]

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        return _stacked([segment.statistics() for segment in self._segments])

    def state(self) -> Arrays:
        return _numbered(segment.state() for segment in self._segments)

    def absorb(self, state: Arrays) -> None:
        for segment, own in self._with_own(state):
            segment.absorb(own)

    def naming(self) -> Naming | None:
        naming = self._segments[0].naming()
        return naming and replace(naming, sample=naming.sample * len(self._segments))

    def candidates(self) -> tuple[Keys, NDArray[np.int64]]:
        """A name is its label's place, a colon, and the name within that segment."""
        names, weights = zip(*(each.candidates() for each in self._segments), strict=True)
        marks = (Keys.of([f"{n}:"])[np.zeros(len(each), np.intp)] for n, each in enumerate(names))
        return stacked([*map(joined, marks, names)]), np.concatenate(weights)

    def kept_for_next(self) -> Arrays:
        return _numbered(segment.kept_for_next() for segment in self._segments)

    def changes_since(self, kept: Arrays) -> dict[str, NDArray[np.int64]]:
        return _stacked([segment.changes_since(own) for segment, own in self._with_own(kept)])

    def _with_own(self, arrays: Arrays) -> Iterator[tuple[Any, Arrays]]:
        names = [label.removeprefix("0:") for label in arrays if label.startswith("0:")]
        for place, segment in enumerate(self._segments):
            yield segment, {name: arrays[f"{place}:{name}"] for name in names}

    def _divide(self, events: Events, labels: NDArray[Any]) -> None:
        order = np.argsort(labels, kind="stable")
        edges = np.searchsorted(labels[order], range(1, len(self._segments)))
        for segment, rows in zip(self._segments, np.split(order, edges), strict=True):
            if len(rows):
                segment.update(events[rows])


class SegmentedSketch(_Segments):
    def update(self, events: Events) -> None:
        self._divide(events, events.array("label"))

    def sensitivity(self) -> dict[str, Sensitivity]:
        return self._segments[0].sensitivity()


class LimitedSegmentedSketch(_Segments, KeyedSketch):
    """A unit's totals are by label and key. The label's place follows a key's hash."""

    def __init__(self, blueprint: Blueprint, empty: Callable[[Blueprint], Any]) -> None:
        super().__init__(blueprint, empty)
        self.keying = self._segments[0].keying
        self._nets = np.zeros(len(self._segments), np.int64)

    def entries(self, events: Events) -> Entries:
        entries = self._segments[0].entries(events)
        hashes, names = _cut(entries.keys, 0)
        labels = tokens_of(events.array("label").astype("<u4"))
        return entries._replace(keys=joined(hashes, labels, names))

    def cells(self, keys: Keys) -> NDArray[np.int64]:
        stride = self._layout.width * (1 + (self._layout.universes or 0))
        return self._segments[0].cells(keys) + labels_of(keys) * stride

    def update(self, events: Events) -> None:
        keys = events.keys("key")
        labels, plain = labels_of(keys), joined(*_cut(keys, _LABEL_BYTES))
        add_counters(self._nets, sums_by(labels, events.array("amount"), len(self._nets)))
        self._divide(Events({**events.columns, "key": plain}), labels)

    def unit_sensitivity(self, length: int, total: int) -> dict[str, Sensitivity]:
        """A segment's total can take all of a unit's magnitudes."""
        bounds = self._segments[0].unit_sensitivity(length, total)
        if not self._layout.has_counts:
            return bounds
        return bounds | {NETS: Sensitivity(total, total**2, bounds["counters"].share / 10)}

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        return super().statistics() | ({NETS: self._nets.copy()} if self._layout.has_counts else {})

    def state(self) -> Arrays:
        return {**super().state(), NETS: self._nets.copy()}

    def absorb(self, state: Arrays) -> None:
        super().absorb(state)
        add_counters(self._nets, state[NETS])


def labels_of(keys: Keys) -> NDArray[np.int64]:
    return prefixes(_cut(keys, 0)[1], _LABEL_BYTES).view("<u4")[:, 0].astype(np.int64)


def _stacked(each: list[dict[str, NDArray[np.int64]]]) -> dict[str, NDArray[np.int64]]:
    return {name: np.stack([statistics[name] for statistics in each]) for name in each[0]}


def _numbered(each: Iterable[Arrays]) -> Arrays:
    return {f"{n}:{name}": array for n, own in enumerate(each) for name, array in own.items()}


def _cut(keys: Keys, gap: int) -> tuple[Keys, Keys]:
    """The hash, and what lies this far past it."""
    middle = keys.starts + HASH_BYTES
    return Keys(keys.data, keys.starts, middle), Keys(keys.data, middle + gap, keys.ends)
