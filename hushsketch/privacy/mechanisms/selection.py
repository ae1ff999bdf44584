"""Names keys from an unknown domain: those whose noisy count clears a threshold.

There are two kinds of count. For either, over all the windows of a tier:

- On the names that both neighbours hold, Gaussian noise makes the counts zCDP.
- One neighbour may hold a few names that the other lacks. The threshold keeps all of them out,
  except with probability `selection_delta`.

Together that is approximate zCDP (Bun and Steinke 2016).

Without a `limit`, the counts are of a bounded sample, in which one event puts at most one name in
and pushes at most one out. Let C be `max_events`. A unit adds 1 to at most C counts, and pushes out
at most C entries, which may all bear one name: C + C^2 in squared length. Each neighbour holds at
most C names alone, with counts of at most C. Nothing is gained from the sampling.

With a `limit`, each unit spreads weights of Euclidean length W over at most K names, and nothing is
pushed out (the weighted Gaussian of Gopi et al. 2020). Its i-th largest weight is at most
W / sqrt(i), so the chance that a name of its own clears T is at most the sum over i of
P(noise >= T - W / sqrt(i)). A table's keys are found in the same way, from one of its own counts.

Those bounds hold for each budget period. A span may meet P periods, and someone who is present in
all of them is still one person, whose own keys must stay out. Charge each of that person's names,
in each span, to the period that gave it the most: its count is then at most P times that period's
part. So the threshold is set for a unit whose counts are P times as large, with a P-th of delta.
What is charged to one period then clears it with probability at most delta / P, over all the spans
of the tier, and the P periods of a span add up to at most delta. The noise is still that of one
period, since the guarantee in epsilon is for one period.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Keys
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.accounting.composition import NamingRule
from hushsketch.privacy.bounding.keyed import NAME_WEIGHT, NAMED_KEYS
from hushsketch.privacy.bounding.limited import Limited
from hushsketch.privacy.bounding.table import MOST_ROWS, ROWS, Parted
from hushsketch.privacy.mechanisms.noise import sample_noise
from hushsketch.support.errors import JobError

NAMES = "names"  # the entry of `sensitivity()` whose share pays for the selection
_FULL_DELTA = Fraction(1, 100)  # of a table's `selection_delta`, for noticing that it is full


@runtime_checkable
class Naming(Protocol):
    @property
    def name_sample(self) -> int:
        """The public bound on the sum of the counts."""

    def name_counts(self) -> Mapping[str, int]: ...


@runtime_checkable
class WeightedNaming(Protocol):
    def name_weights(self) -> tuple[Keys, NDArray[np.int64]]:
        """Each name that was given any weight, once."""


class FoundRows(NamedTuple):
    names: tuple[str, ...]  # sorted, so that their order tells nothing more
    counts: Noisy  # of the selecting measure
    threshold: int
    full: bool


def can_name(sketch: Sketch) -> bool:
    if isinstance(sketch, Limited):
        return isinstance(sketch.first, WeightedNaming)
    return isinstance(sketch, Naming)


def rule_for(sketch: Sketch, allowance: Allowance) -> NamingRule:
    if isinstance(sketch, Naming):
        return naming_rule(allowance, sketch.name_sample)
    return weighted_naming_rule(allowance)


def select_names(sketch: Sketch, allowance: Allowance) -> tuple[str, ...]:
    """Sorted, so that their order tells nothing more."""
    if isinstance(sketch, Naming):
        counted = sketch.name_counts()
        names, counts = Keys.of(counted), np.fromiter(counted.values(), np.int64, len(counted))
    else:
        assert isinstance(sketch, Limited) and isinstance(sketch.first, WeightedNaming)
        names, counts = sketch.first.name_weights()
    rule = rule_for(sketch, allowance)
    noisy = counts + sample_noise(rule.noise, len(counts))
    return tuple(sorted(names[noisy >= rule.threshold].tolist()))


def naming_rule(allowance: Allowance, sample: int) -> NamingRule:
    """Delta is spread over the whole sample, not only over C names. That is more than privacy
    needs, and means that a release names no key of count P C or less, except with probability
    delta.
    """
    delta, cap = _delta(allowance) / allowance.periods, allowance.multiplicity
    noise = replace(allowance, multiplicity=1).noise(Sensitivity(2 * cap, cap + cap**2))
    log_odds = math.log(max(sample, cap) * delta.denominator) - math.log(delta.numerator)
    # A discrete Gaussian reaches m with probability at most exp(-m^2 / (2 scale^2)).
    margin = math.floor(noise.scale * math.sqrt(2 * log_odds) * (1 + 1e-9))
    return NamingRule(noise, allowance.periods * cap + 1 + margin, cap, cap)


def weighted_naming_rule(allowance: Allowance) -> NamingRule:
    """Here `max_events` is the number of windows in which a unit has weights to spend afresh."""
    most, names = allowance.multiplicity * NAME_WEIGHT, allowance.multiplicity * NAMED_KEYS
    noise = allowance.noise(Sensitivity(NAMED_KEYS * NAME_WEIGHT, NAME_WEIGHT**2))
    return _rule_for_length(noise, most, names, _delta(allowance), allowance.periods)


def rows_rule(table: Parted, allowance: Allowance) -> NamingRule:
    """The weights are the selecting measure's own counts, so W is their declared sensitivity."""
    assert table.selecting is not None
    bounds, label = table.sensitivity(), f"{table.selecting}/{ROWS}"
    most = allowance.multiplicity * math.isqrt(bounds[label].l2_squared)
    names = allowance.multiplicity * table.keys_of_a_unit(table.selecting)
    noise = allowance.noises(bounds)[label]
    return _rule_for_length(noise, most, names, selecting_delta(allowance), allowance.periods)


