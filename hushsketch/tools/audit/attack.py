"""Publishes two neighbouring streams many times, and tries to tell which one each run read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushsketch.config.job import Job
from hushsketch.privacy.publication.design import Design
from hushsketch.tools.audit.bound import Floats, Scores, epsilon_lower_bound, highest_bound
from hushsketch.tools.audit.declared import declared_share
from hushsketch.tools.audit.expression_attacks import ExpressionAttacks
from hushsketch.tools.audit.file_attacks import file_interference
from hushsketch.tools.audit.neighbours import Neighbours, Search
from hushsketch.tools.audit.residuals import Residuals
from hushsketch.tools.audit.rig import Published, Rig
from hushsketch.tools.audit.seal_attacks import seal_interference
from hushsketch.tools.audit.slow_records import slow_records

_ROUNDING = 1e-9
_RESIDUALS_ALARM = 1e-6  # their share of the false alarms: with so many draws, they need no more


@dataclass(frozen=True)
class Finding:
    job: str
    neighbours: str
    epsilon: float  # as claimed
    delta: float
    lower_bound: float
    highest_bound: float  # the most that this many runs could have shown
    spent: float  # the share of the budget that the neighbours' exact difference uses
    past_sensitivity: tuple[str, ...]  # statistics that moved further than declared
    unreached: tuple[str, ...]  # sketches that no canary moved, of which nothing is shown
    # The rest is about the whole job, and is the same in each of its findings.
    declared: float  # the share of the budget that the declared noise and sensitivities cost
    thin_noise: tuple[str, ...]  # statistics with less noise than declared
    interference: tuple[str, ...] | None  # how one record reached others; None if not all tried

    @property
    def violation(self) -> bool:
        overspent = max(self.spent, self.declared) > 1 + _ROUNDING
        faults = self.past_sensitivity or self.thin_noise or self.interference
        return self.lower_bound > self.epsilon or overspent or bool(faults)


def audit(
    job: Job,
    runs: int,
    false_alarm: float,
    advance: Callable[[float], None] = lambda _: None,
    *,
    readers: bool = True,
) -> list[Finding]:
    """Each stream is published `runs` times. `advance` gets the share of the work just done.

    With `readers`, the paths from files and topics to events are attacked too.
    """
    job = job.editions()[-1]
    rig = Rig(job)
    search, residuals = Search(rig), Residuals(rig.design)
    candidates = search.candidates()
    at_threshold, in_a_row = search.at_naming_threshold(), search.in_a_found_row()
    groups = [group for group in (candidates, at_threshold and [at_threshold], in_a_row) if group]
    pairs = [group[0] for group in groups]
    moves = [entry for pair in candidates + in_a_row for entry in pair.moves.items()]
    reached = {statistic.sketch for statistic, move in moves if move.entries.size}
    choosing, each_alarm = runs // 4, false_alarm * (1 - _RESIDUALS_ALARM) / len(pairs)
    delta, bounds = job.privacy.delta, []
    for pair in pairs:
        evidence = np.empty((2, runs, 2))
        for run in range(runs):
            without = rig.publish([pair.others], rows=pair.rows)
            residuals.add(without, pair.exact)
            evidence[0, run] = _evidence(without, pair)
            both = rig.publish([pair.others, pair.canary], rows=pair.rows)
            evidence[1, run] = _evidence(both, pair)
            advance(1 / (runs * len(pairs)))
        scores = evidence[..., 0] + evidence[..., 1] * _name_weight(evidence[:, :choosing, 1])
        seen, unseen = Scores(*scores[:, :choosing]), Scores(*scores[:, choosing:])
        bounds.append(epsilon_lower_bound(seen, unseen, delta, each_alarm))
    residuals.add_enlarged()
    thin_noise = residuals.too_small(false_alarm * _RESIDUALS_ALARM)
    declared = declared_share(rig.design, search.sample)
    expressions = ExpressionAttacks(job)
    interference = expressions.interference() or None
    if readers:
        interference = (*(interference or ()), *_interference(rig.design))
    findings = []
    for group, bound in zip(groups, bounds, strict=True):
        pair, excessive = group[0], search.past_sensitivity(each.moves for each in group)
        if group is candidates:
            excessive |= expressions.past_sensitivity()
        findings.append(
            Finding(
                job.name,
                pair.description,
                job.privacy.epsilon,
                delta,
                bound,
                highest_bound(runs - choosing, delta, each_alarm),
                search.spent(pair),
                tuple(sorted(excessive)),
                tuple(name for name in job.sketches if name not in reached),
                declared,
                thin_noise,
                interference,
            )
        )
    return findings


def _interference(design: Design) -> tuple[str, ...]:
    return (*file_interference(design.job), *seal_interference(design), *slow_records(design.job))


def _evidence(published: Published, pair: Neighbours) -> tuple[float, float]:
    """The statistics' log likelihood ratio, the best test there is, and whether a key is named."""
    ratio = 0.0
    for key, move in pair.moves.items():
        offsets = published.statistics[key].values.ravel()[move.entries] - move.absent
        absent, present = np.abs([offsets, offsets - move.shift]) / move.noise.scale
        is_laplace = move.noise.distribution == "laplace"
        ratio += (absent - present).sum() if is_laplace else (absent**2 - present**2).sum() / 2
    return ratio, float(not pair.keys.isdisjoint(published.names))


def _name_weight(named: Floats) -> float:
    """How much a name raises the log odds of the canary, judged from runs without and with it."""
    rates = (named.sum(axis=1) + 0.5) / (named.shape[1] + 1)
    absent, present = np.log(rates / (1 - rates))
    return float(present - absent)
