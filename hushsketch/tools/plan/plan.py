"""A job's plan. It reads neither the source nor the sink."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from hushsketch.config.job import Job
from hushsketch.core.forecast import Forecast, Margin, Trial
from hushsketch.core.reader import Reader
from hushsketch.core.registry import MissingHook, open_reader, sketch_type
from hushsketch.core.released import Released
from hushsketch.core.settings import SketchConfig
from hushsketch.core.sketch import Sketch
from hushsketch.core.summary import Guarantee, Summary, encode
from hushsketch.ingest.lookups.loading import tables_of
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import naming_rules, tier_budget
from hushsketch.tools.plan.costs import UsualCost, usual_costs, whole_budget
from hushsketch.tools.plan.target import Target, target_of
from hushsketch.tools.plan.traps import Caution, traps

_ONE_SIDED = 1.645  # standard deviations that noise stays above 95% of the time
_STATE_HEADER = 1024  # at most
_DAY = 86_400_000


@dataclass(frozen=True)
class Tier:
    length: str | None  # None for an undated file
    windows: float  # how many of the shortest windows it spans
    per_day: float | None
    share: float  # of the job's budget
    sliding: bool = False


@dataclass(frozen=True)
class StatisticPlan:
    statistic: str
    share: float  # of the job's budget, in the first tier
    amount: float  # of epsilon or of rho, in the first tier
    noise: str
    scale: float  # in the statistic's own integers


@dataclass(frozen=True)
class SketchPlan:
    kind: str
    share: float  # of the job's budget, over all tiers
    spending: list[StatisticPlan]
    state_bytes: int
    summary_bytes: int
    errors: list[Margin]
    note: str
    smallest_count: int | None  # None for a type with no forecast
    smallest_named: int | None  # with `top_keys: true`
    limit: float | str | None = None
    target: Target | None = None


@dataclass(frozen=True)
class Plan:
    job: str
    guarantee: Guarantee
    rho: float | None  # None under pure differential privacy
    tiers: list[Tier]
    events: int | None  # expected in a window
    costs: list[UsualCost]
    sketches: dict[str, SketchPlan]
    state_bytes: int
    summary_bytes: int
    traps: list[Caution]
    running_growth: float | None = None  # the noise of a whole running span, over one window's

    @classmethod
    def of(
        cls,
        job: Job,
        events: int | None = None,
        error: float | None = None,
        units: int | None = None,
    ) -> "Plan":
        """`error` is a target for the largest rows, and `units` a guess at one's size."""
        tables_of(job)  # so that a wrong one is refused here too
        design = Design.of(job).latest
        job = design.job
        fixed = design.with_fixed_limits(0)
        empty = fixed.empty_sketches()
        noise = _released(fixed, empty)
        sketches = {}
        for name, sketch in empty.items():
            each = _sketch_plan(fixed, name, sketch, noise, events)
            if error and each.errors:
                each = replace(each, target=target_of(fixed, name, each.errors[0], error, units))
            sketches[name] = each
        return cls(
            job.name,
            job.guarantee,
            whole_budget(design) if job.privacy.delta else None,
            _tiers(design),
            events,
            usual_costs(design),
            sketches,
            sum(sketch.state_bytes for sketch in sketches.values()),
            len(encode(noise)),
            traps(design),
            _running_growth(design),
        )


def _released(design: Design, sketches: Mapping[str, Sketch]) -> Summary:
    job, running = design.job, design.trial_span()
    return release(sketches, design.allowances, job.guarantee, job.name, running=running)


def _running_growth(design: Design) -> float | None:
    if design.schedule.running is None:
        return None
    c = design.longest_filter()
    return math.hypot(*c.buffers.inverse_column(c.windows).cumsum())


def _tiers(design: Design) -> list[Tier]:
    if (time := design.job.time) is None:
        return [Tier(None, 1, None, 1)]
    whole = whole_budget(design)
    shares = (tier_budget(design, tier) / whole for tier in range(design.schedule.tiers))
    tiers = zip(time.lengths, shares, design.schedule.overlaps, strict=True)
    return [
        Tier(str(each), each.millis / time.window.millis, n * _DAY / each.millis, share, n > 1)
        for each, share, n in tiers
    ]


def _sketch_plan(
    design: Design, name: str, sketch: Sketch, noise: Summary, events: int | None
) -> SketchPlan:
    released, allowance = noise.sketches[name], design.allowances[name]

    def read(made_up: Sketch) -> Reader:
        own = replace(design, blueprints={name: made_up.blueprint})  # it may be of another shape
        (bounded := own.empty_sketch(name)).whole().merge(made_up)
        return open_reader(_released(own, {name: bounded}).sketches[name])

    trial = Trial(sketch.blueprint, open_reader(_typical(released, sketch)), read, events)
    try:
        outlook = sketch_type(trial.blueprint.kind).load("forecast")(
            design.job.sketches[name], trial
        )
    except MissingHook as missing:
        outlook = Forecast([], f"its errors, and any growth of its state, are unknown: {missing}")
    noises = {statistic: noisy.noises[0] for statistic, noisy in released.statistics.items()}
    smallest_named = None
    if naming := sketch.naming():
        rule = naming_rules(design, at_end=True)[name]
        # Past its size, a sample of names holds only this share of a window's events.
        sampled = min(naming.sample / (events or 1), 1) if naming.sample else 1
        spread = math.sqrt(rule.noise.variance + rule.threshold * (1 - sampled))
        noises.setdefault(naming.statistic, rule.noise)
        smallest_named = math.ceil(
            (rule.threshold + _ONE_SIDED * spread) / (naming.steps * sampled)
        )
    parts = allowance.slices(sketch.sensitivity())
    if name in design.change_shares:  # a trial has no window before it, and so publishes none
        noises = allowance.noises(sketch.sensitivity()) | noises
    amounts, whole = {key: float(parts[key].amount) for key in noises}, whole_budget(design)
    spending = [
        StatisticPlan(key, amounts[key] / whole, amounts[key], n.distribution, n.scale)
        for key, n in noises.items()
    ]
    fixed = _STATE_HEADER + sum(array.nbytes for array in sketch.state().values())
    copies = max((len(each.values) for each in design.limits.get(name, {}).values()), default=1)
    return SketchPlan(
        sketch.blueprint.kind,
        float(allowance.amount / tier_budget(design, 0)),
        spending,
        copies * (fixed + outlook.growth),
        len(encode(replace(noise, sketches={name: released}))),
        outlook.errors,
        outlook.note,
        # Twice the margin: noise rarely takes more than one, and the interval reaches down another.
        max(math.ceil(2 * outlook.errors[0].events), 1) if outlook.errors else None,
        smallest_named,
        _limit(design.job.sketches[name]),
    )


def _limit(config: SketchConfig) -> float | str | None:
    """Of a table, `auto` if any measure has that."""
    values = [request.value for request in config.limits().values()]
    return "auto" if "auto" in values else next(iter(values), None)


def _typical(released: Released, empty: Sketch) -> Released:
    """Every noise draw is set to zero, so that margins don't vary from one plan to the next."""
    exact = empty.statistics()
    statistics = {
        name: replace(noisy, values=exact.get(name, 0 * noisy.values))
        for name, noisy in released.statistics.items()
    }
    return replace(released, statistics=statistics)
