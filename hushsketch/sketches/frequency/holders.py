"""Under a `limit`: the level sets of how many units sampled each key.

A key that one unit alone sampled tells of keys that nobody did (Good 1953). How many it stands for
depends on how much of that unit the sample missed, so such keys are counted by that.

The paper is cited second-hand.
"""

import numpy as np
from numpy.typing import NDArray

from hushsketch.privacy.bounding.keyed import MISSED_STEPS
from hushsketch.sketches.frequency.layout import MISSED_KNOTS
from hushsketch.sketches.parts.level_set_counters import level_sets, masses_at

# A key's tally has its units in the upper bits, and the sum of what they missed in the lower.
_UNIT_BITS = 32
_MOST_UNITS = 1 << 29


def tallies(units: NDArray[np.int64], missed: NDArray[np.int64]) -> NDArray[np.int64]:
    """These add up, in any order, as the totals of a `UniverseSubsample` do."""
    return (np.minimum(units, _MOST_UNITS) << _UNIT_BITS) + missed


def holder_masses(tallies: NDArray[np.int64], places: int) -> NDArray[np.int64]:
    """Each place of the sample puts its mass either in the level sets or among the lone keys."""
    units, knots = tallies >> _UNIT_BITS, MISSED_KNOTS * MISSED_STEPS
    missed = np.minimum(tallies[units == 1] - (1 << _UNIT_BITS), knots[-1])
    return np.append(level_sets(units[units != 1], places - len(missed)), masses_at(knots, missed))
