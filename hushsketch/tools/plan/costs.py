"""What a job costs someone whose data spans several of its budgets."""

from dataclasses import dataclass

from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import spending_of, tier_budget
from hushsketch.support.instants import BEGINNING, FOREVER

_DAY = 86_400_000
_EVENTS = (1, 2, 10, 100)
_PERIODS = (1, 2, 10)
_HORIZONS = {"a day": _DAY, "30 days": 30 * _DAY, "a year": 365 * _DAY}


@dataclass(frozen=True)
class UsualCost:
    budgets: int  # periods of one unit, or events of one person
    epsilon: float
    delta: float
    span: str | None = None


def usual_costs(design: Design) -> list[UsualCost]:
    job, schedule = design.job, design.schedule
    spans: dict[int, str | None] = dict.fromkeys(_PERIODS if job.privacy.unit else _EVENTS)
    if job.privacy.unit and schedule.periods is None:
        spans = {1: "the whole job"}
    elif schedule.periods:
        length = schedule.periods.length.millis
        spans |= {-(-h // length): name for name, h in _HORIZONS.items() if h > 1.5 * length}
        if schedule.start != BEGINNING and schedule.end != FOREVER:
            whole = schedule.periods.index(schedule.end - 1) + 1
            spans = {n: name for n, name in spans.items() if n < whole} | {whole: "the whole job"}
    spending = spending_of(design)
    return [UsualCost(n, *spending.over(n), spans[n]) for n in sorted(spans)]


def whole_budget(design: Design) -> float:
    """Of all its tiers together: rho or, under pure differential privacy, epsilon."""
    return float(sum(tier_budget(design, tier) for tier in range(design.schedule.tiers)))
