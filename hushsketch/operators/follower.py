"""Reads a sink for SinkFollower.java, in a child process, and gives each summary once.

A request is a verb and a body:

L  Load this progress.        S  Reply with the progress, for a checkpoint.
R  The job upstream has released this, and will publish it once a checkpoint holds it.
P  Poll.                      E  Poll; no release will follow.

A poll's reply is its items, an empty frame, and M (more is waiting), I (idle) or D (done).
"""

import bisect
import json
import pickle
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise
from typing import Literal

from hushsketch.core.summary import Summary
from hushsketch.privacy.publication.claims import Claim, Release
from hushsketch.privacy.publication.ledger import Ledger, Outcome
from hushsketch.reading.sinks import follow_stored, opened_or_skipped, read
from hushsketch.summary.answer_table import answer_table
from hushsketch.summary.rows import usual_questions
from hushsketch.support.instants import BEGINNING, FOREVER, to_millis
from hushsketch.support.packing import Container

_PROGRESS = Container(b"HSFP", 1, "progress through a sink")
_MOST_SPANS = 4096
_REFUSED = (Outcome.ALREADY_PUBLISHED, Outcome.PERIOD_SPENT)
_SUMMARIES_PER_POLL = 4  # a checkpoint waits for the poll

Arrival = tuple[Summary, str]  # with its id
Render = Callable[[Summary, str], Iterable[bytes]]


class SinkProgress:
    """The windows that have been given, and the releases that are still to appear in the sink."""

    def __init__(self, saved: bytes | None = None) -> None:
        header = _PROGRESS.header(saved) if saved else {"given": [], "awaited": []}
        self._given: list[list[int]] = header["given"]  # [tier, start, end], sorted and merged
        self.awaited = [
            Claim(tier, start, end, release_id, previous, periods and (periods[0], periods[1]))
            for tier, start, end, release_id, previous, periods in header["awaited"]
        ]

    def to_bytes(self) -> bytes:
        awaited = [
            [claim.tier, claim.start, claim.end, claim.release_id, claim.previous, claim.periods]
            for claim in self.awaited
        ]
        return _PROGRESS.pack({"given": self._given, "awaited": awaited})

    def has(self, tier: int, start: int | None, end: int | None) -> bool:
        """After a clock change, two rollups of a tier may overlap."""
        span = _span(tier, start, end)
        index = bisect.bisect_right(self._given, [tier, span[1], FOREVER])
        return (
            index > 0 and self._given[index - 1][0] == tier and span[2] <= self._given[index - 1][2]
        )

    def add(self, tier: int, start: int | None, end: int | None) -> None:
        span = _span(tier, start, end)
        given, index = self._given, bisect.bisect(self._given, span)
        if index < len(given) and given[index][:2] == [tier, span[2]]:
            span[2] = given.pop(index)[2]
        if index and given[index - 1][::2] == span[:2]:
            given[index - 1][2] = span[2]
        else:
            given.insert(index, span)
        if len(given) > _MOST_SPANS:
            self._join_oldest()

    def _join_oldest(self) -> None:
        """Sliding spans overlap, and so never merge. A gap among very old ones won't be filled."""
        for index, (earlier, later) in enumerate(pairwise(self._given)):
            if earlier[0] == later[0] and later[1] < earlier[2]:
                earlier[2] = max(earlier[2], self._given.pop(index + 1)[2])
                return


def _span(tier: int, start: int | None, end: int | None) -> list[int]:
    return [tier, BEGINNING if start is None else start, FOREVER if end is None else end]


@dataclass(frozen=True)
class Follower:
    sink: str
    render: Render
    rollups: bool
    until: Literal["present", "published", "forever"]
    terms: Mapping[str, str] | None = None  # of the job upstream

    def __call__(self, requests: Iterator[bytes]) -> Iterator[bytes]:
        progress = SinkProgress()
        arrivals = _Arrivals(self._summaries(endless=self.until != "present"))
        is_last_pass = self.until != "published"
        for request in requests:
            verb, body = request[:1], request[1:]
            if verb == b"L":
                progress = SinkProgress(body)
            elif verb == b"R":
                progress.awaited.append(Release.from_bytes(body).claim)
            elif verb == b"S":
                yield progress.to_bytes()
            else:
                new = list(islice(_unseen(arrivals.ready(), progress), _SUMMARIES_PER_POLL))
                for summary, summary_id in new:
                    if self.rollups or summary.tier == 0:
                        yield from self.render(summary, summary_id)
                progress.awaited = [
                    claim
                    for claim in progress.awaited
                    if not progress.has(claim.tier, claim.start, claim.end)
                ]
                if verb == b"E" and not (new or is_last_pass) and self._awaits_nothing(progress):
                    # Only a read that has an end can show that nothing was missed.
                    arrivals, is_last_pass = _Arrivals(self._summaries(endless=False)), True
                yield b""
                yield b"D" if arrivals.exhausted else b"M" if new else b"I"

    def _summaries(self, endless: bool) -> Iterator[Arrival]:
        if endless:
            for stored in follow_stored(self.sink):
                if summary := opened_or_skipped(stored):
                    yield summary, stored.id
        else:
            published = read(self.sink)
            for stored in published._windows + published._longer:
                yield stored.open(), stored.id

    def _awaits_nothing(self, progress: SinkProgress) -> bool:
        """Whether each release has been given, or refused by the ledger."""
        if not progress.awaited:
            return True
        from hushsketch.transport.publisher import open_publisher

        ledger = Ledger()
        with open_publisher(self.sink, self.terms or {}, wait=True, launched=True) as publisher:
            for claim in publisher.claims():
                ledger.add(claim)
        return all(ledger.verdict(claim) in _REFUSED for claim in progress.awaited)


def _unseen(arrivals: Iterable[Arrival], progress: SinkProgress) -> Iterator[Arrival]:
    for summary, summary_id in arrivals:
        start, end = (_millis(edge) for edge in (summary.start, summary.end))
        if not progress.has(summary.tier, start, end):
            progress.add(summary.tier, start, end)
            yield summary, summary_id


class _Arrivals:
    """Reads ahead in a thread, since a poll must not wait for a quiet sink."""

    def __init__(self, summaries: Iterable[Arrival]) -> None:
        self.exhausted = False
        self._queue: queue.Queue[Arrival | BaseException | None] = queue.Queue(16)
        threading.Thread(target=self._fill, args=(summaries,), daemon=True).start()

    def ready(self) -> Iterator[Arrival]:
        while not self.exhausted:
            try:
                item = self._queue.get(timeout=0.01)
            except queue.Empty:
                return
            if isinstance(item, BaseException):
                raise item
            if item is None:
                self.exhausted = True
            else:
                yield item

    def _fill(self, summaries: Iterable[Arrival]) -> None:
        try:
            for summary in summaries:
                self._queue.put(summary)
            self._queue.put(None)
        except BaseException as error:
            self._queue.put(error)


def as_summary(summary: Summary, summary_id: str) -> list[bytes]:
    """In the form of PyFlink's pickled type. It only flows between operators, and isn't stored."""
    return [pickle.dumps(summary)]


def as_answers(
    sketch: str, questions: tuple[str, ...], confidence: float, summary: Summary, summary_id: str
) -> Iterator[bytes]:
    """For AnswerDecoder.java."""
    for asked in questions or usual_questions(summary, sketch):
        for row in answer_table(summary, summary_id, sketch, asked, confidence):
            yield json.dumps(row, default=to_millis).encode()


def _millis(moment: datetime | None) -> int | None:
    return None if moment is None else to_millis(moment)
