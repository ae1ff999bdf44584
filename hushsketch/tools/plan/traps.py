"""Settings that do something other than what they seem to. `plan` and `run` both warn of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import spending_of
from hushsketch.support.text import format_number

_YEAR = 365 * 86_400_000
_MUCH_MORE = 1.5


@dataclass(frozen=True)
class Caution:
    code: str
    message: str
    sketch: str | None = None


def traps(design: Design) -> list[Caution]:
    return [*_long_period(design), *_crowded_rollup(design)]


def _long_period(design: Design) -> Iterator[Caution]:
    job, unit = design.job, design.job.privacy.unit
    if not (unit and unit.per is None and job.time and job.budget_period != job.time.window):
        return
    if job.has_cap:
        window, period = job.time.window, job.budget_period
        yield Caution(
            "long-period",
            f"the longest span makes the budget period {period}, so `max_events` must last a "
            f"{unit.field} that long, and the later {window} windows get only what is left; "
            "drop `max_events`, since a `limit` keeps a part for every window, or raise it to "
            f"cover {period} and set `per: {period}`",
        )


def _crowded_rollup(design: Design) -> Iterator[Caution]:
    job, period = design.job, design.job.budget_period
    if not (period and job.time and job.privacy.unit):
        return
    spans = {length: job.time.noun(tier) for tier, length in enumerate(job.time.lengths) if tier}
    spans |= {job.time.running: "running span"} if job.time.running else {}
    if not spans:
        return
    longest = max(spans, key=lambda length: length.millis)
    periods, spending = max(round(_YEAR / period.millis), 1), spending_of(design)
    apart = replace(spending, budgets_in_a_window=[1] * design.schedule.tiers)
    cost, without = spending.over(periods)[0], apart.over(periods)[0]
    if cost > _MUCH_MORE * without and period.millis < longest.millis:
        noun = spans[longest]
        yield Caution(
            "crowded-rollup",
            f"the {longest} {noun} adds up many periods of {period}, which takes a year's epsilon "
            f"for one {job.privacy.unit.field} from {format_number(without)} to "
            f"{format_number(cost)}; drop the {noun} and add windows up when you read them, or "
            f"set `per: {longest}` with bounds that cover that long",
        )
