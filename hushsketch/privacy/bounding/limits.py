"""A sketch's `limit`: the most that one unit adds in one budget period, and how `auto` chooses.

Under `auto` the sketch is kept for every candidate limit. A release first publishes a noisy count
of units by size, picks a candidate from that alone, and adds the noise that this candidate needs.
Whichever is picked, the second step costs the same, so the two costs simply add.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushsketch.config.schedule import Schedule
from hushsketch.core.released import Noisy
from hushsketch.core.settings import LimitRequest
from hushsketch.core.sketch import Sensitivity
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding.keyed import auto_range

# Standard deviations at which a size class is taken to hold units. Laplace noise has long tails.
_CLEAR = {"gaussian": 2.8, "laplace": 5.5}
# Raising a limit adds noise to every answer, and helps only the units above it. For about a
# hundred answers, the two balance when this many deviations' worth of units are above it.
_UNITS_ABOVE = 50
_MOST_EVENTS = 100_000


@dataclass(frozen=True)
class Limit:
    """Attributes:
    values: The limit, or the candidates in rising order.
    pure: Whether lengths are sums of magnitudes, as Laplace noise needs.
    windows: Under `auto`, each window is bounded alone, and a period may fill this many.
    counts_events: Whether it samples events, and doesn't scale totals by key.
    fixed: The candidate that `auto` takes whatever the data, for tools that must know the noise.
    """

    values: tuple[float, ...]
    pure: bool
    windows: int = 1
    counts_events: bool = True
    fixed: int | None = None

    @classmethod
    def of(cls, request: LimitRequest, schedule: Schedule, pure: bool) -> "Limit":
        value, counts_events = request.value, request.range is None
        if not isinstance(value, str):
            if counts_events and (value % 1 or value > _MOST_EVENTS):
                raise ValueError(
                    f"`limit` counts events here, so give a whole number from 1 to {_MOST_EVENTS:,}"
                )
            return cls((value,), pure, 1, counts_events)
        if (windows := schedule.windows_in_a_period()) is None:
            raise ValueError(
                "`limit: auto`, the default, can't share a budget among endless windows; give "
                "`limit` a number, or `privacy.unit.per` a length"
            )
        rungs = ladder(*request.range or auto_range(None, counts=True))
        values = tuple(each for each in rungs if not (counts_events and each % 1))
        return cls(values, pure, windows, counts_events)

    @property
    def auto(self) -> bool:
        return len(self.values) > 1

    def choose(self, sizes: Noisy, allowance: Allowance) -> int:
        """`sizes[i]` counts the units that are too large for candidate i - 1, and not for i."""
        if self.fixed is not None:
            return self.fixed
        wanted = _UNITS_ABOVE * math.sqrt(allowance.noise(Sensitivity(1, 1)).variance)
        least = _CLEAR[sizes.noises[0].distribution] * math.sqrt(sizes.variance)
        clear = np.flatnonzero(sizes.values > least)
        if not len(clear):
            return 0
        # The classes far past the last clear one hold more noise than units.
        counts = sizes.values[: clear[-1] + 3].astype(float)
        above = np.append(np.cumsum(counts[::-1])[::-1][1:], 0)
        choice = int(np.argmax(above <= wanted))
        if choice and above[choice - 1] * max(above[choice], wanted / 2) < wanted**2:
            choice -= 1  # the one before misses by less
        return min(choice, int(clear[-1]), len(self.values) - 1)


def ladder(least: float, most: float) -> tuple[float, ...]:
    """1, 1.5, 2, 3, 4, 6, ... times the least."""
    powers = range(math.ceil(math.log2(most / least)) + 1)
    rungs = (least * factor * 2**power for power in powers for factor in (1, 1.5))
    return tuple(rung for rung in rungs if rung <= most)
