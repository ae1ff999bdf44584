"""The true answers for every window of a job, from a file."""

import os
from collections.abc import Mapping, Sequence

from hushsketch.config.job import Job
from hushsketch.core.exact import Answers
from hushsketch.privacy.publication.design import Design
from hushsketch.tools.evaluate.limited import LimitedSample
from hushsketch.tools.evaluate.sample import Sample, Window, usable_events


def exact_answers(
    job: Job,
    path: str | os.PathLike[str],
    questions: Mapping[str, Sequence[str]],
    *,
    limited: bool = True,
) -> dict[Window, dict[str, Answers]]:
    """By window, sketch and label. They are not private.

    `limited` applies the job's limits, caps and clamps, which gives the values that intervals
    cover. For `limit: auto` it takes the largest candidate.
    """
    design = Design.of(job).latest
    sample = Sample.read(design, path)
    given = LimitedSample(design, sample.offered)
    oracles = {name: design.oracle(name) for name in questions}

    def answers(window: Window, sketch: str) -> Answers:
        events, oracle = usable_events(sample.offered.within(window), sketch), oracles[sketch]
        if limited:
            limits = {part: each.largest for part, each in design.limits.get(sketch, {}).items()}
            events = given.events(sketch, window, limits, oracle)
        truth = oracle.truth(events, limited)
        return {
            label: value
            for question in questions[sketch]
            for label, value in truth(question, None).items()
        }

    tiers = range(design.schedule.tiers)
    windows = [sample.window(number, tier) for tier in tiers for number in sample.numbers(tier)]
    return {window: {sketch: answers(window, sketch) for sketch in questions} for window in windows}
