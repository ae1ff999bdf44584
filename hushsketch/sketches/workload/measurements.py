"""The one statistic of a workload, and how far a weighted sum of its noise strays."""

import math
from collections.abc import Sequence

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import COUNTER_LIMIT
from hushsketch.sketches.workload.spans import Floats
from hushsketch.support.errors import QueryError

MEASUREMENTS = "measurements"


def measurements_of(noisy: Noisy) -> Floats:
    """Refuses a summary that has saturated."""
    measurements = noisy.values.astype(float)
    if np.abs(measurements).max() > 0.99 * COUNTER_LIMIT:
        raise QueryError(
            "this summary holds more events than its strategy can count; "
            "ask about a shorter span, or run the job with `strategy: per-cell`"
        )
    return measurements


def half_widths(
    lengths: Floats, steps: Floats, noises: Sequence[Noise], confidence: float
) -> Floats:
    """For sums whose weights have these L2 `lengths`, and no weight larger than `steps`.

    Continuous noise of the same scale sets the width, and half a step allows for the lattice.
    Where noise is nearly always zero, Chebyshev's inequality gives less.
    """
    risk = 1 - confidence
    quantile = deviations(risk)
    if any(noise.distribution == "laplace" for noise in noises):
        # A sum of Laplace terms lies between one Laplace term and a Gaussian, except where their
        # quantiles cross: there it passes both, by less than 1%.
        quantile = max(1.01 * quantile, -1.01 * math.log(risk) / math.sqrt(2))
    continuous = sum(n.scale**2 * (2 if n.distribution == "laplace" else 1) for n in noises)
    widths = quantile * math.sqrt(continuous) * lengths
    widths += steps / 2
    chebyshev = math.sqrt(sum(noise.variance for noise in noises) / risk)
    return np.minimum(widths, chebyshev * lengths, out=widths)
