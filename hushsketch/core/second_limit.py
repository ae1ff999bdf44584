"""A sketch's second measurement, under a higher limit, and what becomes of it in a sum of windows.

A window that has no second measurement stands in with its first, so a sum's two measurements share
that window's noise.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from hushsketch.core.limit_statistics import OF_LIMIT, SECOND, SECOND_LIMITS
from hushsketch.core.released import Noisy, Released

SECONDS = "seconds"  # the fact that has each part's `SecondLimit`, in a sum


@dataclass(frozen=True)
class SecondLimit:
    """Attributes:
    times: The second limit over the first; in a sum, the geometric mean of that.
    coverage: The share of the windows that have one.
    shared: The share of the first measurement's variance that is in the second too.
    """

    times: float
    coverage: float = 1.0
    shared: float = 0.0

    @classmethod
    def of(cls, released: Released, prefix: str) -> "SecondLimit | None":
        part = prefix.removesuffix("/")
        if summed := released.facts.get(SECONDS, {}).get(part):
            return cls(**summed)
        limit = released.facts.get(SECOND_LIMITS, {}).get(part)
        return cls(limit / max(limits_of(released, prefix))) if limit else None


def limits_of(released: Released, prefix: str) -> Sequence[float]:
    """The first limits that a part's windows had. There are none under `max_events`."""
    if "limits" not in released.facts:
        return released.limits
    return released.facts["limits"].get(prefix.removesuffix("/"), ())


def second_of(released: Released, prefix: str = "") -> Released | None:
    """The sketch with this part's linear statistics under the second limit, if it has one."""
    seconds, second = _seconds(released, prefix), SecondLimit.of(released, prefix)
    if not (seconds and second):
        return None
    others = {n: s for n, s in released.statistics.items() if not n.startswith(prefix + SECOND)}
    part, limits = prefix.removesuffix("/"), limits_of(released, prefix)
    raised = [limit * second.times for limit in limits]
    facts = {**released.facts, **({"limits": {part: raised}} if prefix else {})}
    return replace(released, statistics=others | seconds, limits=tuple(raised), facts=facts)


def aligned(parts: Sequence[Released]) -> list[Released]:
    """Each with every statistic about a limit that any has, so that adding them drops none."""
    every = {n: s for part in parts for n, s in part.statistics.items() if OF_LIMIT in n}

    def filled(part: Released) -> Released:
        statistics = dict(part.statistics)
        for name in every.keys() - statistics.keys():
            if SECOND not in name:
                statistics[name] = Noisy(np.zeros_like(every[name].values), ())
            elif first := statistics.get(name.replace(SECOND, "")):
                statistics[name] = first
        return replace(part, statistics=statistics)

    return [part if every.keys() <= part.statistics.keys() else filled(part) for part in parts]


def summed_seconds(parts: Sequence[Released]) -> dict[str, dict[str, float]]:
    """The fact SECONDS of their sum."""
    names = {name for part in parts for name in part.statistics if SECOND in name}
    firsts = {name.partition(SECOND)[0]: name.replace(SECOND, "") for name in sorted(names)}
    fact = {}
    for prefix, first in firsts.items():
        each = [SecondLimit.of(part, prefix) or SecondLimit(1, 0, 1) for part in parts]
        windows = [part.windows * own.coverage for part, own in zip(parts, each, strict=True)]
        noise = [
            part.statistics[first].variance if first in part.statistics else 0 for part in parts
        ]
        total = SecondLimit(
            math.exp(np.average([math.log(own.times) for own in each], weights=windows)),
            sum(windows) / sum(part.windows for part in parts),
            float(np.dot([own.shared for own in each], noise) / (sum(noise) or 1)),
        )
        fact[prefix.removesuffix("/")] = asdict(total)
    return fact


def _seconds(released: Released, prefix: str) -> dict[str, Noisy]:
    """By the names of the statistics that they repeat."""
    start = prefix + SECOND
    every = released.statistics.items()
    return {prefix + name.removeprefix(start): s for name, s in every if name.startswith(start)}
