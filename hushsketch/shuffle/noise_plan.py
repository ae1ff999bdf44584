"""How much noise each client sends, and how much room an envelope keeps for it."""

import math
from dataclasses import dataclass
from functools import lru_cache

from hushsketch.shuffle import accountant

# A guarantee at this epsilon implies any weaker one, and exp(epsilon) stays finite.
_LARGEST_EPSILON = 200.0
_OVERFLOW_SHARE = 0.02  # of delta
_MOST_MESSAGES = 2**30


@dataclass(frozen=True)
class Population:
    """Who sends what: all that the accounting needs to know of a round."""

    cells: int  # kinds of message
    bits: int  # the most cells that one client sets
    labelled: bool
    honest: int  # clients whose noise can be relied on


@dataclass(frozen=True)
class NoisePlan:
    """A client sends Poisson(`mean`) messages, at most `room`, each to a uniform cell.

    Without the cut, that gives each cell independent Poisson(mean / cells) noise.
    """

    mean: float
    room: int


@lru_cache(maxsize=64)
def plan_noise(epsilon: float, delta: float, population: Population) -> NoisePlan:
    epsilon = min(epsilon, _LARGEST_EPSILON)
    shifts = accountant.neighbour_shifts(population.bits, population.labelled)
    per_cell = accountant.least_mean(epsilon, delta * (1 - _OVERFLOW_SHARE), shifts)
    total = per_cell * population.cells
    if total > _MOST_MESSAGES:
        raise ValueError(
            f"epsilon {epsilon:g} needs {total:.1e} noise messages, over the limit of "
            f"{_MOST_MESSAGES:.1e}; raise epsilon, or use fewer features or labels"
        )
    mean = math.ceil(total / population.honest * 2**32) / 2**32
    spare = delta * _OVERFLOW_SHARE * 0.99
    return NoisePlan(mean, accountant.least_room(epsilon, spare, population.honest, mean))


@lru_cache(maxsize=16)
def spent_delta(epsilon: float, plan: NoisePlan, population: Population) -> float:
    """Further clients only add noise that is independent of the data, which is post-processing."""
    epsilon = min(epsilon, _LARGEST_EPSILON)
    shifts = accountant.neighbour_shifts(population.bits, population.labelled)
    per_cell = min(plan.mean * population.honest / population.cells, accountant.LARGEST_MEAN)
    overflow = accountant.overflow_delta(epsilon, population.honest, plan.mean, plan.room)
    return accountant.worst_delta(epsilon, per_cell, shifts) + overflow
