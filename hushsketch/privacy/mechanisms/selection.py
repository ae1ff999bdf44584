"""Names keys from an unknown domain: those whose noisy count clears a threshold.

Over all the spans of a tier:

- On the keys that both neighbours hold, Gaussian noise makes the counts zCDP.
- One neighbour may hold a few keys that the other lacks. The threshold keeps all of them out,
  except with probability `selection_delta`.

Together that is approximate zCDP (Bun and Steinke 2016). One rule, `naming_rule`, sets every
threshold from an `Exposure`: what one unit could hold alone. A sketch's `Naming` gives that.

- Most counts are weights, of Euclidean length W over at most K keys (the weighted Gaussian of Gopi
  et al. 2020). The i-th largest is at most W / sqrt(i). A table's are one of its own measures.
- Under a `limit`, each span has its own W and its own noise. So each gets an equal part of delta,
  among the most spans of a series that a unit can give keys to (`bounding/pacing.py`).
- Without a limit, `top_keys` counts a bounded sample, in which an event puts at most one name in
  and pushes at most one out. A unit of C events adds 1 to at most C counts, and pushes out at most
  C entries, which may all bear one name: C + C^2 in squared length. It holds at most C names alone,
  with counts of at most C. Delta is spread over the whole sample, which is more than privacy needs.
- `running_rows.py` has the exposure of totals to date.

Those bounds hold for each budget period. A span may meet P periods, and someone who is present in
all of them is still one person, whose own keys must stay out. Charge each of that person's keys,
in each span, to the period that gave it the most: its count is then at most P times that period's
part. So the threshold is set for a unit whose counts are P times as large, with a P-th of delta.
What is charged to one period then clears it with probability at most delta / P, over all the spans
of the tier, and the P periods of a span add up to at most delta. The noise is still that of one
period, since the guarantee in epsilon is for one period.

The papers are cited second-hand.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hushsketch.core.events import Keys
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.accounting.composition import NamingRule
from hushsketch.privacy.mechanisms.mechanism import Mechanism, Meter, mechanisms_of
from hushsketch.support.errors import JobError

FULL_DELTA = Fraction(1, 100)  # of a table's `selection_delta`, for noticing that it is full
NO_CANDIDATES = Keys.of([]), np.zeros(0, np.int64)


@dataclass(frozen=True)
class Exposure:
    """The counts that one unit could hold alone in one budget period, and what hides them."""

    noise: Noise
    delta: Fraction
    most: int  # the largest of them, or with no `chances` their Euclidean length
    names: int  # how many there are
    chances: int = 0  # how many counts of `most` must all stay under the threshold
    rounding: float = 0  # the most that is added to one besides the noise


class NamedKeys(NamedTuple):
    names: tuple[str, ...]  # sorted, so that their order tells nothing more
    counts: Noisy  # a row for each; only a table publishes them
    threshold: int


def select_keys(sketch: Sketch, meter: Meter, none: bool = False) -> NamedKeys:
    """With `none`, it ignores all that the sketch holds."""
    mechanism, exposure = naming_mechanism(sketch, meter.allowance)
    threshold = naming_rule(exposure, meter.allowance.periods).threshold
    keys, counts = NO_CANDIDATES if none else sketch.candidates()
    noisy = meter.measure(mechanism, counts)
    cleared = np.flatnonzero(noisy.values >= threshold)
    rows = sorted(zip(keys[cleared].tolist(), cleared.tolist(), strict=True))
    values = noisy.values[[row for _, row in rows], None]
    return NamedKeys(tuple(name for name, _ in rows), replace(noisy, values=values), threshold)


def naming_mechanism(sketch: Sketch, allowance: Allowance) -> tuple[Mechanism, Exposure]:
    """For the counts of one span's candidates."""
    naming, times = sketch.naming(), allowance.multiplicity
    assert naming is not None
    if allowance.pure or allowance.selection_delta <= 0:
        raise JobError("naming unknown keys needs a `privacy.delta` above 0")
    mechanism = mechanisms_of(sketch, allowance)[naming.statistic]
    delta = allowance.selection_delta * (1 - FULL_DELTA * naming.finds_rows)
    if naming.sample:
        of_a_unit = Sensitivity(2 * times, times + times**2)
        mechanism = Mechanism(
            naming.statistic, of_a_unit, replace(mechanism.budget, multiplicity=1)
        )
        return mechanism, Exposure(mechanism.noise, delta, times, times, max(naming.sample, times))
    length = times * math.isqrt(mechanism.sensitivity.l2_squared)
    return mechanism, Exposure(
        mechanism.noise, delta / allowance.spans, length, times * naming.keys
    )


@lru_cache(maxsize=256)
def naming_rule(exposure: Exposure, periods: int) -> NamingRule:
    """The threshold for someone who is present in that many budget periods of a span."""
    most, delta = periods * exposure.most, exposure.delta / periods
    scale, log_delta = exposure.noise.scale, math.log(delta.numerator) - math.log(delta.denominator)
    # Discrete Gaussians, and their sums, reach m with probability at most exp(-m^2 / (2 scale^2)).
    reach = math.sqrt(2 * (math.log(exposure.chances or exposure.names) - log_delta))
    threshold = most + math.ceil((exposure.rounding + scale * reach) * (1 + 1e-9))
    if not exposure.chances:
        threshold = _lowered(threshold, most, exposure.names, scale, log_delta)
    noise = replace(exposure.noise, scale=scale + exposure.rounding)
    return NamingRule(noise, threshold, exposure.most, exposure.names)


def _lowered(threshold: int, length: int, names: int, scale: float, log_delta: float) -> int:
    """The least T for which the sum over i of P(noise >= T - length / sqrt(i)) is within delta."""
    from scipy.special import log_ndtr, logsumexp  # a quarter of a second that few jobs need

    ranks = 2 ** np.arange(0, math.log2(names) + 1, 1 / 8)
    firsts = np.unique(ranks[ranks <= names].astype(np.int64))
    weights, repeats = length / np.sqrt(firsts), np.diff(firsts, append=names + 1)
    low, high = length, threshold + 2
    while high - low > 1:
        middle = (low + high) // 2
        # A discrete Gaussian reaches m no more often than a continuous one reaches m - 1
        # (Canonne, Kamath and Steinke 2020, proposition 25).
        risk = logsumexp(log_ndtr((weights + 1 - middle) / scale), b=repeats)
        low, high = (low, middle) if risk <= log_delta - 1e-6 else (middle, high)
    return high
