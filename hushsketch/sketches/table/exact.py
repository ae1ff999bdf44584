"""A table's measures, group by group."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from heapq import nlargest

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compound import compound_key
from hushsketch.core.events import Events, Keys
from hushsketch.core.exact import Answers, Oracle, Truth
from hushsketch.core.tokens import joined
from hushsketch.sketches.table.config import TableConfig
from hushsketch.sketches.table.estimates import Floats
from hushsketch.sketches.table.layout import LONGEST_KEY, OTHERS, MeasureLayout, measures_of
from hushsketch.sketches.table.questions import TableQuestion, parse_question
from hushsketch.sketches.table.sketch import cells_of, rows_of

_LARGEST = 100  # rows, by which limits are compared, and that are listed when keys aren't public

Group = tuple[Floats, Floats]  # values, and how many times each counts


class TableOracle(Oracle):
    """`restored` gives events a row for each measure and value, with a `weight`."""

    config: TableConfig

    def truth(self, events: Events, clamp: bool = True) -> Truth:
        measures, groups = measures_of(self.blueprint.params), {}
        long = events if "measure" in events.columns else self._long(events, self.config.measures)
        keys = np.array(long.keys("row").tolist(), object)
        for place, (name, layout) in enumerate(measures.items()):
            rows, values = defaultdict(list), long.array("value")
            for row in np.flatnonzero(long.array("measure") == place).tolist():
                rows[keys[row]].append(row)
            if clamp and layout.bounds:
                values = values.clip(*layout.bounds)
            groups[name] = {key: (values[r], long.array("weight")[r]) for key, r in rows.items()}
        return partial(self._answer, groups)

    def out_of_bounds(self, events: Events) -> NDArray[np.bool_]:
        beyond = np.zeros(len(events), bool)
        for place, (name, layout) in enumerate(measures_of(self.blueprint.params).items()):
            if layout.bounds:
                long = "measure" in events.columns
                values = events.array("value" if long else f"value/{name}")
                outside = (values < layout.bounds[0]) | (values > layout.bounds[1])
                beyond |= outside & (events.array("measure") == place) if long else outside
        return beyond

    def questions_for_limits(self, events: Events, part: str) -> list[str]:
        if self.config.keys is None or len(self.config.keys) <= _LARGEST:
            return [part]
        answers = self.truth(events, False)(part, None)
        return nlargest(_LARGEST, answers, lambda label: abs(float(answers[label])))

    def restored(self, parts: Mapping[str, Events], recorded: Events, capped: Events) -> Events:
        """Under a limit, values are known only by their cells."""
        unlimited = [name for name in self.config.measures if name not in self.config.limits()]
        pieces, public = [self._long(capped, unlimited)], self.blueprint.params["keys"]
        for place, (name, layout) in enumerate(measures_of(self.blueprint.params).items()):
            if name in parts:
                entries, weights = (
                    parts[name].keys("key"),
                    parts[name].array("amount") * layout.step,
                )
                rows = joined(rows_of(entries))
                rows = Keys.of(public)[rows.data.view("<u4")] if public else rows
                values = _middles(layout)[cells_of(entries)]
                if layout.kind == "sum" and layout.bounds:  # so that no clamp changes it
                    values = np.full(len(weights), max(layout.bounds, key=abs))
                    weights = weights / values
                pieces.append(_rows(rows.tolist(), place, values, weights))
        return _together(pieces)

    def _long(self, events: Events, names: Sequence[str] | Mapping[str, object]) -> Events:
        keys, pieces = self._keys(events), [_rows([], 0, np.zeros(0), np.zeros(0))]
        for place, (name, layout) in enumerate(measures_of(self.blueprint.params).items()):
            if name in names:
                values = np.asarray(events.columns.get(f"value/{name}", np.ones(len(events))))
                rows = [row for row in np.flatnonzero(~np.isnan(values)) if keys[row] is not None]
                if layout.kind == "units":
                    assert events.units is not None
                    rows = list(
                        {(keys[row], events.units[row].tobytes()): row for row in rows}.values()
                    )
                named = [keys[row] or "" for row in rows]
                pieces.append(_rows(named, place, values[rows], np.ones(len(rows))))
        return _together(pieces)

    def _keys(self, events: Events) -> list[str | None]:
        columns = []
        for place in range(len(self.config.by)):
            column, read = events.columns[f"by{place}"], self.config.columns()[f"by{place}"]
            listed = getattr(read, "values", None)
            columns.append(np.array(listed, object)[column] if listed else column.tolist())
        if not columns:
            return [""] * len(events)
        keys = columns[0] if len(columns) == 1 else map(compound_key, zip(*columns, strict=True))
        if (public := self.blueprint.params["keys"]) is None:
            return [key if len(key.encode()) <= LONGEST_KEY else None for key in keys]
        known = set(public)
        return [key if key in known else None for key in keys]

    def _answer(
        self, groups: Mapping[str, Mapping[str, Group]], text: str, labels: Sequence[str] | None
    ) -> Answers:
        measures = measures_of(self.blueprint.params)
        asked = parse_question(text, measures)
        held, keys = groups[asked.measure.name], self.blueprint.params["keys"]
        if labels is not None:
            keys = [parse_question(label, measures).key or "" for label in labels]
        elif asked.key is not None:
            keys = [asked.key]
        elif keys is None:
            keys = nlargest(_LARGEST, held, lambda key: float(np.abs(held[key][1]).sum()))
        nothing = np.zeros(0), np.zeros(0)
        if OTHERS in keys and OTHERS not in held and self.blueprint.params["keys"] is None:
            rest = [nothing, *(held[key] for key in held.keys() - set(keys))]
            values, weights = map(np.concatenate, zip(*rest, strict=True))
            held = {**held, OTHERS: (values, weights)}
        return {
            asked.label(key, bool(self.config.by)): _value(asked, *held.get(key, nothing))
            for key in keys
        }


def _value(asked: TableQuestion, values: Floats, weights: Floats) -> float:
    """An empty group's mean and quantiles are taken to be the middle of the bounds."""
    layout, total = asked.measure, math.fsum(weights)
    if layout.kind not in ("mean", "quantiles"):
        return math.fsum(values * weights)
    if total <= 0:
        return float(np.mean(layout.bounds or 0))
    if layout.kind == "mean":
        return math.fsum(values * weights) / total
    order = np.argsort(values)
    place = np.searchsorted(np.cumsum(weights[order]), asked.quantile * total * (1 - 1e-12))
    return float(values[order][min(int(place), len(order) - 1)])


def _middles(layout: MeasureLayout) -> Floats:
    """The value that each cell stands for."""
    if layout.bins:
        return (layout.edges[1:] + layout.edges[:-1]) / 2
    return np.array(layout.bounds if layout.kind == "mean" else [1.0])


def _rows(keys: list[str], measure: int, values: Floats, weights: Floats) -> Events:
    columns = {"measure": np.full(len(keys), measure), "value": values, "weight": weights}
    return Events({"row": Keys.of(keys), **columns})


def _together(pieces: Sequence[Events]) -> Events:
    keys = Keys.of(key for piece in pieces for key in piece.keys("row").tolist())
    roles = "measure", "value", "weight"
    return Events({"row": keys} | {r: np.concatenate([p.array(r) for p in pieces]) for r in roles})
