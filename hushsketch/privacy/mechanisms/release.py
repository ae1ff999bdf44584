"""The one door: the only function that turns exact sketches into something publishable.

A sketch's release has three steps, which share its allowance through one `Meter`:

1. Under `limit: auto`, a noisy count of units by size chooses the limit (`bounding/limits.py`).
2. Keys that aren't public are named by noisy counts (`selection.py`; for a table, `found_rows.py`).
3. Every other statistic gets noise, which under `time.running` is correlated (`running.py`).
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import partial
from typing import cast

from hushsketch.core.bounding_loss import SIZES
from hushsketch.core.registry import sketch_type
from hushsketch.core.released import RUNNING, Noisy, Released
from hushsketch.core.sketch import Sketch
from hushsketch.core.summary import Guarantee, Summary
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding.table import finds_rows
from hushsketch.privacy.mechanisms.changes import Predecessor
from hushsketch.privacy.mechanisms.found_rows import found_rows
from hushsketch.privacy.mechanisms.mechanism import Meter, mechanisms_of
from hushsketch.privacy.mechanisms.running import RunningSketch
from hushsketch.privacy.mechanisms.running_rows import RunningRows
from hushsketch.privacy.mechanisms.running_span import RunningSpan
from hushsketch.privacy.mechanisms.selection import select_keys


def release(
    sketches: Mapping[str, Sketch],
    allowances: Mapping[str, Allowance],
    guarantee: Guarantee,
    job: str,
    start: datetime | None = None,
    end: datetime | None = None,
    tier: int = 0,
    titles: Mapping[str, Mapping[str, str]] | None = None,
    running: RunningSpan | None = None,
    predecessor: Predecessor | None = None,
) -> Summary:
    """Each call draws fresh noise and so spends the budget: publish one result per window.

    With `running`, this is the next window of that span. With `predecessor`, it is the window
    after that one, and takes its place.
    """
    if running and running.is_over:
        raise ValueError("the noise was scaled for fewer windows")
    released = {}
    for name, sketch in sketches.items():
        meter, span = Meter(allowances[name]), running.of(name, sketch) if running else None
        sketch, sizes, limits = _choose_limits(sketch, meter, span)
        if finds_rows(sketch):
            rows = cast(RunningRows, span).found_rows if span else found_rows
            own = rows(sketch, meter)
        else:
            own = _measure(name, sketch, meter, span, predecessor)
        by_measure = {measure: [limit] for measure, limit in limits.items() if measure}
        facts = {"limits": by_measure, **own.facts} if by_measure else dict(own.facts)
        released[name] = replace(
            own,
            statistics={**sizes, **own.statistics},
            limits=tuple(sorted(set(limits.values()))),
            facts=facts | ({RUNNING: running.facts(name)} if running else {}),
        )
    if running:
        running.advance(released)
    return Summary(job, start, end, tier, guarantee, released, titles=titles or {})


def _choose_limits(
    sketch: Sketch, meter: Meter, span: RunningSketch | None
) -> tuple[Sketch, dict[str, Noisy], dict[str, float]]:
    """The sketch under its chosen limits, the noisy sizes that chose them, and each part's limit.

    Every candidate has the same shares, so a choice changes only the later steps' noise scales.
    """
    parts, sizes, choices = sketch.limited_parts(), {}, {}
    mechanisms = mechanisms_of(sketch, meter.allowance) if parts else {}
    for name, part in parts.items():
        limit, prefix, choices[name] = part.bounder.limit, name and f"{name}/", 0
        if limit.auto:
            sizes[prefix + SIZES] = noisy = meter.measure(mechanisms[prefix + SIZES], part.sizes())
            own = (each.budget.amount for key, each in mechanisms.items() if key.startswith(prefix))
            budget = Allowance(meter.allowance.pure, sum(own, Fraction()), limit.windows)
            choose = partial(limit.choose, allowance=budget)
            choices[name] = span.choice(name, noisy, choose) if span else choose(noisy)
    limits = {name: float(parts[name].bounder.limit.values[at]) for name, at in choices.items()}
    return sketch.under_limits(choices), sizes, limits


def _measure(
    name: str,
    sketch: Sketch,
    meter: Meter,
    span: RunningSketch | None,
    predecessor: Predecessor | None,
) -> Released:
    """Of any sketch but a table that finds its rows."""
    names = select_keys(sketch, meter).names if sketch.naming() else ()
    mechanisms, kind = mechanisms_of(sketch, meter.allowance), sketch_type(sketch.blueprint.kind)
    changes, link = predecessor.replace_with(name, sketch) if predecessor else ({}, {})
    statistics = {}
    for label, exact in {**sketch.statistics(), **changes}.items():
        if span and not kind.is_nonlinear(label):
            statistics[label] = span.measure(meter, mechanisms[label], exact)
        else:
            statistics[label] = meter.measure(mechanisms[label], exact)
    return Released(sketch.blueprint, statistics, names, facts=link)
