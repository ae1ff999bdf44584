"""Comparisons between strategies."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from hushsketch.core.sketch import Sensitivity

Option = TypeVar("Option")


def least(options: Iterable[Option], cost: Callable[[Option], float]) -> Option:
    """Near ties go to the earlier option, so that rounding never decides."""
    best, *others = options
    lowest = cost(best)
    for option in others:
        if (price := cost(option)) < lowest * (1 - 1e-7):
            best, lowest = option, price
    return best


def noise_factor(bound: Sensitivity, pure: bool) -> int:
    """What the variance of continuous noise is proportional to."""
    return bound.l1**2 if pure else bound.l2_squared
