"""What each sketch is given of a file of test data, once its units are bounded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from hushsketch.core.events import Events
from hushsketch.core.exact import Oracle
from hushsketch.ingest.batch import Parsed
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.privacy.bounding.contributions import CAPPED, Contributions
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.support.instants import FOREVER, to_millis
from hushsketch.support.store import MemoryStore
from hushsketch.tools.evaluate.sample import RecordsByTime, Window, usable_events


class _Given(NamedTuple):
    tier: int
    start: int
    contributions: Contributions


class LimitedSample:
    def __init__(self, design: Design, offered: RecordsByTime) -> None:
        self._design, self._offered = design, offered
        self.counts = Counter[str]()
        self._given = defaultdict[tuple[str, str], list[_Given]](list)  # by sketch and part
        if design.job.privacy.unit:
            stage = BoundingStage(design, MemoryStore(), self.counts)
            stage.add(offered.parsed)
            for cell, contributions in stage.contributions(FOREVER):
                start = design.schedule.span(cell.window, cell.tier)[0]
                self._given[cell.sketch, cell.part].append(_Given(cell.tier, start, contributions))

    def fill(self, state: WindowState, window: Window) -> None:
        if self._design.job.privacy.unit is None:
            state.update(self._offered.within(window))
        for sketch, part in list(self._given):
            for contributions in self._within(sketch, part, window):
                state.add(sketch, part, contributions)

    def kept_share(self, sketch: str, part: str) -> float:
        sums = [
            each.contributions.kept_and_lost for each in self._given[sketch, part] if not each.tier
        ]
        kept, lost = np.sum([(0, 0), *sums], axis=0)
        return float(kept / (kept + lost)) if lost else 1.0

    def holds_every_unit_whole(self, sketch: str, part: str) -> bool:
        return not any(each.contributions.lengths[1:].any() for each in self._given[sketch, part])

    def events(
        self, sketch: str, window: Window, limits: Mapping[str, float], oracle: Oracle
    ) -> Events:
        """What these limits, by part, and `max_events` left of the window, for the oracle."""
        recorded = usable_events(self._offered.within(window), sketch)
        if self._design.job.privacy.unit is None:
            return recorded
        candidates, parts = self._design.limits.get(sketch, {}), {}
        depths = {part: candidates[part].values.index(limit) + 1 for part, limit in limits.items()}
        for part, depth in {**depths, CAPPED: 1}.items():
            layers = (each.layers[:depth] for each in self._within(sketch, part, window))
            batches = [
                Parsed(np.zeros(len(events), np.int64), None, {sketch: _in_every_layer(events)}, {})
                for events in chain(*layers)
                if events is not None
            ]
            if batches:
                parts[part] = Parsed.concatenate(batches).events[sketch]
        capped = parts.pop(CAPPED, recorded[:0])
        if not limits or (not parts and "" in limits):
            return capped
        is_keyed = any(each.range for each in self._design.job.sketches[sketch].limits().values())
        return oracle.restored(parts, recorded, capped) if is_keyed else parts[""]

    def _within(self, sketch: str, part: str, window: Window) -> Iterable[Contributions]:
        for tier, start, contributions in self._given[sketch, part]:
            if not (window.start and window.end):
                yield contributions
            elif part == CAPPED:  # a longer span is the sum of its windows
                if to_millis(window.start) <= start < to_millis(window.end):
                    yield contributions
            elif (tier, start) == (window.tier, to_millis(window.start)):
                yield contributions


def _in_every_layer(events: Events) -> Events:
    return replace(events, columns={n: c for n, c in events.columns.items() if n != "missed"})
