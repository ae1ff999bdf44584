"""The partial sketches that a stage is filling, of which only a few stay in memory."""

from collections.abc import Iterator
from typing import Any

from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import Route, WindowState

Partial = tuple[int, WindowState]  # a span's number, and a part of its state


class Partials:
    def __init__(self, design: Design[Any], room: int) -> None:
        self._design, self._room = design, room
        self._open: dict[tuple[int, int | None], WindowState] = {}

    def of(self, number: int, tier: int | None = None) -> WindowState:
        """To add to, until the next `overflow`. `Route` explains the tier."""
        state = self._open.pop((number, tier), None) or WindowState(self._design, route=Route(tier))
        self._open[number, tier] = state
        return state

    def overflow(self) -> Iterator[Partial]:
        """Gives up those that there is no room for, the longest unused first."""
        return self._down_to(self._room)

    def drain(self) -> Iterator[Partial]:
        return self._down_to(0)

    def _down_to(self, count: int) -> Iterator[Partial]:
        while len(self._open) > count:
            oldest = next(iter(self._open))
            yield oldest[0], self._open.pop(oldest)
