"""Turns admitted records into partial sketches, in bounded memory however many windows are open."""

from collections import defaultdict
from collections.abc import Iterator

from hushsketch.ingest.batch import Parsed
from hushsketch.pipeline.backlog import size_of
from hushsketch.pipeline.partials import Partial, Partials
from hushsketch.privacy.publication.design import Design
from hushsketch.support.grouping import groups

_WINDOWS_IN_MEMORY = 8
# A few rows wait for more, since a sketch costs more to open than they cost to keep.
_ROWS_WORTH_A_SKETCH = 16_384
_WAITING_BYTES = 64 << 20
_WAITING_PIECES = 20_000


class Sketcher:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._partials = Partials(design, _WINDOWS_IN_MEMORY)
        self._waiting: defaultdict[int, list[Parsed]] = defaultdict(list)
        self._waiting_bytes = self._waiting_pieces = 0

    def add(self, parsed: Parsed) -> Iterator[Partial]:
        """Yields the partials that had to make room."""
        pieces = self._waiting_pieces
        for window, rows in groups(self._design.schedule.windows_of(parsed.times)):
            part = parsed[rows]
            if len(part) >= _ROWS_WORTH_A_SKETCH:
                yield from self._update(window, part)
            else:
                self._waiting[window].append(part)
                self._waiting_pieces += 1
        if self._waiting_pieces > pieces:
            self._waiting_bytes += size_of(parsed)
        if self._waiting_bytes > _WAITING_BYTES or self._waiting_pieces > _WAITING_PIECES:
            yield from self._sketch_waiting()

    def drain(self) -> Iterator[Partial]:
        """Yields everything held, leaving no state behind."""
        yield from self._sketch_waiting()
        yield from self._partials.drain()

    def _sketch_waiting(self) -> Iterator[Partial]:
        self._waiting_bytes = self._waiting_pieces = 0
        for window in sorted(self._waiting):
            yield from self._update(window, Parsed.concatenate(self._waiting.pop(window)))

    def _update(self, window: int, parsed: Parsed) -> Iterator[Partial]:
        self._partials.of(window).update(parsed)
        return self._partials.overflow()
