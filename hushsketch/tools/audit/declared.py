"""What the noise that a job declares would cost, if neighbours moved everything by its bound."""

import math
from collections import Counter

from hushsketch.core.limit_statistics import SECOND
from hushsketch.core.released import Noise
from hushsketch.privacy.accounting.periods import periods_in_a_summary
from hushsketch.privacy.bounding.table import finds_rows
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.spending import naming_rules
from hushsketch.tools.audit.accountant import Shift, chance_above, share_of_budget
from hushsketch.tools.audit.rig import Published


def declared_share(design: Design, published: Published) -> float:
    """Of the job's budget. Above 1, the accounting is wrong even if all the noise is drawn."""
    privacy = design.job.privacy
    bounds = unit_bounds(design)
    # All of a unit's events in the tier's least noisy window is the worst case.
    least: dict[tuple[int, str, str], Noise] = {}
    for key, noisy in published.statistics.items():
        place, noise = (key.tier, key.sketch, key.name), noisy.noises[0]
        least[place] = min(least.get(place, noise), noise, key=lambda each: each.scale)
    shifts = []
    for (tier, sketch, name), noise in least.items():
        (l1, l2_squared), gains = bounds[sketch, name], published.gains[tier, sketch, name]
        shifts.append(Shift(l1 * gains[0], l2_squared * gains[1], noise))
    delta = privacy.delta
    for tier, overlap in enumerate(design.schedule.overlaps):
        # Names are priced for someone who is present in every budget period of a span.
        periods = periods_in_a_summary(design.schedule)[tier]
        for name, rule in [*naming_rules(design, tier).items()] * overlap:
            noise, threshold, most, names = rule
            is_table, spans = finds_rows(design.empty_sketch(name)), 1
            if name in design.limits and not (tier or (is_table and design.schedule.running)):
                spans = design.schedule.windows_in_a_period() or 1  # each is another chance
            if is_table or name in design.limits:
                # A table's noise for naming is that of a statistic, which is already counted.
                shifts += [] if is_table else [Shift(most * names, most**2, noise)]
                weights = [
                    math.ceil(periods * most / math.sqrt(rank)) for rank in range(1, names + 1)
                ]
            else:  # it adds 1 to `most` counts, takes `most` from one, and may hold `most` alone
                shifts.append(Shift(2 * most, most + most**2, noise))
                weights = [periods * most] * names
            for weight, times in Counter(weights).items():
                gap = threshold - weight - 1
                delta -= periods * spans * times * (chance_above(noise, gap) if gap >= 0 else 1)
    return share_of_budget(shifts, privacy.epsilon, delta, pure=privacy.delta == 0)


def unit_bounds(design: Design) -> dict[tuple[str, str], tuple[int, int]]:
    """By sketch and statistic, how far a unit may move a tier: in L1, and in squared L2."""
    bounds = {}
    for name in design.blueprints:
        times = 1 if name in design.limits else design.job.guarantee.max_events
        sketch = design.empty_sketch(name)
        declared = dict(sketch.sensitivity())
        for part, limited in sketch.limited_parts().items():
            again = limited.second_sensitivity().items()
            declared |= {f"{part}/{SECOND}{n}".removeprefix("/"): bound for n, bound in again}
        for statistic, bound in declared.items():
            bounds[name, statistic] = times * bound.l1, times**2 * bound.l2_squared
    return bounds
