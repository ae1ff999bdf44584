"""Exact tables, released through the parts of a union."""

import math
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import compiled
from hushsketch.core.events import Events
from hushsketch.core.sketch import COUNTER_LIMIT, Blueprint, Sensitivity, Sketch, add_counters
from hushsketch.sketches.workload.domain import Domain
from hushsketch.sketches.workload.measurements import MEASUREMENTS
from hushsketch.sketches.workload.queries import fineness_of
from hushsketch.sketches.workload.strategies.base import Integers
from hushsketch.sketches.workload.tables.queries import Axes, homes, load_queries, summed_to
from hushsketch.sketches.workload.tables.union import TableUnion
from hushsketch.support.packing import Arrays

_CHUNK = 2048  # events at a time, so that they stay in cache over all the tables


class _TableLayout:
    """Where the tables lie in the state: each that no other holds, in the order of their axes."""

    def __init__(self, blueprint: Blueprint) -> None:
        params = blueprint.params
        self.domain = domain = Domain.load(params["attributes"])
        self.union = TableUnion.load(blueprint, domain.shape)
        self.homes = homes(block.axes for block in load_queries(domain, params["queries"]))
        tables = sorted(set(self.homes.values()))
        self.shapes = {axes: [domain.attributes[a].size for a in axes] for axes in tables}
        *starts, self.cells = accumulate(map(math.prod, self.shapes.values()), initial=0)
        self.starts = dict(zip(tables, starts, strict=True))
        self.flat = (
            np.array(starts),
            np.cumsum([0, *map(len, tables)]),
            np.array([axis for axes in tables for axis in axes], np.int64),
            np.array(domain.shape),
        )
        meaning = {"attributes": params["attributes"], "tables": tables}
        self.fingerprint = Blueprint(blueprint.kind, meaning).fingerprint

    def table(self, counts: Integers, axes: Axes) -> Integers:
        home = self.homes[axes]
        start, shape = self.starts[home], self.shapes[home]
        return summed_to(counts[start : start + math.prod(shape)].reshape(shape), home, axes)


_layout_of = lru_cache(maxsize=64)(_TableLayout)


class TablesSketch(Sketch):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self._layout = _layout_of(blueprint)
        self._counts = np.zeros(self._layout.cells, np.int64)

    def update(self, events: Events) -> None:
        attributes = self._layout.domain.attributes
        places = np.array([each.locate(events.array(each.name)) for each in attributes], np.uint32)
        _count(places, *self._layout.flat, self._counts)

    def sensitivity(self) -> dict[str, Sensitivity]:
        return {MEASUREMENTS: self._layout.union.sensitivity}

    def fineness(self) -> float:
        return fineness_of(self.blueprint.params["queries"], self._layout.domain.shape)

    def statistics(self) -> dict[str, Integers]:
        # No partial sum passes the events times a column's norm before centring, which can cancel
        # most of it. Where that could wrap, Python's integers take over, and clipping never widens
        # a neighbour's gap.
        counts, measured = self._counts, []
        events = counts[: math.prod(next(iter(self._layout.shapes.values())))].sum(dtype=float)
        exact = counts if events < COUNTER_LIMIT else counts.astype(object)
        for part in self._layout.union.parts:
            gains = (2 * f.size * f.strategy.sensitivity.l1 for f in part.factors)
            table = self._layout.table(exact, part.axes)
            fits = events * part.weight * math.prod(gains) < COUNTER_LIMIT
            values = part.measure(table if fits else table.astype(object))
            measured.append(values.clip(-COUNTER_LIMIT, COUNTER_LIMIT).astype(np.int64))
        return {MEASUREMENTS: np.concatenate(measured)}

    def state(self) -> Arrays:
        return {"tables": self._counts}

    def absorb(self, state: Arrays) -> None:
        add_counters(self._counts, state["tables"])

    def state_fingerprint(self) -> str:
        """The attributes and tables alone, so that saved state outlives a change of weights."""
        return self._layout.fingerprint


@compiled()
def _count(
    places: NDArray[np.uint32],
    starts: Integers,
    firsts: Integers,
    axes: Integers,
    shape: Integers,
    counts: Integers,
) -> None:
    """Table t starts at `starts[t]`, and has the attributes `axes[firsts[t]:firsts[t + 1]]`."""
    for begin in range(0, places.shape[1], _CHUNK):
        cells = np.empty(min(_CHUNK, places.shape[1] - begin), np.uint32)
        for table in range(len(starts)):
            cells[:] = 0
            for axis in axes[firsts[table] : firsts[table + 1]]:
                size, line = np.uint32(shape[axis]), places[axis, begin:]
                for event in range(len(cells)):
                    cells[event] = cells[event] * size + line[event]
            own = counts[starts[table] :]
            for cell in cells:
                own[cell] = min(own[cell] + 1, COUNTER_LIMIT)
