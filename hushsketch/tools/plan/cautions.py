"""What in a plan deserves a second look."""

import math
from collections.abc import Iterator

from hushsketch.support.text import format_number
from hushsketch.tools.plan.plan import Plan, SketchPlan
from hushsketch.tools.plan.traps import Caution

_LARGE_EPSILON = 10
_LARGE_DELTA = 1e-5
_LARGE_COUNT = 2000
_LARGE_RATE = 100  # events a second, for one count
_COARSE = 0.2  # of a window's events


def cautions(plan: Plan) -> list[Caution]:
    noisy = (each for name, part in plan.sketches.items() for each in _noise(plan, name, part))
    return [*noisy, *plan.traps, *_protection(plan)]


def _noise(plan: Plan, name: str, sketch: SketchPlan) -> Iterator[Caution]:
    least, events, per_day = sketch.smallest_count, plan.events, plan.tiers[0].per_day
    if least is None:
        return
    bound = "max_events" if plan.guarantee.unit else "input.max_items"
    cure = ", ".join(
        [
            *(["lengthen `time.window`"] if per_day else []),
            *(["drop `rollups`"] if len(plan.tiers) > 1 else []),
            *(["lower its `limit`"] if isinstance(sketch.limit, float) else []),
            *([f"lower `{bound}`"] if plan.guarantee.max_events > 1 and not sketch.limit else []),
            *(["raise its `share`"] if len(plan.sketches) > 1 else []),
            "raise `privacy.epsilon`",
        ]
    )
    cure = " or ".join(cure.rsplit(", ", 1))
    limit = f"counts under {least:,} are lost in it"
    if events is None:
        if least > _LARGE_COUNT or least * (per_day or 0) / 86_400 > _LARGE_RATE:
            message = f"{name} will publish only noise unless windows are very busy: {limit}"
            yield Caution("only-noise", f"{message}; check with --events N, or {cure}", name)
    elif least > events:
        saved = [tier.length for tier in plan.tiers if tier.windows * events >= least]
        scope = f" in anything shorter than {saved[0]}" if saved else ""
        message = f"{name} will publish only noise{scope}: {limit}, and a window has {events:,}"
        yield Caution("only-noise", f"{message}; {cure}", name)
    elif least > _COARSE * events:
        message = f"{name} will publish much noise: {limit}, and a window has {events:,}"
        yield Caution("much-noise", f"{message}; {cure}", name)
    elif (sketch.smallest_named or 0) > events:
        message = f"{name} will name no keys: a key needs about {sketch.smallest_named:,} events"
        yield Caution("no-names", f"{message}; list them in `top_keys`, or {cure}", name)


def _protection(plan: Plan) -> Iterator[Caution]:
    epsilon, delta = plan.guarantee.epsilon, plan.guarantee.delta
    if epsilon > _LARGE_EPSILON:
        factor = format_number(math.exp(epsilon)) if epsilon < 27 else "more than 500 billion"
        yield Caution(
            "large-epsilon",
            f"epsilon {epsilon:g} protects little: what is published may become {factor} times "
            "as likely when someone takes part; lower `privacy.epsilon`",
        )
    if delta > _LARGE_DELTA or delta * (plan.events or 0) > 1:
        yield Caution(
            "large-delta",
            f"delta {delta:g} is large: it allows the guarantee to fail for one in "
            f"{format_number(1 / delta)}; set `privacy.delta` far below 1 / (number of people)",
        )
    if plan.guarantee.unit is None:
        yield Caution(
            "no-unit",
            "each event is protected, and a person with many is not; if people send several, "
            "name the field that identifies them in `privacy.unit.field`",
        )
