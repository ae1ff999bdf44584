"""How a job's budget is laid out over its tiers, for adding up the cost of many budgets."""

from dataclasses import replace
from fractions import Fraction

from hushsketch.privacy.accounting.composition import NamingRule, Spending
from hushsketch.privacy.accounting.periods import periods_in_a_running_span, periods_in_a_window
from hushsketch.privacy.bounding.table import finds_rows
from hushsketch.privacy.mechanisms.correlated import Filter
from hushsketch.privacy.mechanisms.running_rows import running_rule
from hushsketch.privacy.mechanisms.selection import naming_mechanism, naming_rule
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import FOREVER


def spending_of(design: Design) -> Spending:
    guarantee, schedule = design.job.guarantee, design.schedule
    allowances, tiers = design.allowances.values(), range(schedule.tiers)
    rhos = [tier_budget(design, tier) for tier in tiers]
    if schedule.periods is None:
        crowds = [1 if design.job.privacy.unit else FOREVER] * schedule.tiers
    else:
        crowds = periods_in_a_window(schedule)
        # A change holds two windows' periods, which at most doubles its cost.
        for name, share in design.change_shares.items():
            rhos[0] += design.allowances[name].amount * Fraction(share)
    return Spending(
        guarantee.epsilon,
        guarantee.delta,
        tier_rhos=rhos,
        tier_selection_delta=sum((each.selection_delta for each in allowances), Fraction(0)),
        naming=[
            [rule._replace(names=rule.names * n) for rule in _weakest_rules(design, tier)]
            for tier, n in enumerate(schedule.overlaps)
        ],
        budgets_in_a_window=crowds,
        has_limits=bool(design.limits),
    )


def tier_budget(design: Design, tier: int) -> Fraction:
    """For all the tier's spans that one event is in."""
    amounts = (each.amount for each in design.allowances_in(tier).values())
    return sum(amounts, Fraction(0)) * design.schedule.overlaps[tier]


def _weakest_rules(design: Design, tier: int) -> list[NamingRule]:
    """Those that many budgets together could beat. A unit's thresholds allow for all its periods.

    A running span that is cut short has lower thresholds, and a whole one has more chances.
    """
    if design.job.guarantee.unit:
        return []
    rules = naming_rules(design, tier)
    if design.schedule.running:
        shortest = naming_rules(design, tier, Filter.best(1))
        return [shortest[name]._replace(names=rule.names) for name, rule in rules.items()]
    return list(rules.values())


def naming_rules(
    design: Design, tier: int = 0, c: Filter | None = None, at_end: bool = False
) -> dict[str, NamingRule]:
    """Of each sketch that names keys.

    Under `time.running` a table's threshold rises. This is that of the first window of a span with
    the filter `c`, or that of its last.
    """
    rules = {}
    for name, allowance in design.allowances_in(tier).items():
        if (sketch := design.empty_sketch(name)).naming() is None:
            continue
        if finds_rows(sketch) and design.schedule.running and not tier:
            c = c or design.longest_filter()
            if at_end:
                allowance = replace(allowance, periods=periods_in_a_running_span(design.schedule))
            rules[name] = running_rule(sketch, allowance, c, c.windows if at_end else 1)
        else:
            rules[name] = naming_rule(naming_mechanism(sketch, allowance)[1], allowance.periods)
    return rules
