"""One sketch's part of a summary: noisy integers, and what noise they carry."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.draws import Draw, covariance
from hushsketch.core.sketch import COUNTER_LIMIT, Blueprint, add_counters
from hushsketch.support.errors import QueryError

RUNNING = "running"  # the fact that tells how a window's noise goes with that of its neighbours
RUNNING_SPANS = "running_spans"  # in a sum: the spans whose noise it holds
TO_DATE = "to_date"  # while adding: the sum holds all the earlier windows of this one's span
LARGEST = "largest"  # in a sum that counts a unit in each of its parts: what the largest part had
OF_WINDOWS = "of_windows"  # version 0.1.0 summed this span from its windows
BEFORE = "before"  # NAME/before holds what a newly named row had in the span's earlier windows


@dataclass(frozen=True)
class Noise:
    """Zero-mean integer noise, independent for each entry.

    gaussian: P(x) is proportional to exp(-x^2 / (2 scale^2)).
    laplace: P(x) is proportional to exp(-|x| / scale).
    poisson: a Poisson draw of mean scale^2, less that mean (the shuffle model).
    """

    distribution: Literal["gaussian", "laplace", "poisson"]
    scale: float

    @property
    def variance(self) -> float:
        """Exact, except for a Gaussian of scale under 1, where it is an upper bound."""
        if self.distribution == "laplace":
            return 2 * math.exp(-1 / self.scale) / math.expm1(-1 / self.scale) ** 2
        return self.scale**2


def laplace_of(variance: float) -> Noise:
    return Noise("laplace", 0.5 / math.asinh((2 * variance) ** -0.5))


@dataclass(frozen=True, eq=False)
class Noisy:
    """A statistic, with independent noise terms that together have the variance of its noise."""

    values: NDArray[np.int64]
    noises: tuple[Noise, ...]
    draws: tuple[Draw, ...] = ()  # once it has been read from a sink

    @property
    def variance(self) -> float:
        """Of the noise on each entry."""
        return sum(noise.variance for noise in self.noises)

    def covariance(self, other: "Noisy") -> float:
        """Between the noise on an entry here and on the same entry there.

        It is 0 unless both come from one summary, or from one span of `time.running`.
        """
        return self.variance if other is self else covariance(self.draws, other.draws)


def _nowhere(measure: str) -> None:
    """Without a sink, no other windows are known."""


@dataclass(frozen=True, eq=False)
class Released:
    """One sketch's part of a summary: its blueprint, and its noisy statistics by name."""

    blueprint: Blueprint
    statistics: Mapping[str, Noisy]
    names: tuple[str, ...] = ()  # privately selected key names, sorted
    windows: int = 1  # above 1 in a sum, where only linear statistics keep their meaning
    limits: tuple[float, ...] = ()  # with a `limit`: the distinct values that the windows had
    facts: Mapping[str, Any] = field(
        default_factory=dict
    )  # JSON that follows from the noisy values
    # Called with the name of a measure that it lacks. A summary sets it for its readers.
    raise_if_elsewhere: Callable[[str], None] = _nowhere


def add_released(parts: Sequence[Released], params: Collection[str] | None = None) -> Released:
    """The sum of one sketch's releases over disjoint windows.

    Only these `params` are compared and kept, if given, and only statistics that every part has.
    """
    first, *others = (_keeping(part.blueprint, params) for part in parts)
    if any(other.fingerprint != first.fingerprint for other in others):
        raise QueryError(
            "these summaries have different seeds or shapes and can't be combined; "
            "combine only summaries of one job"
        )
    shared = [name for name in parts[0].statistics if all(name in p.statistics for p in parts)]
    statistics = {name: _add([part.statistics[name] for part in parts]) for name in shared}
    names = tuple(sorted({name for part in parts for name in part.names}))
    limits = tuple(sorted({limit for part in parts for limit in part.limits}))
    return Released(first, statistics, names, sum(part.windows for part in parts), limits)


def _keeping(blueprint: Blueprint, params: Collection[str] | None) -> Blueprint:
    if params is None or blueprint.params.keys() <= {"version", *params}:
        return blueprint
    kept = {name: value for name, value in blueprint.params.items() if name in {"version", *params}}
    return replace(blueprint, params=kept)


def _add(terms: Sequence[Noisy]) -> Noisy:
    total = np.asarray(terms[0].values.clip(-COUNTER_LIMIT, COUNTER_LIMIT))  # even with no axes
    for term in terms[1:]:
        add_counters(total, term.values)
    noises, draws = sum((t.noises for t in terms), ()), sum((t.draws for t in terms), ())
    return Noisy(total, noises, draws)
