"""Adds up summaries of disjoint spans."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast

from hushsketch.core.draws import covariance
from hushsketch.core.limit_statistics import CANDIDATES, LOSS_UNSEEN, PERIODS
from hushsketch.core.registry import find_type
from hushsketch.core.released import (
    RUNNING,
    RUNNING_SPANS,
    TO_DATE,
    Noise,
    Noisy,
    Released,
    add_released,
)
from hushsketch.core.second_limit import SECONDS, aligned, summed_seconds
from hushsketch.core.summary import Summary
from hushsketch.support.errors import QueryError


def added(summaries: Iterable[Summary]) -> Summary:
    """Give them oldest first. Across an edit, it has the weaker guarantee."""
    total, next_places = None, set[tuple[str, str, int]]()
    for summary in summaries:
        parts = {name: summary._part(name) for name in summary}
        for name, part in parts.items():
            running = part.facts.get(RUNNING)
            place = running and (name, running["span"], running["place"])
            if place and (place in next_places or not place[2]):
                next_places.add((*place[:2], place[2] + 1))
                parts[name] = replace(part, facts={**part.facts, TO_DATE: bool(place[2])})
        total = _joined(total, summary, parts) if total else summary
    assert total is not None
    sums = {name: _correlated(s) if s.windows > 1 else s for name, s in total.sketches.items()}
    return replace(total, sketches=sums)


def naming_spans(released: Released) -> Released:
    """A saved sum forgets its draws, so comparisons must know what it may share noise with."""
    draws = (draw for noisy in released.statistics.values() for draw in noisy.draws)
    spans = sorted({cast(tuple[str, ...], draw.series)[0] for draw in draws if draw.buffers})
    if not spans or RUNNING in released.facts:
        return released
    return replace(released, facts={**released.facts, RUNNING_SPANS: spans})


def require_one_job(first: Summary, second: Summary) -> None:
    is_alike = second.guarantee == first.guarantee and set(second) == set(first)
    if not is_alike and first.edition == second.edition:
        raise QueryError(
            "these summaries have different budgets or sketches and can't be combined; "
            "combine only summaries of one job"
        )


def _joined(total: Summary, later: Summary, parts: Mapping[str, Released]) -> Summary:
    is_edited, sums = total.edition != later.edition, {}
    if not (is_edited or total.is_edited):
        require_one_job(total, later)
    for name in (name for name in parts if name in total.sketches):
        try:
            sums[name] = _sum(total._part(name), parts[name])
        except QueryError:
            if not is_edited:
                raise
    one, other = total.guarantee, later.guarantee
    return replace(
        later,
        start=total.start,
        tier=max(total.tier, later.tier),
        guarantee=replace(
            other, epsilon=max(one.epsilon, other.epsilon), delta=max(one.delta, other.delta)
        ),
        sketches=sums,
        spent=total.spent and later.spent and total.spent.followed_by(later.spent),
        is_edited=is_edited or total.is_edited,
    )


def _sum(*parts: Released) -> Released:
    found = find_type(parts[0].blueprint.kind)
    total = (found.load("reader").added if found else add_released)(aligned(parts))
    facts = {
        SECONDS: summed_seconds(parts),
        CANDIDATES: {k: v for part in parts for k, v in part.facts.get(CANDIDATES, {}).items()},
        LOSS_UNSEEN: any(part.facts.get(LOSS_UNSEEN) for part in parts),
        PERIODS: max(part.facts.get(PERIODS, 0) for part in parts),
    }
    return replace(total, facts={**total.facts, **{n: fact for n, fact in facts.items() if fact}})


def _correlated(released: Released) -> Released:
    """Under `time.running` much of the windows' noise cancels."""

    def with_joint_noise(noisy: Noisy) -> Noisy:
        if not any(draw.buffers for draw in noisy.draws):
            return noisy
        scale = math.sqrt(covariance(noisy.draws, noisy.draws))
        return replace(noisy, noises=(Noise("gaussian", scale),))

    return replace(
        released, statistics={n: with_joint_noise(s) for n, s in released.statistics.items()}
    )
