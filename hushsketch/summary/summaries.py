"""Everything that one job has published."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, overload

from hushsketch.core.attachment import ATTACHMENT
from hushsketch.core.estimate import DEFAULT_CONFIDENCE
from hushsketch.core.lifetimes import Stretches
from hushsketch.core.summary import Summary, span_text
from hushsketch.privacy.accounting.cost import PERIOD, Spent
from hushsketch.summary import spans
from hushsketch.summary.adding import naming_spans
from hushsketch.summary.combining import combined
from hushsketch.summary.editions import stretches_in
from hushsketch.summary.rows import COLUMNS, answer_rows, where_it_exists
from hushsketch.summary.spans import Gap, Moment, PublishedSpan, Zone
from hushsketch.summary.spans import GapWarning as GapWarning
from hushsketch.summary.stored import OneJob, SinkAttachments, Stored, by_tier
from hushsketch.support.display import ShownAsHtml
from hushsketch.support.errors import QueryError, naming_the_install
from hushsketch.support.text import printable

if TYPE_CHECKING:
    import pandas as pd

_UNCOVERED = "no summary lies wholly in that range"


class Summaries(ShownAsHtml, Sequence[Summary]):
    """A job's windows, oldest first, as `hs.read` returns them. Each is inflated when it is used.

    >>> summaries = hs.read("shop-private")
    >>> round(summaries.between("2025-01-01", "2025-01-03")["products"].total().value, -3)
    10000.0
    """

    _whole: "Summaries | None" = None  # that these are a part of

    def __init__(self, windows: Sequence[Stored] = (), longer: Sequence[Stored] = ()) -> None:
        self._windows = tuple(windows)
        self._longer = tuple(longer)

    @classmethod
    def from_payloads(cls, payloads: Iterable[bytes]) -> "Summaries":
        """From summaries that you fetched yourself.

        Args:
            payloads: The bytes of each, in any order and with any repeats. Include those of the
                sink's attachments, such as a `nearest` sketch's candidates.
        """
        summaries, attached = [], {}
        for payload in payloads:
            if payload[:4] == ATTACHMENT.magic:
                attached[ATTACHMENT.header(payload).get("digest")] = payload
            else:
                summaries.append(payload)
        stored = map(partial(Stored, attachments=SinkAttachments(attached.get)), summaries)
        return cls(*by_tier(filter(OneJob().is_new, stored)))

    @property
    def rollups(self) -> tuple["Summaries", ...]:
        """One sequence for each length of rollup that has been published, shortest first."""
        tiers = groupby(self._longer, key=lambda stored: stored.heading.tier)
        return tuple(self._as_part(Summaries(list(members))) for _, members in tiers)

    def latest(self) -> Summary:
        """The newest window. Raises `QueryError` if there is none yet."""
        if not (newest := self._newest(1)):
            raise QueryError("no window has been published here yet; wait for the first to close")
        return self._located(newest[0].open())

    def within(
        self, start: Moment | None = None, end: Moment | None = None, *, zone: Zone | None = None
    ) -> "Summaries":
        """The windows and rollups that lie wholly in a range, kept apart.

        Args:
            start: A datetime, a date or ISO 8601 text. None goes back as far as the summaries do.
            end: Likewise. The range stops short of it.
            zone: Of a date or a time without an offset, such as `"Europe/Berlin"`. By default UTC.
        """
        return self._as_part(self._within(*spans.read_range(start, end, zone)))

    def between(
        self, start: Moment | None = None, end: Moment | None = None, *, zone: Zone | None = None
    ) -> Summary:
        """One summary of a range: all that was published about it, combined by least squares.

        What no summary covers is in the result's `gaps`, and gives a `GapWarning`.

        Args:
            start: A datetime, a date or ISO 8601 text. None goes back as far as the summaries do.
            end: Likewise. The range stops short of it.
            zone: Of a date or a time without an offset, such as `"Europe/Berlin"`. By default UTC.
        """
        first, last = spans.read_range(start, end, zone)
        published = {s.span: s for s in self._overlapping(first, last) if s.span}
        if not published:
            if whole := self._extent():
                raise QueryError(f"{_UNCOVERED}; summaries here run from {span_text(*whole)}")
            return self._within(first, last).latest()
        first = first or min(span.start for span in published)
        last = last or max(span.end for span in published)
        cover = spans.best_cover(published, first, last)
        is_cut = any(
            span.start < edge < span.end
            for span in published
            if not span.tier
            for edge in (first, last)
        )
        advice = spans.zone_advice(start, end, zone) if is_cut else ""
        if not cover:
            near = spans.listed([(span.start, span.end) for span in sorted(published)])
            raise QueryError(f"{_UNCOVERED}; widen it to hold one of {near}{advice}")
        gaps = spans.gaps_in(cover, first, last)
        if gaps:
            message = f"the answers leave out {spans.listed(gaps)}, where no whole summary lies"
            warnings.warn(message + advice, GapWarning, stacklevel=2)
        total = combined([published[span] for span in cover], self._overlapping)
        spent = total.spent or _inferred(total, published)
        sketches = {name: naming_spans(part) for name, part in total.sketches.items()}
        return self._located(replace(total, sketches=sketches, gaps=gaps, spent=spent))

    def to_pandas(
        self, sketch: str, *questions: str, confidence: float = DEFAULT_CONFIDENCE
    ) -> "pd.DataFrame":
        """A DataFrame with a row for each window and answer.

        Args:
            sketch: The sketch's name in the job.
            questions: As on the command line, such as `"l2"`. The default is its usual ones.
            confidence: The chance that the interval holds the exact answer.
        """
        with naming_the_install():
            import pandas as pd

        asked = [[question] for question in questions] or [[]]
        askings = (partial(answer_rows, s, sketch, q, confidence) for s in self for q in asked)
        rows = where_it_exists(askings)
        return pd.DataFrame([row.fields() for row in rows], columns=None if rows else COLUMNS)

    @overload
    def __getitem__(self, index: int) -> Summary: ...

    @overload
    def __getitem__(self, index: slice) -> "Summaries": ...

    def __getitem__(self, index: int | slice) -> "Summary | Summaries":
        if isinstance(index, str):
            raise QueryError(f"choose a window first, as in summaries.latest()[{index!r}]")
        if isinstance(index, slice):
            is_tail = (index.start or 0) < 0 and index.stop is None and index.step is None
            chosen = self._newest(-index.start) if is_tail else self._windows[index]
            return self._as_part(Summaries(chosen))
        return self._located((self._newest(-index) if index < 0 else self._windows)[index].open())

    def __bool__(self) -> bool:
        return bool(self._newest(1))

    def __reduce__(self) -> tuple[Any, ...]:
        return Summaries, (self._windows, self._longer)

    def __len__(self) -> int:
        return len(self._windows)

    def __repr__(self) -> str:
        counts = f"{len(self)} window{'s' * (len(self) != 1)}"
        if self._longer:
            counts += f" and {len(self._longer)} rollup{'s' * (len(self._longer) != 1)}"
        if not self._windows:
            return f"<Summaries: {counts}>"
        first, last = self._windows[0].heading, self._windows[-1].heading
        return (
            f"<Summaries of {printable(first.job)}: {counts}, {span_text(first.start, last.end)}>"
        )

    def _as_part(self, part: "Summaries") -> "Summaries":
        part._whole = self if self._whole is None else self._whole
        return part

    def _located(self, summary: Summary) -> Summary:
        """Lets it say which other windows have a sketch or a measure that it lacks."""
        whole = self if self._whole is None else self._whole
        summary.lifetimes.find = lambda: whole._stretches
        return summary

    @cached_property
    def _stretches(self) -> Stretches:
        is_edited = any(stored.heading.edition and stored.span for stored in self._newest(1))
        return stretches_in(self._windows) if is_edited else {}

    # In a large sink, `_windows` and `_longer` read all of it. These read only what they return.

    def _newest(self, count: int) -> Sequence[Stored]:
        return self._windows[-count:]

    def _overlapping(self, first: datetime | None, last: datetime | None) -> list[Stored]:
        """Every dated summary, of any tier, that shares a moment with [first, last)."""
        return [stored for stored in self._windows + self._longer if stored.overlaps(first, last)]

    def _within(self, first: datetime | None, last: datetime | None) -> "Summaries":
        tiers = self._windows, self._longer
        return Summaries(*([s for s in tier if s.lies_within(first, last)] for tier in tiers))

    def _extent(self) -> Gap | None:
        """From the first start to the last end, unless nothing here is dated."""
        dated = [stored.span for stored in self._windows + self._longer if stored.span]
        return (min(s.start for s in dated), max(s.end for s in dated)) if dated else None


def _inferred(total: Summary, published: Iterable[PublishedSpan]) -> Spent | None:
    guarantee, longest = total.guarantee, dict[int, timedelta]()
    if not (total.start and total.end and guarantee.per and PERIOD.fullmatch(guarantee.per)):
        return None
    for span in published:
        longest[span.tier] = max(span.end - span.start, longest.get(span.tier, timedelta()))
    naming = any(part.blueprint.params.get("name_sample") for part in total.sketches.values())
    spans = [total.end - total.start, *longest.values()]
    return Spent.inferred(guarantee.epsilon, guarantee.delta, guarantee.per, spans, naming)
