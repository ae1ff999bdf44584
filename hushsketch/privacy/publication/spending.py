"""How a job's budget is laid out over its tiers, for adding up the cost of many budgets."""

from dataclasses import replace
from fractions import Fraction

from hushsketch.privacy.accounting.composition import NamingRule, Spending
from hushsketch.privacy.accounting.periods import periods_in_a_running_span, periods_in_a_window
from hushsketch.privacy.bounding.table import Parted
from hushsketch.privacy.mechanisms.correlated import Filter
from hushsketch.privacy.mechanisms.running_rows import running_rule
from hushsketch.privacy.mechanisms.selection import NAMES, can_name, rows_rule, rule_for
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.settled import settled_sketch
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
    rules = rules_in_force(design, tier)
    if design.schedule.running:
        shortest = rules_in_force(design, tier, Filter.best(1))
        return [shortest[name]._replace(names=rule.names) for name, rule in rules.items()]
    return list(rules.values())


def rules_in_force(design: Design, tier: int = 0, c: Filter | None = None) -> dict[str, NamingRule]:
    """`naming_rules`, with those that `time.running` puts in their place in its first window."""
    rules = naming_rules(design, tier)
    for name in rules if design.schedule.running and not tier else ():
        if isinstance(table := settled_sketch(design, name), Parted):
            c = c or design.longest_filter()
            rules[name] = running_rule(table, design.allowances[name], c, 1)
    return rules


def strictest_rule(design: Design, name: str) -> NamingRule | None:
    """Of the first tier. A running span's threshold rises, so this is that of its last window."""
    rule, table = naming_rules(design).get(name), settled_sketch(design, name)
    if rule and design.schedule.running and isinstance(table, Parted):
        c, periods = design.longest_filter(), periods_in_a_running_span(design.schedule)
        return running_rule(table, replace(design.allowances[name], periods=periods), c, c.windows)
    return rule


def naming_rules(design: Design, tier: int = 0) -> dict[str, NamingRule]:
    """For each sketch that names unknown keys."""
    rules = {}
    for name, allowance in design.allowances_in(tier).items():
        sketch = settled_sketch(design, name)
        slices = allowance.slices(sketch.sensitivity())
        if isinstance(sketch, Parted) and sketch.selecting is not None:
            rules[name] = rows_rule(sketch, allowance)
        elif NAMES in slices and can_name(sketch):
            rules[name] = rule_for(sketch, slices[NAMES])
    return rules
