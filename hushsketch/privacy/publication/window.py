"""All of a job's exact sketches for one window."""

from dataclasses import replace

import numpy as np

from hushsketch.config.spec import Spec
from hushsketch.ingest.batch import Parsed
from hushsketch.privacy.bounding.contributions import CAPPED, Contributions
from hushsketch.privacy.publication.design import Design
from hushsketch.support.packing import Container

_WINDOW = Container(b"HSWS", 1, "window state")


class WindowState:
    def __init__(self, design: Design[Spec], saved: bytes | None = None) -> None:
        self.sketches = design.empty_sketches()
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
        elif (events := contributions.layers[0]) is not None:
            self.sketches[name].update(events)

    def merge(self, other: "WindowState") -> None:
        for name, sketch in self.sketches.items():
            sketch.merge(other.sketches[name])

    def merge_bytes(self, data: bytes) -> None:
        states = _WINDOW.unpack(data)[1]
        for name in self.sketches.keys() & states.keys():  # an edit may have added or undone one
            self.sketches[name].merge_bytes(states[name].tobytes())

    def to_bytes(self) -> bytes:
        states = {
            name: np.frombuffer(sketch.to_bytes(), np.uint8)
            for name, sketch in sorted(self.sketches.items())
        }
        return _WINDOW.pack({}, states)