def selecting_delta(allowance: Allowance) -> Fraction:
    return _delta(allowance) * (1 - _FULL_DELTA)


def is_full(table: Parted, allowance: Allowance, key_count: Noisy) -> bool:
    """A table that holds MOST_ROWS keys has forgotten them, and so names none.

    Whether it did depends on everyone, so a noisy count that comes near that many names none
    either. Only if the noise is improbably low does the forgetting show.
    """
    # A unit reaches no more windows than keys, and could tip each of them.
    windows = allowance.multiplicity * max(map(table.keys_of_a_unit, table.parts))
    delta = _delta(allowance) * _FULL_DELTA / windows
    reach = math.sqrt(2 * (math.log(delta.denominator) - math.log(delta.numerator)))
    return bool(key_count.values[0] >= MOST_ROWS - 1 - reach * key_count.noises[0].scale)


def select_rows(table: Parted, allowance: Allowance, key_count: Noisy) -> FoundRows:
    rule, full = rows_rule(table, allowance), is_full(table, allowance, key_count)
    keys, counts = (Keys.of([]), np.zeros(0, np.int64)) if full else table.selecting_counts()
    noisy = counts + sample_noise(rule.noise, len(counts))
    cleared = np.flatnonzero(noisy >= rule.threshold)
    rows = sorted(zip(keys[cleared].tolist(), noisy[cleared].tolist(), strict=True))
    values = np.array([value for _, value in rows], np.int64).reshape(-1, 1)
    return FoundRows(
        tuple(name for name, _ in rows), Noisy(values, (rule.noise,)), rule.threshold, full
    )


@lru_cache(maxsize=256)
def _rule_for_length(
    noise: Noise, most: int, names: int, delta: Fraction, periods: int
) -> NamingRule:
    from scipy.special import log_ndtr, logsumexp  # a quarter of a second that few jobs need

    whole, delta = periods * most, delta / periods
    ranks = 2 ** np.arange(0, math.log2(names) + 1, 1 / 8)
    firsts = np.unique(ranks[ranks <= names].astype(np.int64))
    weights, repeats = whole / np.sqrt(firsts), np.diff(firsts, append=names + 1)
    allowed = math.log(delta.numerator) - math.log(delta.denominator) - 1e-6
    low = whole
    high = whole + 2 + math.ceil(noise.scale * math.sqrt(2 * math.log(names) - 2 * allowed))
    while high - low > 1:
        middle = (low + high) // 2
        # A discrete Gaussian reaches m no more often than a continuous one reaches m - 1
        # (Canonne, Kamath and Steinke 2020, proposition 25).
        risk = logsumexp(log_ndtr((weights + 1 - middle) / noise.scale), b=repeats)
        low, high = (low, middle) if risk <= allowed else (middle, high)
    return NamingRule(noise, high, most, names)


def _delta(allowance: Allowance) -> Fraction:
    if allowance.pure or allowance.selection_delta <= 0:
        raise JobError("naming unknown keys needs a `privacy.delta` above 0")
    return allowance.selection_delta
