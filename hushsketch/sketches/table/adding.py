"""A table's sum over windows, with a row for each key that any of them holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hushsketch.core.limit_statistics import NEWCOMERS, SECOND
from hushsketch.core.released import BEFORE, LARGEST, RUNNING, TO_DATE, Released, add_released
from hushsketch.sketches.table.bounded import BEFORE_NAMED, presence, selections
from hushsketch.sketches.table.layout import (
    CORRECTED,
    FINDER,
    FROM_START,
    LUCK,
    PARAMS,
    measures_of,
    what_is_counted,
)
from hushsketch.sketches.table.rows import TableRows


def added_rows(parts: Sequence[Released]) -> Released:
    names, facts = sorted({name for part in parts for name in part.names}), dict[str, Any]()
    blueprint, count = parts[0].blueprint, len(parts[0].blueprint.params["keys"] or names)
    places: list[Any] = [slice(None)] * len(parts)
    if is_found := blueprint.params["keys"] is None:
        index = {name: row for row, name in enumerate(names)}
        places = [[index[name] for name in part.names] for part in parts]
    if _is_from_start(parts):
        first = parts[0].facts
        facts[FROM_START] = first.get(FROM_START) or first[RUNNING].get("windows", True)
    elif largest := _largest_parts(parts, places, count):
        facts[LARGEST] = largest
    if is_found:
        parts = [*map(caught_up, parts)]
    for fact in (LUCK, CORRECTED, BEFORE_NAMED):
        if sums := _row_sums([part.facts.get(fact, {}) for part in parts], places, count):
            facts[fact] = sums
    if is_found:
        facts |= _naming_facts(parts, places, count)
        parts = [_spread(*pair, count) for pair in zip(parts, places, strict=True)]
    if limits := [part.facts["limits"] for part in parts if "limits" in part.facts]:
        facts["limits"] = {
            name: sorted({limit for each in limits for limit in each.get(name, ())})
            for name in limits[0]
        }
    alike = [replace(p.blueprint, params=what_is_counted(p.blueprint.params)) for p in parts]
    total = add_released(
        [replace(p, blueprint=b) for p, b in zip(parts, alike, strict=True)], PARAMS
    )
    own = {name: blueprint.params[name] for name in total.blueprint.params}
    return replace(total, blueprint=replace(total.blueprint, params=own), facts=facts)


def _is_from_start(parts: Sequence[Released]) -> bool:
    """Whether their counts of newcomers add up to the distinct units."""
    first, *later = (part.facts for part in parts)
    starts = first.get(FROM_START) or first.get(RUNNING, {}).get("place") == 0
    have_twins = all(any(f"{NEWCOMERS}/" in name for name in part.statistics) for part in parts)
    return bool(starts and have_twins and all(each.get(TO_DATE) for each in later))


def _largest_parts(parts: Sequence[Released], places: list[Any], count: int) -> dict[str, Any]:
    """For each count of units and each row: the value and the deviation of its largest part."""
    layouts, fact = measures_of(parts[0].blueprint.params), {}
    for name in (n for n, layout in layouts.items() if not layout.is_additive and n != FINDER):
        best = np.zeros((2, count))
        for part, rows in zip(parts, places, strict=True):
            own = np.zeros((2, count))
            own[:, rows] = TableRows(part).largest_part(name)
            best = np.where(own[0] - own[1] > best[0] - best[1], own, best)
        fact[name] = best.round(3).tolist()
    return fact


def _row_sums(facts: list[dict[str, Any]], places: list[Any], count: int) -> dict[str, Any]:
    """By measure, of facts whose last axis has a place for each of their part's rows."""
    sums: dict[str, Any] = {}
    for fact, rows in zip(facts, places, strict=True):
        for name, own in fact.items():
            sums.setdefault(name, np.zeros((*np.shape(own)[:-1], count)))[..., rows] += own
    return {name: each.tolist() for name, each in sums.items()}


def _naming_facts(parts: Sequence[Released], places: list[Any], count: int) -> dict[str, Any]:
    present, selected = np.zeros((2, count), int)
    for part, rows in zip(parts, places, strict=True):
        present[rows] += presence(part)
        selected[rows] += selections(part)
    return {
        "present": present.tolist(),
        "selections": selected.tolist(),
        "threshold": max(part.facts["threshold"] for part in parts),
        "full": any(part.facts["full"] for part in parts),
        "closed": any(part.facts.get("closed") for part in parts),
        BEFORE: {
            name: max(part.facts.get(BEFORE, {}).get(name, 0) for part in parts)
            for name in {name for part in parts for name in part.facts.get(BEFORE, ())}
        },
    }


def caught_up(window: Released) -> Released:
    """For a total to date: with what its new rows had before they were named."""
    if not window.facts.get(TO_DATE):
        return window
    statistics = {n: s for n, s in window.statistics.items() if not n.endswith(f"/{BEFORE}")}
    variances = {}
    for name, noisy in statistics.items():
        # It is measured once, so it stands in for a second measurement; see `under_second`.
        if before := window.statistics.get(f"{name.replace(SECOND, '')}/{BEFORE}"):
            statistics[name] = replace(noisy, values=noisy.values + before.values)
            variances[name] = before.variance
    present = 1 + window.facts[RUNNING]["place"] * selections(window)
    facts = {**window.facts, "present": present, BEFORE: variances}
    name = (params := window.blueprint.params)["selecting"]
    if before := window.statistics.get(f"{name}/rows/{BEFORE}"):
        facts[BEFORE_NAMED] = {name: before.values.sum(axis=1) * measures_of(params)[name].step}
    return replace(window, statistics=statistics, facts=facts)


def _spread(released: Released, places: list[int], rows: int) -> Released:
    """With its rows at these places among more."""
    statistics = dict(released.statistics)
    for name, noisy in statistics.items():
        if noisy.values.ndim == 2:
            values = np.zeros((rows, noisy.values.shape[1]), np.int64)
            values[places] = noisy.values
            statistics[name] = replace(noisy, values=values)
    return replace(released, statistics=statistics)
