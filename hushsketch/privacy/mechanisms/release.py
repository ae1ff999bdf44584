"""The one door: the only function that turns exact sketches into something publishable."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from functools import partial
from typing import Any

from hushsketch.core.bounding_loss import SIZES
from hushsketch.core.events import Keys
from hushsketch.core.registry import sketch_type
from hushsketch.core.released import RUNNING, Released
from hushsketch.core.sketch import Sketch
from hushsketch.core.summary import Guarantee, Summary
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding.table import KEYS, ROWS, Parted, choosing, limited_parts
from hushsketch.privacy.mechanisms.changes import Predecessor
from hushsketch.privacy.mechanisms.noise import with_noise
from hushsketch.privacy.mechanisms.running import RunningSketch
from hushsketch.privacy.mechanisms.running_rows import RunningRows
from hushsketch.privacy.mechanisms.running_span import RunningSpan
from hushsketch.privacy.mechanisms.selection import NAMES, can_name, select_names, select_rows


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
        span = running.of(name, sketch) if running else None
        changes = partial(predecessor.replace_with, name) if predecessor else None
        released[name] = own = _noised(sketch, allowances[name], span, changes)
        if running:
            released[name] = replace(own, facts={**own.facts, RUNNING: running.facts(name)})
    if running:
        running.advance(released)
    return Summary(job, start, end, tier, guarantee, released, titles=titles or {})


def _noised(
    sketch: Sketch,
    allowance: Allowance,
    running: RunningSketch | None,
    changes: Callable[[Sketch], Any] | None,
) -> Released:
    statistics, choices, limits = {}, {}, {}
    # Every candidate for a limit has the same shares, so a choice changes only the noise's scales.
    slices = allowance.slices(sketch.sensitivity())
    for name, part in limited_parts(sketch).items():
        limit, prefix, choices[name] = part.bounder.limit, name and f"{name}/", 0
        if limit.auto:
            sizes = with_noise(part.sizes(), allowance.noises(sketch.sensitivity())[prefix + SIZES])
            amount = sum(each.amount for label, each in slices.items() if label.startswith(prefix))
            own = Allowance(allowance.pure, Fraction(amount), limit.windows)
            choose = partial(limit.choose, allowance=own)
            choices[name] = running.choice(name, sizes, choose) if running else choose(sizes)
            statistics[prefix + SIZES] = sizes
        limits[name] = float(limit.values[choices[name]])
    sketch, facts = choosing(sketch, choices), dict[str, Any]()
    bounds, names = sketch.sensitivity(), tuple[str, ...]()
    noises, distinct = allowance.noises(bounds), tuple(sorted(set(limits.values())))
    if isinstance(sketch, Parted):
        facts = {"limits": {name: [limit] for name, limit in limits.items()}} if limits else {}
        if isinstance(running, RunningRows):
            names, rows, more = running.rows(sketch, allowance)
            return Released(sketch.blueprint, statistics | rows, names, 1, distinct, facts | more)
        if sketch.selecting is not None:
            statistics[KEYS] = with_noise(sketch.key_count(), noises[KEYS])
            found = select_rows(sketch, allowance, statistics[KEYS])
            statistics[f"{sketch.selecting}/{ROWS}"] = found.counts
            sketch, names = sketch.naming(Keys.of(found.names)), found.names
            facts |= {"threshold": found.threshold, "full": found.full}
    elif NAMES in slices and can_name(sketch):
        names = select_names(sketch, slices[NAMES])
    kind = sketch_type(sketch.blueprint.kind)
    changed, link = changes(sketch) if changes else ({}, {})
    for name, exact in {**sketch.statistics(), **changed}.items():
        if running and not kind.is_nonlinear(name):
            statistics[name] = running.noisy(name, exact, bounds[name], slices[name])
        else:
            statistics[name] = with_noise(exact, noises[name])
    return Released(sketch.blueprint, statistics, names, limits=distinct, facts=facts | link)
