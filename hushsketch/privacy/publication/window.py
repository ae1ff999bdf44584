"""All of a job's exact sketches for one span."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from hushsketch.config.spec import Spec
from hushsketch.core.sketch import Sketch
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


class _Sketches(Mapping[str, Sketch]):
    """Under `edits` a span uses few of the job's versions, so each is made when it is asked for."""

    def __init__(self, design: Design[Spec]) -> None:
        self._design, self.made = design, {} if design.editions else design.empty_sketches()

    def __getitem__(self, name: str) -> Sketch:
        if name not in self.made:
            self.made[name] = self._design.empty_sketch(name)
        return self.made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._design.blueprints)

    def __len__(self) -> int:
        return len(self._design.blueprints)


class WindowState:
    def __init__(
        self, design: Design[Spec], saved: bytes | None = None, route: Route | None = None
    ) -> None:
        self.sketches, self.route = _Sketches(design), route or Route()
        if saved:
            self.merge_bytes(saved)

    def update(self, parsed: Parsed) -> None:
        """In a job without a unit."""
        for name, usable in parsed.usable.items():
            if usable.any():
                events = replace(parsed.events[name], units=parsed.units)
                self.sketches[name].update(events if usable.all() else events[usable])

    def add(self, name: str, part: str, contributions: Contributions) -> None:
        """In a job with one."""
        if part != CAPPED:
            self.sketches[name].limited_parts()[part].add(contributions)
            return
        cast(Capped, self.sketches[name]).cap_sizes.add(contributions.sizes)  # or a table
        if (events := contributions.layers[0]) is not None:
            self.sketches[name].update(events)

    def merge(self, other: "WindowState") -> None:
        for name, sketch in other.sketches.made.items():
            self.sketches[name].merge(sketch)

    def merge_bytes(self, data: bytes) -> None:
        header, states = _WINDOW.unpack(data)
        for name in states.keys() & set(self.sketches):  # an edit may have added or undone one
            # Version 1 gave a table with limits other params, though the same state.
            checked = "route" in header or not self.sketches[name].limited_parts().keys() - {""}
            self.sketches[name].merge_bytes(states[name].tobytes(), checked)

    def to_bytes(self) -> bytes:
        states = {
            name: np.frombuffer(sketch.to_bytes(), np.uint8)
            for name, sketch in sorted(self.sketches.made.items())
        }
        return _WINDOW.pack({"route": self.route}, states)
