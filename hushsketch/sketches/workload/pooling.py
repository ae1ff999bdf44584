"""One vector of measurements of the recorded events, from those under a first and a second limit.

Answers that are fitted to it agree with each other. How much busy units differ from the rest is
learnt from all the entries together, by empirical Bayes.
"""

import numpy as np

from hushsketch.core.estimate import DEFAULT_CONFIDENCE
from hushsketch.core.event_correction import EventCorrection, likelihood, shrunk
from hushsketch.core.released import Noisy
from hushsketch.sketches.workload.measurements import measurements_of
from hushsketch.sketches.workload.spans import Floats

_SAMPLED = 4096  # entries that the prior is fitted to
_SPREADS = 2.0 ** np.arange(-12, 20)  # of real gaps, as variances over that of the noise
_UNUSUAL = 30  # times the usual variance


def pooled(correction: EventCorrection, first: Noisy, second: Noisy) -> Floats:
    one, two = correction.measurements(DEFAULT_CONFIDENCE)
    scale, other = 1 + one.lost.value, 1 + two.lost.value
    values, own = scale * measurements_of(first), scale**2 * first.variance
    gaps, noise = other * measurements_of(second) - values, own + other**2 * second.variance + 1e-9
    # The two together tell the scale better than the sizes of units did.
    doubt = ((one.lost.high - one.lost.low) / (2 * one.reach * scale)) ** 2
    signal = max(values @ values - len(values) * own, 0)
    if signal and doubt:
        error = (gaps @ values + len(values) * own) / (signal + noise / doubt)
        values, gaps = values * (1 + error), gaps - values * error
    # Real gaps are alike in all entries, or grow as counts' do.
    sizes, step = np.abs(values) + np.sqrt(own) + 1e-9, -(-len(gaps) // _SAMPLED)
    shapes = [noise * each / each.mean() for each in (np.ones_like(sizes), sizes, sizes**2)]

    def fit(prior: tuple[Floats, float]) -> float:
        usual = prior[0][::step] * prior[1]
        return likelihood(gaps[::step], noise, usual, _UNUSUAL * usual)

    shape, spread = max(((shape, spread) for spread in _SPREADS for shape in shapes), key=fit)
    unusual = np.maximum(_UNUSUAL * spread * shape, gaps**2 - 16 * noise)
    differs, moved = shrunk(gaps, noise, own, spread * shape, unusual)
    return values + moved + correction.onward * differs
