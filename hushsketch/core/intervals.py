"""The arithmetic that intervals of every type share.

The paper below is cited second-hand.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from hushsketch.core.released import Noisy


def is_laplace(*statistics: Noisy) -> bool:
    return any(each.distribution == "laplace" for noisy in statistics for each in noisy.noises[:1])


def deviations(miss: float, *statistics: Noisy) -> float:
    """How many standard deviations an error passes, on either side, with the chance `miss`.

    The error is a weighted sum of these statistics' noise and of near-normal terms. One Laplace
    term has the heaviest tails that such a sum can have.
    """
    normal = -NormalDist().inv_cdf(miss / 2)
    return max(normal, -math.log(miss) / math.sqrt(2)) if is_laplace(*statistics) else normal


def ratio_bounds(a: Any, b: Any, c: Any, bounded: Any, otherwise: Any) -> Any:
    """The ends of the ratios r with a r^2 - 2 b r + c <= 0, as in Fieller (1954).

    Where they aren't `bounded`, which needs a > 0, the two ends are `otherwise`.
    """
    root, divisor = np.sqrt(np.maximum(b**2 - a * c, 0)), np.where(bounded, a, 1)
    return np.where(bounded, [(b - root) / divisor, (b + root) / divisor], otherwise)
