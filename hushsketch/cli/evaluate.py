"""`hushsketch evaluate`: exact beside private answers, on test data. It never opens the sink."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict

from hushsketch.cli.terminal import print_json, print_table, progress, reading_progress, remark
from hushsketch.cli.watching import describe_counts
from hushsketch.config.job import Job
from hushsketch.config.loading import load_job
from hushsketch.core.bounding_loss import BoundingWarning
from hushsketch.core.summary import span_text
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import InputError, JobError, QueryError
from hushsketch.support.instants import iso
from hushsketch.support.text import printable
from hushsketch.tools.evaluate.comparison import USUAL_EPSILONS, Comparison, Evaluation
from hushsketch.tools.evaluate.sample import Sample, Window
from hushsketch.tools.evaluate.sweep import Tried, best_of, sweep
from hushsketch.tools.evaluate.tables import TextTable, detail_table, epsilon_table
from hushsketch.transport.address import parse_address

_NOT_PRIVATE = (
    "this output is NOT private: it holds exact answers, so guard it as you do the data. "
    "Nothing is published."
)
_FIELDS = (
    *("epsilon", "sketch", "question", "label", "recorded", "cap_loss", "clamp_loss"),
    *("exact", "private", "low", "high", "error", "covered"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job file")
    parser.add_argument(
        "--source", metavar="SOURCE", help="a file or topic; default: the job's source"
    )
    parser.add_argument(
        "--epsilon",
        metavar="E",
        type=float,
        nargs="+",
        action="extend",
        help="what to try beside the job's own "
        f"(default: {' '.join(f'{e:g}' for e in USUAL_EPSILONS)})",
    )
    parser.add_argument(
        "--ask",
        metavar=("SKETCH", "QUESTION"),
        nargs=2,
        action="append",
        default=[],
        help="ask this in place of the usual questions; may be repeated",
    )
    parser.add_argument(
        "--windows",
        metavar="N",
        type=int,
        default=12,
        help="the most windows to try, and rollups of each length (default: %(default)s)",
    )
    parser.add_argument(
        "--limits",
        action="store_true",
        help="compare limits for every sketch, and not only for those that have one",
    )
    parser.add_argument("--each", action="store_true", help="show every window and epsilon")
    parser.add_argument("--json", action="store_true", help="print one JSON object per answer")


def run(args: argparse.Namespace) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BoundingWarning)  # the tables say more
        return _evaluate(args)


def _evaluate(args: argparse.Namespace) -> int:
    job = load_job(args.job, source=args.source, unconfirmed=())
    if not all(1e-6 <= epsilon <= 1e6 for epsilon in args.epsilon or ()):
        raise JobError("--epsilon: each must lie between 1e-6 and 1e6, such as 0.5")
    if args.windows < 1:
        raise JobError("--windows: give a whole number from 1")
    if args.limits and job.privacy.unit is None:
        raise JobError("--limits: a limit bounds a unit, so set `privacy.unit` first")
    questions = _questions(job, args.ask)
    sample = _read(job)
    evaluation = Evaluation(sample, args.epsilon or USUAL_EPSILONS, questions)
    windows = evaluation.windows(args.windows)
    results = {}
    with progress("Comparing", len(windows)) as advance:
        for window in windows:
            results[window] = list(evaluation.compare(window))
            advance(1)
    swept = [
        (name, part)
        for name in evaluation.questions
        if not job.sketches[name].part_of  # which has no `limit` of its own to set
        for part in job.sketches[name].parts()
        if args.limits or part in job.sketches[name].limits()
    ]
    sweeps = {}
    with progress("Trying limits", len(swept)) if swept else nullcontext() as step:
        for name, part in swept:
            asked = () if part else questions.get(name, ())
            sweeps[f"{name}.{part}" if part else name] = sweep(sample, name, part, windows, asked)
            assert step
            step(1)
    remark(_NOT_PRIVATE)
    if args.json:
        for window, comparisons in results.items():
            span = {
                "start": window.start and iso(window.start),
                "end": window.end and iso(window.end),
            }
            for each in comparisons:
                print_json(span | {"tier": window.tier} | {f: getattr(each, f) for f in _FIELDS})
        for name, limits in sweeps.items():
            for one in limits:
                print_json({"sketch": name, **asdict(one), "recommended": one is best_of(limits)})
        return 0
    print(printable(f"{job.name}: {job.guarantee}; 95% intervals; not private"))
    print(printable(describe_counts({**sample.counts, **evaluation.bounded()})))
    if args.each:
        for window, comparisons in results.items():
            for epsilon in evaluation.epsilons:
                _show_window(sample, window, epsilon, comparisons)
    else:
        typical = _typical([window for window in windows if not window.tier], sample)
        _show_window(sample, typical, job.privacy.epsilon, results[typical])
    for tier in sorted({window.tier for window in windows}):
        tried = [comparisons for window, comparisons in results.items() if window.tier == tier]
        table = epsilon_table([each for group in tried for each in group], evaluation.epsilons)
        _show(table, _tier_title(sample, tier, len(tried)))
    for name, limits in sweeps.items():
        _show_limits(name, limits)
    return 0


def _show_limits(sketch: str, tried: Sequence[Tried]) -> None:
    def limit_of(each: Tried) -> str:
        return each.limit if isinstance(each.limit, str) else f"{each.limit:g}"

    if not tried:
        return
    rows: list[list[object]] = [
        [f"{e.delta:g}", limit_of(e), None if e.kept is None else f"{e.kept:.0%}", f"{e.error:.1%}"]
        for e in tried
    ]
    title = f"Limits for {sketch}: the median error in a span, averaged over all of them"
    _show(TextTable(["delta", "limit", "kept", "error"], rows), title)
    best = best_of(tried)
    also = "" if best.delta == tried[0].delta else ", with delta: 0 for the whole job"
    print(printable(f"Recommended for {sketch}: limit: {limit_of(best)}{also}"))


def _questions(job: Job, asked: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    questions = defaultdict(list)
    for sketch, question in asked:
        if sketch not in job.sketches:
            known = printable(", ".join(job.sketches))
            raise QueryError(f"--ask: no sketch is named {sketch!r}; choose from {known}")
        questions[sketch].append(question)
    return questions


def _read(job: Job) -> Sample:
    path = parse_address(job.source)
    with reading_progress() as reach:
        sample = Sample.read(Design.of(job).latest, path, reach)
    if not len(sample.offered.parsed):
        raise InputError(
            printable(
                f"{path}: no record counts; check the job's fields, `time.start` and `time.end` "
                f"against the data. {describe_counts(sample.counts)}"
            )
        )
    return sample


def _typical(windows: Sequence[Window], sample: Sample) -> Window:
    by_size = sorted(windows, key=lambda window: len(sample.offered.within(window)))
    return by_size[len(by_size) // 2]


def _show_window(
    sample: Sample, window: Window, epsilon: float, comparisons: Sequence[Comparison]
) -> None:
    span = span_text(window.start, window.end) if window.start else "The whole file"
    title = f"{span} ({len(sample.offered.within(window)):,} events), at epsilon {epsilon:g}"
    _show(detail_table([each for each in comparisons if each.epsilon == epsilon]), title)


def _tier_title(sample: Sample, tier: int, tried: int) -> str:
    time, scheduled = sample.design.job.time, len(sample.numbers(tier))
    if time is None:
        return "Error at each epsilon, in one draw of noise"
    number = f"{tried}" if tried == scheduled else f"{tried} of {scheduled:,}"
    noun = time.noun(tier) + "s" * (scheduled > 1)
    length = time.lengths[tier]
    return f"Median error at each epsilon, over {number} {noun} of {length}"


def _show(table: TextTable, title: str) -> None:
    print()
    print_table(table.headers, table.rows, title, right=table.headers[1:])
