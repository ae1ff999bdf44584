"""The true answers for every window of a job, from a file."""

import os
from collections.abc import Mapping, Sequence

from hushsketch.config.job import Job
from hushsketch.core.exact import Answers
from hushsketch.privacy.publication.design import Design
from hushsketch.tools.evaluate.sample import Sample, Window, usable_events


def exact_answers(
    job: Job,
    path: str | os.PathLike[str],
    questions: Mapping[str, Sequence[str]],
    *,
    clamp: bool = True,
) -> dict[Window, dict[str, Answers]]:
    """By window, sketch and label. They are not private.

    With `clamp`, values keep to the job's bounds, which gives the answers that intervals cover.
    """
    design = Design.of(job).latest
    sample = Sample.read(design, path)
    oracles = {name: design.oracle(name) for name in questions}

    def answers(window: Window, sketch: str) -> Answers:
        truth = oracles[sketch].truth(usable_events(sample.offered.within(window), sketch), clamp)
        return {
            label: value
            for question in questions[sketch]
            for label, value in truth(question, None).items()
        }

    tiers = range(design.schedule.tiers)
    windows = [sample.window(number, tier) for tier in tiers for number in sample.numbers(tier)]
    return {window: {sketch: answers(window, sketch) for sketch in questions} for window in windows}
