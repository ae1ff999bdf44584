"""Exact discrete Laplace and discrete Gaussian noise, by rejection sampling.

The method follows Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy"
(2020), on whole arrays. Everything rests on one coin, of bias exp(-g) for a rational g. A scale is
a float, and stands for the rational number that the float is exactly.

All randomness is read from the operating system at the moment of drawing. There is no generator
here to seed, to pickle or to inherit across a fork.

The paper is cited second-hand.
"""

import itertools
import math
import os
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.released import Noise

MIN_SCALE = 2.0**-30
# Up to here a draw leaves room in int64 for its counter, but for a chance below exp(-4000).
MAX_SCALE = 2.0**50

# How far we allow a float's idea of exp(-g) to be off. Both exponents below take at most four
# correctly rounded steps and their exp(-g) is well conditioned, so the true error is under 2^-48.
_MARGIN = 2.0**-24
_CHUNK = 1 << 15  # keeps the working arrays in cache

Integers = NDArray[np.int64]
# g(x, scale), written once and evaluated both on float arrays and on fractions.
Exponent = Callable[[Any, Any], Any]


def sample_noise(noise: Noise, count: int) -> Integers:
    """`count` independent draws of exactly the distribution that `noise` names."""
    samplers = {"laplace": _laplace, "gaussian": _gaussian}
    if noise.distribution not in samplers or not MIN_SCALE <= noise.scale <= MAX_SCALE:
        raise ValueError(f"can't draw {noise}: it must be laplace or gaussian, of a scale in range")
    draws, filled = np.empty(count, np.int64), 0
    while filled < count:
        # The survivors of rejection are independent, so any prefix of them will do.
        proposals = min(4 * (count - filled) + 16, _CHUNK)
        accepted = samplers[noise.distribution](noise.scale, proposals)[: count - filled]
        draws[filled : filled + accepted.size] = accepted
        filled += accepted.size
    return draws


def _linear(x: Any, scale: Any) -> Any:
    return x / scale


def _quadratic(x: Any, scale: Any) -> Any:
    return (abs(x) / scale - 1) ** 2 / 2


def _gaussian(scale: float, proposals: int) -> Integers:
    """exp(-|x| / s) exp(-(|x| / s - 1)^2 / 2) is proportional to exp(-x^2 / (2 s^2))."""
    draws = _laplace(scale, proposals)
    return draws[_coins(_quadratic, draws, scale)]


def _laplace(scale: float, proposals: int) -> Integers:
    """A magnitude u + v step, with 0 <= u < step, has weight exp(-u / s) exp(-step / s)^v."""
    step = 1 << math.floor(scale).bit_length()
    sizes = _random_words(proposals, np.int64 if step > 2**32 else np.uint32).astype(np.int64)
    sizes &= step - 1
    sizes = sizes[_coins(_linear, sizes, scale)]
    growing = np.arange(sizes.size)
    while growing.size:
        growing = growing[_coins(_linear, np.full(growing.size, step), scale)]
        sizes[growing] += step
    negative = _random_words(sizes.size, np.uint8) & 1 == 1
    # Zero would come up under both signs, so one of them is rejected.
    return np.where(negative, -sizes, sizes)[~negative | (sizes > 0)]


def _coins(exponent: Exponent, xs: Integers, scale: float) -> NDArray[np.bool_]:
    """For each x, whether a uniform real in [0, 1) is below exp(-exponent(x, scale)).

    The real's first 32 bits settle that, unless they fall within the margin of the bias.
    """
    uniforms = _random_words(xs.size, np.uint32) * 2.0**-32
    gaps = uniforms - np.exp(-exponent(xs, scale))
    heads = gaps < 0
    for close in np.flatnonzero(np.abs(gaps) <= _MARGIN):
        exact = exponent(Fraction(int(xs[close])), Fraction(scale))
        heads[close] = _exact_coin(Fraction(uniforms[close]), exact)
    return heads


def _exact_coin(low: Fraction, g: Fraction) -> bool:
    """Whether a uniform real in [low, low + 2^-32), times exp(g), is below 1.

    Each round draws more of the real's digits and adds a term of exp(g)'s series. The sum so far
    bounds exp(g) from below, and once n >= 2g all later terms add up to less than the last one.
    """
    width, term, total = Fraction(1, 2**32), Fraction(1), Fraction(1)
    for n in itertools.count(1):
        width /= 256
        low += width * os.urandom(1)[0]
        term *= g / n
        total += term
        if low * total >= 1 or (n >= 2 * g and (low + width) * (total + term) <= 1):
            break
    return low * total < 1


def _random_words(count: int, dtype: type[np.integer[Any]]) -> NDArray[Any]:
    return np.frombuffer(os.urandom(count * np.dtype(dtype).itemsize), dtype)
