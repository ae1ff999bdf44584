"""What counters that were chosen for being large are likely to hold, without their noise.

Noise helps a counter to be chosen, so a chosen one tends to hold less than it shows. The
distribution of all counters' true magnitudes is fitted to their histogram (Kiefer and Wolfowitz
1956), and gives each the mean that goes with what it shows.
"""

import math

import numpy as np

from hushsketch.core.intervals import is_laplace
from hushsketch.core.released import Noisy
from hushsketch.sketches.frequency.estimators.profile import Floats

_EDGES = np.arange(0, 16.1, 0.25)  # in deviations; past them, being chosen says nothing
_TRUE = np.arange(0, 20.1, 0.5)
_ROUNDS = 300


def unselected(counters: Noisy, chosen: Floats) -> Floats:
    """`chosen` has the values of some of them."""
    deviation = max(math.sqrt(counters.variance), 0.5)
    seen = np.histogram(np.abs(counters.values) / deviation, _EDGES)[0]
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    gaps = np.abs([middles[:, None] - _TRUE, middles[:, None] + _TRUE])
    same, opposite = np.exp(-math.sqrt(2) * gaps if is_laplace(counters) else -(gaps**2) / 2)
    shown = (same + opposite) / (same + opposite).sum(axis=0)
    masses = 1 / (1 + _TRUE) ** 3
    for _ in range(_ROUNDS):
        masses = masses * (seen / (shown @ masses + 1e-300) @ shown) + 1e-12
    means = ((same - opposite) @ (masses * _TRUE)) / ((same + opposite) @ masses)
    kept = np.interp(np.abs(chosen) / deviation, middles[:-16], (means / middles)[:-16], right=1)
    return chosen * np.minimum(kept, 1)
