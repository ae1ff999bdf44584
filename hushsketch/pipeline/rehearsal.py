"""Sketches made-up events and throws them away, before a live job reads any real ones.

Kernels are loaded, or compiled, when they are first used. Left to the first real record, that would
hold up its window's summary, and so show that the window wasn't empty.
"""

from collections import Counter
from typing import Any

import numpy as np

from hushsketch.core.columns import CategoryColumn, Column, KeyColumn, VectorColumn
from hushsketch.core.events import Events, Keys
from hushsketch.ingest.batch import Parsed
from hushsketch.pipeline.bounding import BoundingStage
from hushsketch.pipeline.sketcher import Sketcher
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import BEGINNING, FOREVER
from hushsketch.support.store import MemoryStore

_EVENTS = 64


def rehearse(design: Design) -> None:
    """The events are one unit's, in two windows, so that its bound has work to do."""
    schedule, sketches = design.schedule, design.job.sketches
    first = min(0, schedule.end - 1) if schedule.start == BEGINNING else schedule.start
    second = min(schedule.span(schedule.window_at(first))[1], schedule.end - 1)
    events = {
        name: Events({role: _made_up(column) for role, column in sketch.columns().items()})
        for name, sketch in sketches.items()
    }
    units = np.ones((_EVENTS, 2), np.uint64) if design.job.privacy.unit else None
    usable = dict.fromkeys(sketches, np.ones(_EVENTS, np.bool_))
    parsed = Parsed(np.resize([first, second], _EVENTS), units, events, usable)
    if units is None:
        sketcher = Sketcher(design)
        partials = [*sketcher.add(parsed), *sketcher.drain()]
    else:
        limiters = BoundingStage(design, MemoryStore(), Counter())
        limiters.add(parsed)
        limiters.save()
        partials = list(limiters.close(FOREVER))
    for _, state in partials:
        state.to_bytes()


def _made_up(column: Column) -> Any:
    match column:
        case KeyColumn():
            return Keys.of([str(number) for number in range(_EVENTS)])
        case CategoryColumn():
            return np.zeros(_EVENTS, np.int64)
        case VectorColumn(dimension):
            return np.ones((_EVENTS, dimension))
    return np.ones(_EVENTS)
