"""What it takes to bring a sketch's largest rows within a target error."""

import math
from dataclasses import dataclass

from hushsketch.core.forecast import Margin
from hushsketch.privacy.accounting.composition import least_epsilon
from hushsketch.privacy.bounding.series import pace_of
from hushsketch.privacy.publication.design import Design
from hushsketch.support.durations import Duration
from hushsketch.tools.plan.costs import whole_budget

# Of what its limit allows. A limit that cuts few units is about twice what most of them have.
USUAL_FILL = 0.5


@dataclass(frozen=True)
class Target:
    """Each of `units`, `epsilon` and `window` reaches the target with the others as they are.

    All three are None if the sketch's shape alone misses it. The last two need a guess at a row.
    """

    error: float
    question: str
    units: int | None = None  # in one row of a window; events, in a job that has no unit
    expected: float | None = None  # the error with the units that were guessed
    epsilon: float | None = None
    window: str | None = None


def target_of(design: Design, name: str, margin: Margin, error: float, units: int | None) -> Target:
    """`design` has the limits that `margin` is for."""
    noise = margin.margin / _of_a_unit(design, name, margin)  # in units
    expected = units and math.hypot(noise / units, margin.approximation)
    if error <= margin.approximation:
        return Target(error, margin.question, expected=expected)
    needed = noise / math.sqrt(error**2 - margin.approximation**2)
    if not units:
        return Target(error, margin.question, math.ceil(needed))
    factor, privacy, time = needed / units, design.job.privacy, design.job.time
    epsilon = privacy.epsilon * factor
    if privacy.delta:
        names_keys = any(each.selects_names() for each in design.job.sketches.values())
        epsilon = least_epsilon(whole_budget(design) * factor**2, privacy.delta / (1 + names_keys))
    window = time and Duration(math.ceil(factor * time.window.count), time.window.unit)
    longer = str(window) if window and factor > 1 else None
    return Target(error, margin.question, math.ceil(needed), expected, epsilon, longer)


def _of_a_unit(design: Design, name: str, margin: Margin) -> float:
    """What one adds to a row, if it is active in every window of its budget period."""
    schedule, limits = design.schedule, design.limits.get(name, {})
    limit = limits.get("") or limits.get(margin.question.split(",")[0])
    if limit is None:
        events = design.job.guarantee.max_events if design.job.privacy.unit else 1
        return margin.per_event * max(USUAL_FILL * events, 1) / _windows(design)
    amount = limit.values[0] * (margin.per_event if limit.counts_events else 1)
    power = pace_of(schedule, 0, 0, 0, limit, False).power
    return USUAL_FILL * amount / _windows(design) ** (1 / power)


def _windows(design: Design) -> int:
    return (design.job.privacy.unit and design.schedule.windows_in_a_period()) or 1
