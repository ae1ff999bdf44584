"""What `hushsketch plan` asks of a sketch type: its errors, before there is any real data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushsketch.core.estimate import Estimate
from hushsketch.core.sketch import Blueprint, Sketch

DEVIATIONS = 1.96  # in a 95% interval


@dataclass(frozen=True)
class Margin:
    """The expected error of one question.

    Args:
        question: Its name in the plan.
        margin: Half the width of its 95% interval.
        per_event: What a typical event adds to the answer.
        approximation: The relative error that no number of events removes.
    """

    question: str
    margin: float
    per_event: float = 1.0
    approximation: float = 0.0

    @property
    def events(self) -> float:
        """How many typical events the margin is worth."""
        return self.margin / self.per_event

    def relative(self, events: int) -> float:
        """The relative error in a window with this many events."""
        return math.hypot(self.events / events, self.approximation)


@dataclass(frozen=True)
class Forecast:
    """What a type's `forecast` hook returns.

    Args:
        errors: The first is of the question that the sketch is for.
        note: A clause on what noise alone doesn't tell.
        growth: The most bytes that the state gains over an empty one.
    """

    errors: list[Margin]
    note: str
    growth: int = 0


@dataclass(frozen=True)
class Trial:
    """What a type's `forecast` hook is given, beside its config.

    Args:
        blueprint: The sketch's public choices.
        empty: The reader of a window with no events, in which every noise draw was zero.
        read: Adds the job's noise to a made-up sketch, and returns its reader.
        events: The user's guess at the events in a window, or None.
    """

    blueprint: Blueprint
    empty: Any
    read: Callable[[Sketch], Any]
    events: int | None


def half_width(estimate: Estimate) -> float:
    """The upper half of the widest interval, because the lower one may be cut at zero.

    It is of the bounded answer, since what bounding takes depends on the data.
    """
    return float(np.max(estimate.bounded.high - estimate.bounded.value))
