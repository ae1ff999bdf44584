"""Merges partial sketches, and releases every window of the schedule once, in order."""

from collections.abc import Iterator

from hushsketch.config.schedule import Schedule
from hushsketch.config.terms import state_terms_of, upgrade_advice
from hushsketch.privacy.publication.claims import Release
from hushsketch.privacy.publication.cursor import Cursor
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.issuer import Issuer
from hushsketch.privacy.publication.ledger import changed_terms
from hushsketch.privacy.publication.window import Route, WindowState
from hushsketch.support.errors import JobError
from hushsketch.support.instants import FOREVER
from hushsketch.support.store import Store

_WINDOWS_IN_MEMORY = 4


class Releaser:
    def __init__(self, design: Design, store: Store, first: int) -> None:
        self._design = design
        self._schedule = design.schedule
        self._store = store
        self._loaded: dict[str, WindowState] = {}
        self._changed: set[str] = set()
        self._cursor = Cursor.load(design, store, first)
        self.require_terms(design, self._cursor)
        self._cursor.terms = state_terms_of(design.written)
        self._issuer = Issuer(design, store, self._cursor.first, self._cursor.previous)

    @staticmethod
    def require_terms(design: Design, cursor: Cursor) -> None:
        terms = state_terms_of(design.written)
        if changed := changed_terms(cursor.terms, terms, cursor.released_until):
            raise JobError(
                f"the saved state is from a job file with a different `{'`, `'.join(changed)}`; "
                "resume with that file, or start without the state (--fresh, for `run`)"
                f"{upgrade_advice(design.written, changed)}"
            )

    @staticmethod
    def forget_spans(schedule: Schedule, store: Store, time: int) -> None:
        """Removes what the rollups and sliding spans hold of the windows before this time."""
        for tier in range(1, len(schedule.grids)):
            store.remove(_key(tier, schedule.window_at(time - 1, tier)))
        for back in range(1, max(schedule.sliding, default=0)):
            store.remove(_recent_key(schedule.window_at(time) - back))

    def note_end(self) -> None:
        self._cursor.met_end = True

    @property
    def counts(self) -> dict[str, int]:
        """Record counts for the operator's terminal. They are saved here, and never released."""
        return self._cursor.counts

    def absorb(self, number: int, partial: WindowState | bytes) -> None:
        """A part of the window with this number, or of the span that its `Route` names."""
        schedule, cursor, (tier, summed_before) = self._schedule, self._cursor, Route.of(partial)
        if summed_before is not None:
            cursor.summed_before = max(summed_before, cursor.summed_before or summed_before)
            return
        is_late = schedule.is_closed(tier or 0, number, schedule.open_from(cursor.released_until))
        if is_late or schedule.span(number, tier or 0)[0] < cursor.first:
            return
        state = self._state(_key(0, number) if tier is None else _bounded_key(tier, number))
        if isinstance(partial, WindowState):
            state.merge(partial)
        else:
            state.merge_bytes(partial)

    def release_until(self, sealed: int, most_windows: int = FOREVER) -> Iterator[Release]:
        """The windows of a gap don't count towards `most_windows`."""
        self._cursor.sealed = max(sealed, self._cursor.sealed or sealed)
        while most_windows:
            start = self._cursor.released_until
            if start >= self._schedule.end:
                return
            end = self._schedule.span(self._schedule.window_at(start))[1]
            if end > sealed:
                return
            self._cursor.released_until = end
            most_windows -= start >= self._cursor.first
            yield from self._close(start, end)

    def save(self) -> None:
        for key in list(self._loaded):
            self._write(key)
        self._issuer.save()
        self._cursor.save(self._store)

    def _close(self, start: int, end: int) -> Iterator[Release]:
        """Closes one window, and each rollup and sliding span that ends with it.

        A span across an edit holds events of two budgets, and isn't released.
        """
        schedule, closed = self._schedule, dict[int, WindowState]()
        first = max(self._cursor.first, self._design.edition_at(start).start)
        window = schedule.window_at(start)
        for tier, parent in enumerate(schedule.parents):
            number = schedule.home_of(window, tier)
            span = schedule.span(number, tier)
            if span[0] < first:
                self._forget(_key(tier, number), _bounded_key(tier, number))
            elif not tier or parent in closed:
                state = self._state(_key(tier, number))
                if tier:
                    state.merge(closed[parent])
                if span[1] <= end:
                    self._forget(_key(tier, number))
                    closed[tier] = state
                    yield self._issue(state, tier, number, end)
        if schedule.sliding:
            yield from self._slide(closed.get(0), window, first, end)

    def _slide(
        self, state: WindowState | None, window: int, first: int, end: int
    ) -> Iterator[Release]:
        """Grows the window's state backwards, through each sliding span in turn."""
        schedule, held = self._schedule, 1
        if state:
            self._store.put(_recent_key(window), state.to_bytes())
        tiers = enumerate(schedule.sliding, len(schedule.grids))
        for tier, length in sorted(tiers, key=lambda each: each[1]):
            if not state or schedule.span(window - length + 1)[0] < first:
                self._forget(_bounded_key(tier, window - length + 1))
                continue
            for back in range(held, length):
                state.merge_bytes(self._store.get(_recent_key(window - back)) or b"")
            held = length
            yield self._issue(state, tier, window - length + 1, end)
        self._store.remove(_recent_key(window - max(schedule.sliding) + 1))

    def _issue(self, summed: WindowState, tier: int, number: int, end: int) -> Release:
        """`summed` is left as it is, for the longer spans."""
        state = summed
        if self._design.limits:
            state = self._state(key := _bounded_key(tier, number))
            self._forget(key)
            state.merge(summed)
        start = self._schedule.span(number, tier)[0]
        return self._issuer.issue(state, tier, start, end, self._cursor.summed_before)

    def _state(self, key: str) -> WindowState:
        state = self._loaded.pop(key, None) or WindowState(self._design, self._store.get(key))
        if len(self._loaded) >= _WINDOWS_IN_MEMORY + self._schedule.tiers:
            oldest = next(iter(self._loaded))
            self._write(oldest)
            del self._loaded[oldest]
        self._loaded[key] = state
        self._changed.add(key)
        return state

    def _write(self, key: str) -> None:
        if key in self._changed:
            self._store.put(key, self._loaded[key].to_bytes())
            self._changed.remove(key)

    def _forget(self, *keys: str) -> None:
        for key in keys:
            self._loaded.pop(key, None)
            self._changed.discard(key)
            self._store.remove(key)


def _key(tier: int, number: int) -> str:
    """Of the sum of a span's windows."""
    return f"window-{tier}-{number}"


def _bounded_key(tier: int, number: int) -> str:
    """Of what limits leave of a span."""
    return f"bounded-{tier}-{number}"


def _recent_key(window: int) -> str:
    """Of a closed window that sliding spans still need."""
    return f"recent-{window}"
