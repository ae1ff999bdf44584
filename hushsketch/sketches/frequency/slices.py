"""A labelled release as one that has no labels: of a segment, or of all of them together."""

from dataclasses import replace
from itertools import chain

import numpy as np

from hushsketch.core.comparing import exact_variance, with_variance
from hushsketch.core.limit_statistics import OF_LIMIT
from hushsketch.core.released import Released
from hushsketch.sketches.frequency.key_counts import BY_PART, by_part
from hushsketch.sketches.frequency.layout import NETS, FrequencyLayout

COUNTS_ONLY = {"counts": 1.0, "level_sets": 0.0, "names": 0.0}
_TABLES = ("counters", "subsampled")


def with_universes(released: Released) -> Released:
    """Under a limit they are the last rows of the counters. Here they get their usual name."""
    layout = FrequencyLayout.of(released.blueprint)
    if layout.counter_rows == layout.rows:
        return released
    counters = released.statistics["counters"]
    tables = np.split(counters.values, [layout.rows], axis=-2)
    own = {n: replace(counters, values=t) for n, t in zip(_TABLES, tables, strict=True)}
    return replace(released, statistics={**released.statistics, **own})


def segment_of(released: Released, place: int) -> Released:
    layout = replace(FrequencyLayout.of(released.blueprint), labels=None)
    statistics = {
        name: noisy
        if name.startswith(OF_LIMIT)
        else replace(noisy, values=noisy.values[place, ...])
        for name, noisy in released.statistics.items()
    }
    mark = f"{place}:"
    names = tuple(name.removeprefix(mark) for name in released.names if name.startswith(mark))
    facts = dict(released.facts)
    facts |= {name: facts[name][place : place + 1] for name in BY_PART if name in facts}
    alone = layout.blueprint()
    return replace(released, blueprint=alone, statistics=statistics, names=names, facts=facts)


def all_segments_of(released: Released) -> Released:
    """Counters add. Level sets don't, since a key may be in several segments."""
    layout = FrequencyLayout.of(released.blueprint)
    whole = replace(
        layout, labels=None, universes=None, changes=None, shares=COUNTS_ONLY
    ).blueprint()
    statistics = {
        name: noisy
        if name.startswith(OF_LIMIT)
        else with_variance(
            noisy.values.sum(axis=0), len(noisy.values) * exact_variance(noisy), noisy
        )
        for name, noisy in released.statistics.items()
        if name != NETS
    }
    names = tuple(sorted({name.partition(":")[2] for name in released.names}))
    parts = {name: list(chain(*by_part(released, name))) for name in BY_PART}
    facts = {name: [each] if each else [] for name, each in parts.items()}
    return replace(released, blueprint=whole, statistics=statistics, names=names, facts=facts)
