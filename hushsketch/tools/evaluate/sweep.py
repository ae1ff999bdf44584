"""Tries a range of limits on one sketch, against the answers for the data as recorded."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from statistics import fmean, median

import numpy as np

from hushsketch.config.job import Job
from hushsketch.core.exact import Truth
from hushsketch.core.reader import Reader
from hushsketch.privacy.bounding.keyed import KeyedSketch
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.support.errors import JobError
from hushsketch.tools.evaluate.limited import LimitedSample
from hushsketch.tools.evaluate.sample import Sample, Window, usable_events

# For each setting, over all its spans. With fewer, the luckiest draw would be recommended.
_ANSWERS, _FEWEST_RELEASES, _MOST_RELEASES = 800, 4, 64
_HOPELESS = 2  # times the least error so far
_WORTH_PINNING = 0.9  # of the error under the job's delta, or under `auto`

Truths = Mapping[Window, tuple[Sequence[str], Truth]]  # with the questions to ask


@dataclass(frozen=True)
class Tried:
    limit: float | str
    delta: float
    kept: float | None  # in the windows; under `auto` each has its own
    error: float  # a span's median relative one, averaged over each tier and then over the tiers


def sweep(
    sample: Sample, sketch: str, part: str, windows: Sequence[Window], questions: Sequence[str] = ()
) -> list[Tried]:
    """Under the job's delta, and under `delta: 0` if the job allows that."""
    job, oracle, truths = sample.design.job, sample.design.oracle(sketch), {}
    for window in windows:
        events = usable_events(sample.offered.within(window), sketch)
        asked = questions or oracle.questions_for_limits(events, part)
        asked = asked or oracle.questions_from(events)  # public points may be far from all data
        truths[window] = asked, cache(oracle.truth(events))
    jobs = [job]
    if job.privacy.delta and not _needs_delta(job):
        jobs.append(job.model_copy(update={"privacy": job.privacy.model_copy(update={"delta": 0})}))
    return [tried for each in jobs for tried in _limits(each, sample, sketch, part, truths)]


def best_of(tried: Sequence[Tried]) -> Tried:
    """A number for `auto`, or another delta, must win by more than the trials' own noise."""

    def handicapped(each: Tried) -> float:
        changes = (each.limit != "auto") + (each.delta != tried[0].delta)
        return each.error / _WORTH_PINNING**changes

    return min(tried, key=handicapped)


def _limits(job: Job, sample: Sample, sketch: str, part: str, truths: Truths) -> Iterator[Tried]:
    """`auto`, and then in rising order, up to a limit that cuts nobody or is clearly too noisy."""
    least_error = math.inf
    for limit in _ladder(sample, sketch, part):
        if (design := _with_limit(job, sketch, part, limit)) is None:
            if limit == "auto":  # among endless windows
                continue
            return  # past the largest that there can be
        given = LimitedSample(design, sample.offered)
        if (error := _error(design, given, sketch, truths)) is None:
            return
        kept = None if limit == "auto" else given.kept_share(sketch, part)
        yield Tried(limit, job.privacy.delta, kept, error)
        if kept is not None:
            least_error = min(least_error, error)
            is_past_the_best = error > _HOPELESS * least_error and kept > 0.9
            if is_past_the_best or given.holds_every_unit_whole(sketch, part):
                return


def _error(design: Design, given: LimitedSample, sketch: str, truths: Truths) -> float | None:
    """A mean over the spans, so that a limit can't do well by failing in a few of them."""
    by_tier = defaultdict[int, list[float]](list)
    for window, (asked, truth) in truths.items():
        given.fill(state := WindowState(design), window)
        allowances, errors = design.allowances_in(window.tier), list[list[float]]()
        while len(errors) * len(truths) < _FEWEST_RELEASES or (
            len(errors) * len(truths) < _MOST_RELEASES
            and sum(map(len, errors)) * len(truths) < _ANSWERS
        ):
            running = None if window.tier else design.trial_span()
            summary = release(state.sketches, allowances, design.job.guarantee, "", running=running)
            errors.append(list(_errors(summary[sketch], asked, truth)))
        if errors[0]:
            by_tier[window.tier].append(median(error for each in errors for error in each))
    return fmean(map(fmean, by_tier.values())) if by_tier else None


def _errors(reader: Reader, questions: Sequence[str], truth: Truth) -> Iterator[float]:
    """A large key that isn't named is wholly wrong."""
    for question in questions or reader.usual_questions():
        answers = {answer.label: answer.result for answer in reader.ask(question)}
        for label, true in truth(question, None).items():
            found = answers.get(label)
            if isinstance(true, float) and true and not isinstance(found, str):
                yield 1.0 if found is None else abs(float(found) / true - 1)


def _needs_delta(job: Job) -> bool:
    names_keys = any(each.selects_names() for each in job.sketches.values())
    return names_keys or bool(job.time and job.time.running)


def _ladder(sample: Sample, sketch: str, part: str) -> Iterator[float | str]:
    yield "auto"
    least = _least_limit(sample, sketch, part)
    for rung in count():
        limit = (least or 1) * 2.0 ** (rung // 2) * (1.5 if rung % 2 else 1)
        if least or limit % 1 == 0:
            yield limit


def _with_limit(job: Job, sketch: str, part: str, limit: float | str) -> Design | None:
    """Of that sketch alone, with its share of the whole job's budget."""
    changed = job.sketches[sketch].with_limit(part, limit)
    try:
        design = Design.of(job.model_copy(update={"sketches": job.sketches | {sketch: changed}}))
    except JobError:
        return None
    blueprints, limits = {sketch: design.blueprints[sketch]}, {sketch: design.limits[sketch]}
    return replace(design, blueprints=blueprints, limits=limits)


def _least_limit(sample: Sample, sketch: str, part: str) -> float | None:
    """About what one event adds, or None where a limit counts events."""
    job = sample.design.job
    config = job.sketches[sketch]
    config = config if part in config.limits() else config.with_limit(part, 1)
    if config.limits()[part].range is None:
        return None
    probe = Design.of(job.model_copy(update={"sketches": {sketch: config}}))
    keyed: KeyedSketch = probe.empty_sketch(sketch).limited_parts()[part].first
    if keyed.keying.per_unit:
        return 1.0
    amounts = np.abs(keyed.entries(usable_events(sample.offered.parsed, sketch)).amounts)
    usual = np.median(amounts[amounts > 0]) if amounts.any() else 1
    return 2.0 ** math.floor(math.log2(usual * keyed.keying.entry_step))
