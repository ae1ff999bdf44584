"""Numbers, times and the guarantee, as the page writes them."""

import math
from datetime import datetime, timedelta

from hushsketch.core.estimate import Estimate
from hushsketch.core.summary import Guarantee, Summary
from hushsketch.support.text import format_interval, format_number

_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    return format_number(round(value) if 100 <= abs(value) < 1e15 else float(f"{value:.3g}"))


def place(value: float, scale: float) -> str:
    """A coordinate, to about a hundredth of the scale on which it matters."""
    return f"{round(value, 2 - math.ceil(math.log10(scale))) + 0.0:.12g}"


def interval(estimate: Estimate) -> str:
    return format_interval(estimate.low, estimate.high, number)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")


def span(summary: Summary) -> str:
    if summary.start is None or summary.end is None:
        return "the whole file"
    return f"{moment(summary.start)} to {moment(summary.end)}"


def length(duration: timedelta) -> str:
    seconds = round(duration.total_seconds())
    unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0)
    return counted(seconds // _UNITS[unit], unit)


def protected(guarantee: Guarantee) -> str:
    return "client" if guarantee.model == "shuffle" else guarantee.unit or "event"


def promise(guarantee: Guarantee) -> str:
    if guarantee.model == "shuffle":
        change = "If any one client had sent different data"
    elif guarantee.unit is None and guarantee.max_events > 1:
        change = f"If any one record, of up to {guarantee.max_events} events, were added or removed"
    elif guarantee.unit is None:
        change = "If any one event were added or removed"
    else:
        when = "" if guarantee.per in (None, "forever") else f" in one period of {guarantee.per}"
        change = f"If all the events of any one {guarantee.unit}{when} were added or removed"
    epsilon, delta = guarantee.epsilon, guarantee.delta
    # Rounded up, and never down to 1.
    factor = f"e^{epsilon:g}"
    if epsilon < 20:
        scale = 10 ** max(2 - math.floor(math.log10(math.expm1(epsilon) or 1)), 0)
        factor = f"{math.ceil(math.exp(epsilon) * scale) / scale:,.12g}"
    odds = f"1 in {round(1 / delta):,}" if 1e-12 <= delta <= 1e-3 else f"{delta:g}"
    slack = f", give or take a chance of {odds}" if delta else ""
    return (
        f"{change}, the chance of any conclusion drawn from these summaries would change by a "
        f"factor of at most {factor}{slack}. That covers everything the job published, so "
        "reading this page, or asking more questions, costs no further privacy."
    )


def limits(guarantee: Guarantee) -> list[str]:
    if guarantee.model == "shuffle":
        scope = "It relies on a shuffler that doesn't work with the analyzer."
    elif guarantee.unit is None:
        scope = "It protects events, not people: someone with many events is protected less."
    else:
        cap = f"Each {guarantee.unit} counts with at most {counted(guarantee.max_events, 'event')}"
        if guarantee.limits != "none":
            others = f", or else {counted(guarantee.max_events, 'event')},"
            others *= guarantee.limits == "some"
            cap = f"Each {guarantee.unit} adds at most a sketch's limit{others}"
        scope = f"{cap} in a period. One that is active in many periods is protected less."
        if guarantee.per in (None, "forever"):
            scope = f"{cap} in all."
    weak = ["An epsilon this large protects little."] if guarantee.epsilon > 10 else []
    return [*weak, scope]
