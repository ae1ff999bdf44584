"""All of a job's exact sketches for one span."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from hushsketch.config.spec import Spec
from hushsketch.ingest.batch import Parsed
from hushsketch.privacy.bounding.capped import Capped
from hushsketch.privacy.bounding.contributions import CAPPED, Contributions
from hushsketch.privacy.publication.design import Design
from hushsketch.support.packing import Container

_WINDOW = Container(b"HSWS", 2, "window state")


class Route(NamedTuple):
    """What a part of a span's state is for.

    Attributes:
        tier: The only one that it counts in, as limits bound each apart. With None it is a
            window's, and longer spans add it up.
        summed_before: Passes on `Limiter.summed_before`.
    """

    tier: int | None = None
    summed_before: int | None = None

    @classmethod
    def of(cls, state: "WindowState | bytes") -> "Route":
        if isinstance(state, WindowState):
            return state.route
        return cls(*_WINDOW.header(state).get("route", ()))


class WindowState:
    def __init__(
        self, design: Design[Spec], saved: bytes | None = None, route: Route | None = None
    ) -> None:
        self.sketches, self.route = design.empty_sketches(), route or Route()
        if saved:
            self.merge_bytes(saved)

    def update(self, parsed: Parsed) -> None:
        """In a job without a unit."""
        for name, sketch in self.sketches.items():
            events, usable = replace(parsed.events[name], units=parsed.units), parsed.usable[name]
            if usable.any():
                sketch.update(events if usable.all() else events[usable])

    def add(self, name: str, part: str, contributions: Contributions) -> None:
        """In a job with one."""
        if part != CAPPED:
            self.sketches[name].limited_parts()[part].add(contributions)
            return
        cast(Capped, self.sketches[name]).cap_sizes.add(contributions.sizes)  # or a table
        if (events := contributions.layers[0]) is not None:
            self.sketches[name].update(events)

    def merge(self, other: "WindowState") -> None:
        for name, sketch in self.sketches.items():
            sketch.merge(other.sketches[name])

    def merge_bytes(self, data: bytes) -> None:
        header, states = _WINDOW.unpack(data)
        for name in self.sketches.keys() & states.keys():  # an edit may have added or undone one
            # Version 1 gave a table with limits other params, though the same state.
            checked = "route" in header or not self.sketches[name].limited_parts().keys() - {""}
            self.sketches[name].merge_bytes(states[name].tobytes(), checked)

    def to_bytes(self) -> bytes:
        states = {
            name: np.frombuffer(sketch.to_bytes(), np.uint8)
            for name, sketch in sorted(self.sketches.items())
        }
        return _WINDOW.pack({"route": self.route}, states)
