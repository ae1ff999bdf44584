"""The keys that a sample of each unit's keys missed, from those that it saw only once.

A unit's sampled keys are a fair sample of its keys. So if it has x unsampled keys for each sampled
one, each sampled key that no other unit sampled stands for x keys that the sample never saw (Good
1953, weighted as by Horvitz and Thompson). That sum bounds the missed keys from above, since it
counts a key once for each unit that has it. The value allows for such repeats.
"""

import math

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.estimators.profile import Floats
from hushsketch.sketches.frequency.layout import MISSED_KNOTS

LONE_ALARM = 2e-4  # the chance, on both sides, that noise passes for a class of lone keys


def unseen_keys(
    lone: Floats, twice: float, noise: Floats, usual: float, top: int, like: Noisy
) -> tuple[float, float, float]:
    """A value, an estimate of the most that they can be, and the deviation of that estimate.

    Args:
        lone: The keys of one unit, at each of MISSED_KNOTS.
        twice: The keys of two.
        noise: The deviation of each of `lone`.
        usual: The x of all units together.
        top: The last knot at which units are many enough to be seen.
        like: The statistic that these come from.
    """
    clear = lone > deviations(LONE_ALARM, like) * noise
    knots, seen = MISSED_KNOTS[: top + 1].astype(float), lone[: top + 1]
    weighed, deviation = float(knots @ seen), float(np.linalg.norm(knots * noise[: top + 1]))
    once = max(float(seen.sum()), 0)
    # Were large units like the others, this would be the same sum with far less noise.
    pooled = once * usual
    trust = pooled**2 / (pooled**2 + 4 * deviation**2 or 1)
    sure = float(MISSED_KNOTS @ (lone * clear))
    likely = max(pooled + trust * (weighed - pooled), sure)
    value = without_repeats(once, twice, min(likely, pooled)) + max(likely - pooled, 0)
    beyond = MISSED_KNOTS[top + 1 : top + 2] @ np.maximum(lone - noise, 0)[top + 1 : top + 2]
    return value, max(weighed + float(beyond), sure, value), deviation


def without_repeats(once: float, twice: float, new: float) -> float:
    """The keys in `new` further draws of unseen ones, given the keys seen once and twice.

    It is the power law of growth whose slope and bend at the sample are those of Good and Toulmin.
    """
    if once <= 0 or new <= 0:
        return 0.0
    power = float(np.clip(1 - 2 * twice / once, -2, 1)) or 1e-9
    return once * math.expm1(power * math.log1p(new / once)) / power
