"""Runs a job's own stages on a test's records, in this process. It never opens a sink."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from hushsketch.config.job import Job
from hushsketch.config.loading import load_fed_job
from hushsketch.core.estimate import DEFAULT_CONFIDENCE, Estimate
from hushsketch.core.exact import Truth
from hushsketch.core.summary import Summary
from hushsketch.ingest.lookups.loading import tables_of
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.pipeline.intake import Intake
from hushsketch.privacy.publication.design import Design
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import InputError
from hushsketch.testing.given_records import batches_of
from hushsketch.tools.evaluate.sample import RecordsByTime, Sample, Window, usable_events

_MOST_WINDOWS = 2000


class CheckedAnswer(NamedTuple):
    """A private answer beside the exact one.

    Attributes:
        label: What `hushsketch query` calls it.
        exact: The answer that the interval is meant to hold.
        private: The published answer. A class or a name is text.
    """

    label: str
    exact: float | str
    private: Estimate | str

    @property
    def is_covered(self) -> bool:
        """Whether the interval holds the exact answer, or the two texts are equal."""
        if isinstance(self.private, str):
            return self.private == self.exact
        return bool(self.private.low <= self.exact <= self.private.high)


class Replay:
    """What `replay` returns. It holds the records, so it is not private.

    Each method takes a sketch's name and a question, as `hushsketch query` does. `over` is one of
    the `summaries`, a rollup or a result of `between`, and by default is all the windows together.

    Attributes:
        summaries: What the job would have published, as `hs.read` returns it.
        counts: How many records were `read`, and how many were left out for each reason.
    """

    def __init__(self, sample: Sample, summaries: Summaries) -> None:
        self._sample, self.summaries, self.counts = sample, summaries, dict(+sample.counts)

    def exact(self, sketch: str, question: str, over: Summary | None = None) -> Any:
        """The true answer: a number, or a dict by label for a question that has several rows.

        Values are clamped as the job says, and nothing is lost to the bounding of units.
        """
        return _alone(question, self._truth(sketch, over)(question, None))

    def private(
        self,
        sketch: str,
        question: str,
        over: Summary | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> Any:
        """The published answer: an `Estimate`, or a dict of them by label."""
        answers = (over or self._whole)[sketch].ask(question, confidence)
        return _alone(question, {each.label: each.result for each in answers})

    def compare(
        self,
        sketch: str,
        question: str,
        over: Summary | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> list[CheckedAnswer]:
        """Each row of the published answer, with the exact one beside it."""
        answers = (over or self._whole)[sketch].ask(question, confidence)
        exact = self._truth(sketch, over)(question, [each.label for each in answers])
        return [CheckedAnswer(each.label, exact[each.label], each.result) for each in answers]

    def __repr__(self) -> str:
        return f"<Replay of {self.counts}: {self.summaries!r}>"

    @cached_property
    def _whole(self) -> Summary:
        return self.summaries.latest() if len(self.summaries) == 1 else self.summaries.between()

    def _truth(self, sketch: str, over: Summary | None) -> Truth:
        span = over or self._whole
        span[sketch]  # an unknown name is refused
        records = self._sample.offered.within(Window(span.start, span.end, span.tier))
        return self._sample.design.oracle(sketch).truth(usable_events(records, sketch))


def replay(
    job: Job | Mapping[str, Any] | str | os.PathLike[str],
    records: Any,
    *,
    timestamps: Sequence[datetime] | None = None,
) -> Replay:
    """Runs test records through a job's parsing, windows, bounding and noise, with no JVM.

    >>> job = {
    ...     "privacy": {"epsilon": 1.0, "delta": 1e-6},
    ...     "sketches": {"pages": {"type": "frequency", "key": "page"}},
    ... }
    >>> result = replay(job, [{"page": "home"}] * 4000 + [{"page": "help"}] * 3000)
    >>> result.exact("pages", "l2")
    5000.0
    >>> round(result.private("pages", "l2").value, -3)
    5000.0

    The noise is real, and differs each time. No ledger counts it, so publish nothing from a replay.

    Args:
        job: A job file's path, a mapping of the same settings, or the result of `hs.load_job`. It
            needs no `name`, `source` or `sink`, and none is opened. With `edits`, the last edition
            runs. Without `time.start` or `time.end`, the first or last record stands in.
        records: A list of mappings or of encoded values, a pandas or Polars DataFrame, an Arrow
            table, or a file's path. Their order doesn't matter, since none is late.
        timestamps: Each record's Kafka timestamp, for a job that has no `time.field`.

    Raises:
        JobError: If a setting is wrong.
        InputError: If the job can use none of the records.
    """
    loaded = job if isinstance(job, Job) else load_fed_job(job, name="replay", sink="(none)")
    reading, batches = batches_of(loaded.editions()[-1], records, timestamps)
    tables_of(reading)
    design, counts = Design.of(reading), Counter[str]()
    offered = [*map(Intake(design, counts).admit, batches)]
    if counts["read"] > counts["filtered"] and not sum(map(len, offered)):
        raise InputError(
            f"the job can use none of these records ({dict(+counts)}); check their fields, and "
            "that their times lie between `time.start` and `time.end`"
        )
    if not offered:
        raise InputError(f"{records} holds no records; give a file of test data")
    recorded = RecordsByTime.of(offered)
    clock = _clock(Sample(design, recorded, counts))
    pipeline = InlinePipeline(design, clock)
    for batch in batches:
        pipeline.add(batch)
    published = [release.summary for release in pipeline.seal(clock.end)]
    published += [attachment.to_bytes() for attachment in design.attachments.values()]
    return Replay(Sample(design, recorded, pipeline.counts), Summaries.from_payloads(published))


def _clock(sample: Sample) -> Clock:
    schedule, windows = sample.design.schedule, sample.numbers(0)
    if not schedule.dated:
        return Clock.recorded(sample.design)
    if not 0 < len(windows) <= _MOST_WINDOWS:
        raise InputError(
            f"these records and the job's `time` span {len(windows):,} windows, and a replay takes "
            f"1 to {_MOST_WINDOWS:,}; set `time.start` and `time.end` round the records"
        )
    return Clock(first=schedule.span(windows[0])[0], end=schedule.span(windows[-1])[1])


def _alone(question: str, answers: Mapping[str, Any]) -> Any:
    return answers[question] if list(answers) == [question] else answers
