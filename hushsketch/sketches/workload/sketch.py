"""An exact histogram, released through an integer strategy matrix."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events
from hushsketch.core.sketch import COUNTER_LIMIT, Blueprint, Sensitivity, Sketch, add_counters
from hushsketch.sketches.workload.domain import Domain
from hushsketch.sketches.workload.measurements import MEASUREMENTS
from hushsketch.sketches.workload.queries import fineness_of
from hushsketch.sketches.workload.strategies import Strategy, load_strategy
from hushsketch.support.packing import Arrays


class WorkloadSketch(Sketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._domain, self._strategy, self._state_fingerprint = _unpacked(blueprint)
        self._counts = np.zeros(self._domain.cells, np.int64)

    def update(self, events: Events) -> None:
        cells = np.zeros(len(events), np.int64)
        for attribute in self._domain.attributes:
            cells *= attribute.size
            cells += attribute.locate(events.array(attribute.name))
        add_counters(self._counts, np.bincount(cells, minlength=len(self._counts)))

    def sensitivity(self) -> dict[str, Sensitivity]:
        # An event adds 1 to one cell, so the measurements move by one column of the strategy.
        return {MEASUREMENTS: self._strategy.sensitivity}

    def fineness(self) -> float:
        return fineness_of(self.blueprint.params["queries"], self._domain.shape)

    def statistics(self) -> dict[str, NDArray[np.int64]]:
        # No partial sum exceeds the number of events times the largest weight. Where that could
        # wrap, Python's integers take over, and clipping never widens a neighbour's gap.
        reach = self._counts.sum(dtype=float) * self._strategy.sensitivity.l1
        counts = self._counts if reach < COUNTER_LIMIT else self._counts.astype(object)
        measured = self._strategy.measure(counts[:, None])[:, 0]
        return {MEASUREMENTS: np.clip(measured, -COUNTER_LIMIT, COUNTER_LIMIT).astype(np.int64)}

    def state(self) -> Arrays:
        return {"counts": self._counts}

    def absorb(self, state: Arrays) -> None:
        add_counters(self._counts, state["counts"])

    def state_fingerprint(self) -> str:
        """The attributes alone, so that saved state outlives a change of strategy."""
        return self._state_fingerprint


def keeps_tables(params: Mapping[str, Any]) -> bool:
    return params.get("version", 1) > 1


def workload_sketch(blueprint: Blueprint) -> Sketch:
    if not keeps_tables(blueprint.params):
        return WorkloadSketch(blueprint)
    from hushsketch.sketches.workload.tables.sketch import TablesSketch  # it imports numba

    return TablesSketch(blueprint)


@lru_cache(maxsize=64)
def _unpacked(blueprint: Blueprint) -> tuple[Domain, Strategy, str]:
    attributes = blueprint.params["attributes"]
    return (
        Domain.load(attributes),
        load_strategy(blueprint.params["strategy"], blueprint.constants),
        Blueprint(blueprint.kind, {"attributes": attributes}).fingerprint,
    )
