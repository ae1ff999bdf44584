"""What a `limit` kept and what it took away, from the noisy layers that it publishes.

A sum over units is published in layers: `limit/NAME/0` adds up each unit's first part,
`limit/NAME/1` its next and much larger part, and so on. Few units reach the upper layers, whose
noise is large. So an estimate draws each layer towards a fraction of the one below, and only the
upper end of its interval allows for all that they could hide.
"""

import math

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.intervals import deviations
from hushsketch.core.released import Noisy, Released

OF_LIMIT = "limit/"
KEPT, NEGATIVE, LOST = "limit/kept", "limit/negative", "limit/lost"
SIZES = "limit/sizes"
CROWDED = "limit/crowded"  # the units that have more keys than were sampled
# The fact that windows outside this summary may have filled units' layers, which hides their part.
MID_PERIOD = "mid_period"
LOW_SHARE = 0.7
_DOUBTED = 1.7  # deviations
_THINNING = 0.3  # about this share of a layer's units fill the next, where sizes have a long tail


class BoundingWarning(UserWarning):
    """A sketch's `limit` kept so little that its answers are far below the whole."""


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


def kept_share(released: Released, confidence: float, prefix: str = "") -> Estimate:
    miss = (1 - confidence) / 2
    parts = [layered_sum(released, prefix + name, miss / 2) for name in (KEPT, NEGATIVE)]
    kept, least, most = np.sum(parts, axis=0).tolist()
    lost, least_lost, most_lost = layered_sum(released, prefix + LOST, miss)
    top = _layers(released, prefix + LOST)[-1]
    if top.values[0] > deviations(2 * miss, top) * math.sqrt(top.variance) + 0.5:
        least = 0  # units fill the last layer, so there is no telling how much more they lost
    value = kept / (kept + lost) if lost else 1.0
    low = least / (least + most_lost) if most_lost else 1.0
    low = 0.0 if released.facts.get(MID_PERIOD) else low
    high = most / (most + least_lost) if least_lost else 1.0
    return Estimate(value, min(low, value), max(high, value), confidence)


def shortfall(kept: Estimate) -> str | None:
    """A warning, if the share is low and noise doesn't explain it."""
    if kept.value >= LOW_SHARE or kept.high >= 1:
        return None
    return (
        f"its `limit` kept about {kept.value:.0%} of what was recorded, and answers describe only "
        "that; `hushsketch evaluate` compares other limits"
    )


def _layers(released: Released, name: str) -> list[Noisy]:
    names = (f"{name}/{place}" for place in range(len(released.statistics)))
    return [released.statistics[each] for each in names if each in released.statistics]
