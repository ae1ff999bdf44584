"""What a `limit` kept and took, in a summary of version 0.1.0, which has no histograms of it.

There a sum over units is published in layers: `limit/NAME/0` adds up each unit's first part,
`limit/NAME/1` its next and much larger part, and so on, up to 128 limits. Few units reach the upper
layers, whose noise is large. So an estimate draws each layer towards a fraction of the one below,
and only the upper end of its interval allows for all that they could hide.
"""

import numpy as np

from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy, Released

KEPT, NEGATIVE, LOST = "limit/kept", "limit/negative", "limit/lost"
_DOUBTED = 1.7  # deviations
_THINNING = 0.3  # about this share of a layer's units fill the next, where sizes have a long tail


def layered_sum(released: Released, name: str, miss: float) -> tuple[float, float, float]:
    """A value and its bounds, which fail with chance `miss`. A sum that isn't published is 0."""
    layers = _layers(released, name)
    if not layers:
        return 0.0, 0.0, 0.0
    values = np.array([float(layer.values[0]) for layer in layers])
    variances = np.array([layer.variance for layer in layers])
    sums, spreads = np.cumsum(values), np.sqrt(np.cumsum(variances))
    low = max((sums - deviations(miss / len(layers), layers[0]) * spreads).max(), 0)
    high = max(sums[-1], 0) + deviations(miss, layers[0]) * spreads[-1]
    # A layer's noise is in proportion to its width, so in deviations it is a number of units.
    scales = np.sqrt(variances)
    units = max(values[0] / (scales[0] or 1), 0)
    if not name.endswith(KEPT) and units:  # often there are none, and noise mustn't pass for some
        units = max(units - _DOUBTED**2 / units, 0)
    value = units * (scales[0] or 1)
    for seen, deviation in zip(values[1:], scales[1:], strict=True):
        likely = _THINNING * units
        trust = likely**2 / (likely**2 + 1)
        units = np.clip(likely + trust * (seen / (deviation or 1) - likely), 0, units)
        value += units * deviation if deviation else seen
    return float(np.clip(value, low, max(high, low))), float(low), float(max(high, low))


def _layers(released: Released, name: str) -> list[Noisy]:
    names = (f"{name}/{place}" for place in range(len(released.statistics)))
    return [released.statistics[each] for each in names if each in released.statistics]
