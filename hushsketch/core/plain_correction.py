"""The correction of a type that has none of its own, whose reader knows only what was kept.

Such a reader is asked again on doubled statistics. An answer that doubles is a sum over events, and
one that stays is a mean, a share or the like. Nothing is known of any other, so its interval opens.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.event_correction import Ends, EventCorrection, recorded
from hushsketch.core.released import Noise, Noisy, Released

_FARTHEST = 30  # without a known range, an event is taken to add up to this many times the mean


def doubled(released: Released, chosen: Callable[[str], bool]) -> Released:
    """The chosen statistics, and their noise, as if every event had come twice."""

    def twice(noisy: Noisy) -> Noisy:
        noises = tuple(Noise(noise.distribution, 2 * noise.scale) for noise in noisy.noises)
        return Noisy(2 * noisy.values, noises)

    pairs = released.statistics.items()
    return replace(released, statistics={n: twice(s) if chosen(n) else s for n, s in pairs})


def corrected(
    correction: EventCorrection,
    event_range: tuple[float, float] | None,
    first: Estimate,
    second: Estimate | None,
    twice: Estimate | None,
    nonlinear: Estimate | None,
) -> Estimate:
    """`twice` is the answer from doubled sums, and `nonlinear` that from doubling the rest."""
    if twice is None or nonlinear is None:
        return opened(correction, first)
    kept = correction.measurements(first.confidence)[0].kept
    size, grown = (np.abs(each.value) + (each.high - each.low) for each in (first, twice))
    is_sum, is_known = grown > 1.4 * size, (grown >= 0.7 * size) & (grown <= 2.8 * size)
    far = _FARTHEST * np.maximum(np.abs(first.low), np.abs(first.high))
    least = np.where(first.high < 0, -far, 0)
    sums = correction.sums(first, second, *event_range or (least / kept, far / kept))
    means = correction.means(first, second, np.where(first.low < 0, -far, 0), far)
    is_known &= np.isclose(nonlinear.value, first.value) & np.isfinite(far)
    triples = (
        (each.value, each.low, each.high) for each in (sums, means, opened(correction, first))
    )
    ends = (
        np.where(is_known, np.where(is_sum, as_sum, as_mean), unknown)
        for as_sum, as_mean, unknown in zip(*triples, strict=True)
    )
    return recorded(first, Ends(*ends))


def opened(correction: EventCorrection, answer: Estimate) -> Estimate:
    """For an answer that can't be corrected. It stands only if no loss shows."""
    lost = correction.measurements(answer.confidence)[0].lost
    more = math.inf if lost.low > 0 or math.isinf(lost.high) else 0
    return recorded(answer.bounded, Ends(answer.value, answer.low - more, answer.high + more))
