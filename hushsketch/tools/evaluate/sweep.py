"""Tries a range of limits on one sketch, against the answers for the data as recorded."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from statistics import median

import numpy as np

from hushsketch.core.exact import Truth
from hushsketch.core.reader import Reader
from hushsketch.privacy.bounding.keyed import KeyedSketch
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.support.errors import JobError
from hushsketch.tools.evaluate.limited import LimitedSample
from hushsketch.tools.evaluate.sample import Sample, Window, usable_events

_RELEASES = 4  # of each limit, over all the windows
_HOPELESS = 2  # times the least error so far


@dataclass(frozen=True)
class Tried:
    limit: float
    kept: float
    error: float  # the median relative one, from bounding and noise together


def sweep(
    sample: Sample, sketch: str, part: str, windows: Sequence[Window], questions: Sequence[str] = ()
) -> list[Tried]:
    """In rising order, up to a limit that cuts nobody or is clearly too noisy."""
    oracle, truths = sample.design.oracle(sketch), {}
    for window in windows[:: max(len(windows) // _RELEASES, 1)][:_RELEASES]:
        events = usable_events(sample.offered.within(window), sketch)
        asked = questions or oracle.questions_for_limits(events, part)
        asked = asked or oracle.questions_from(events)  # public points may be far from all data
        truths[window] = asked, cache(oracle.truth(events, False))
    tried: list[Tried] = []
    for design in _designs(sample, sketch, part):
        given, errors = LimitedSample(design, sample.offered), list[float]()
        for window, (asked, truth) in truths.items():
            given.fill(state := WindowState(design), window)
            for _ in range(_RELEASES // len(truths)):
                summary = release(state.sketches, design.allowances, design.job.guarantee, "")
                errors += _errors(summary[sketch], asked, truth)
        if not errors:
            break
        limit = design.limits[sketch][part].largest
        tried.append(Tried(limit, given.kept_share(sketch, part), median(errors)))
        past_the_best = tried[-1].error > _HOPELESS * min(each.error for each in tried)
        if given.holds_every_unit_whole(sketch, part) or (past_the_best and tried[-1].kept > 0.5):
            break
    return tried


def _errors(reader: Reader, questions: Sequence[str], truth: Truth) -> Iterator[float]:
    """A large key that isn't named is wholly wrong."""
    for question in questions or reader.usual_questions():
        answers = {answer.label: answer.result for answer in reader.ask(question)}
        for label, true in truth(question, None).items():
            if (
                isinstance(true, float)
                and true
                and not isinstance(found := answers.get(label), str)
            ):
                yield 1.0 if found is None else abs(float(found) / true - 1)


def _designs(sample: Sample, sketch: str, part: str) -> Iterator[Design]:
    job, least = sample.design.job, _least_limit(sample, sketch, part)
    for rung in count():
        limit = (least or 1) * 2.0 ** (rung // 2) * (1.5 if rung % 2 else 1)
        if least or limit % 1 == 0:
            changed = job.sketches[sketch].with_limit(part, limit)
            try:
                design = Design.of(
                    job.model_copy(update={"sketches": job.sketches | {sketch: changed}})
                )
            except JobError:  # past the largest that there can be
                return
            blueprints, limits = (
                {sketch: design.blueprints[sketch]},
                {sketch: design.limits[sketch]},
            )
            yield replace(design, blueprints=blueprints, limits=limits)


def _least_limit(sample: Sample, sketch: str, part: str) -> float | None:
    """About what one event adds, or None where a limit counts events."""
    job = sample.design.job
    config = job.sketches[sketch]
    config = config if part in config.limits() else config.with_limit(part, 1)
    if config.limits()[part].range is None:
        return None
    probe = Design.of(job.model_copy(update={"sketches": {sketch: config}}))
    keyed: KeyedSketch = probe.empty_sketch(sketch).limited_parts()[part].first
    amounts = np.abs(keyed.entries(usable_events(sample.offered.parsed, sketch)).amounts)
    usual = np.median(amounts[amounts > 0]) if amounts.any() else 1
    return 2.0 ** math.floor(math.log2(usual * keyed.keying.entry_step))
