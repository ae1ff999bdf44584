"""A labelled release as one that has no labels: of a segment, or of all of them together."""

from dataclasses import replace

from hushsketch.core.bounding_loss import MID_PERIOD, OF_LIMIT
from hushsketch.core.comparing import exact_variance, with_variance
from hushsketch.core.released import Released
from hushsketch.sketches.frequency.key_counts import KEY_COUNTS, key_counts
from hushsketch.sketches.frequency.layout import NETS, FrequencyLayout

COUNTS_ONLY = {"counts": 1.0, "level_sets": 0.0, "names": 0.0}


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
    if KEY_COUNTS in facts:
        facts[KEY_COUNTS] = facts[KEY_COUNTS][place : place + 1]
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
    counts = [count for segment in key_counts(released) for count in segment]
    facts = {KEY_COUNTS: [counts] if counts else [], MID_PERIOD: released.facts.get(MID_PERIOD)}
    return replace(released, blueprint=whole, statistics=statistics, names=names, facts=facts)
