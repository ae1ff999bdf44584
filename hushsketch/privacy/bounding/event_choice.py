"""Chooses how many events to sample, from noisy values alone. Privacy rests on none of this."""

import numpy as np

from hushsketch.core.released import Noisy
from hushsketch.privacy.bounding.choice import units_above
from hushsketch.privacy.bounding.limits import Choice, Limit


def choose_for_events(
    lengths: Noisy, limit: Limit, deviation: float, may_measure_twice: bool, entries: int
) -> Choice:
    """`deviation` is the noise on a count of sensitivity 1, with all of the sketch's budget."""
    above = units_above(lengths)
    second = min(int(np.argmax(above <= 8 * deviation)), len(limit.values) - 1)
    first = min(int(np.argmax(above <= 100 * deviation)), limit.firsts - 1)
    return Choice(first, second if may_measure_twice and second > first else None)
