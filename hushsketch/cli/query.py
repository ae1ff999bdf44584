"""`hushsketch query`: answers from published summaries."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from hushsketch.cli.against import add_against_argument, comparisons
from hushsketch.cli.answers import CsvPrinter, print_as_json, print_as_text
from hushsketch.cli.reading_arguments import (
    add_question_arguments,
    add_range_arguments,
    windows_in_range,
)
from hushsketch.cli.terminal import progress, remark, warnings_as_remarks
from hushsketch.core.bounding_loss import BoundingWarning
from hushsketch.core.comparing import NO_TEST
from hushsketch.core.estimate import check_confidence
from hushsketch.core.summary import Summary
from hushsketch.reading.sinks import follow, read
from hushsketch.summary.editions import left_out
from hushsketch.summary.rows import Row, answer_rows, usual_questions, where_it_exists
from hushsketch.summary.spans import lies_within, read_range
from hushsketch.summary.summaries import GapWarning, Summaries
from hushsketch.support.errors import QueryError
from hushsketch.support.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question_arguments(parser)
    add_range_arguments(parser)
    add_against_argument(parser)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--each", action="store_true", help="answer per window, not over the range")
    mode.add_argument("--latest", action="store_true", help="answer for the newest window only")
    mode.add_argument("--follow", action="store_true", help="go on answering as windows arrive")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object per answer")
    form.add_argument("--csv", action="store_true", help="print CSV")


def run(args: argparse.Namespace) -> int:
    with warnings_as_remarks():
        warnings.simplefilter("ignore", BoundingWarning)  # `_show` says it once for all windows
        warnings.simplefilter("always", GapWarning)
        return _answer(args, partial(_show, args=args, csv=CsvPrinter()))


def _answer(args: argparse.Namespace, show: Callable[[list[Row], Summary], None]) -> int:
    check_confidence(args.confidence)
    start, end = read_range(args.start, args.end, args.zone)
    if args.follow:
        for summary in _arriving(args.sink, start, end):
            if rows := where_it_exists(_askings(summary, args, None), may_come=True):
                show(rows, summary)
        return 0
    summaries = read(args.sink)
    newest = summaries.latest()
    if (start or end) and not (args.each or args.latest):
        total = summaries.between(args.start, args.end, zone=args.zone)
        rows = where_it_exists(_askings(total, args, summaries))
        for sentence in () if args.questions else left_out(total, args.sketch):
            remark(sentence)
        show(rows, total)
        return 0
    chosen = windows_in_range(summaries, args)
    chosen = chosen[-1:] if args.latest else chosen

    def askings(advance: Callable[[float], None]) -> Iterator[Callable[[], list[Row]]]:
        for summary in chosen:
            yield from _askings(summary, args, summaries)
            advance(1)

    with progress("Answering", len(chosen)) as advance:
        rows = where_it_exists(askings(advance))
    show(rows, newest)
    return 0


def _arriving(sink: str, start: datetime | None, end: datetime | None) -> Iterator[Summary]:
    """Ends once no later window can lie in the range."""
    for summary in follow(sink):
        if lies_within(summary.start, summary.end, start, end):
            yield summary
        if summary.end is None or (end and summary.end >= end):
            return


def _askings(
    summary: Summary, args: argparse.Namespace, published: Summaries | None
) -> list[Callable[[], list[Row]]]:
    """They are apart, since a window may have what one asks for and lack what another does."""
    if args.against is not None:
        return comparisons(summary, published or read(args.sink), args)
    if args.questions:
        ask = partial(answer_rows, summary, args.sketch, confidence=args.confidence)
        return [partial(ask, [question]) for question in args.questions]
    sketches = list(summary) if args.sketch is None else [args.sketch]
    return [partial(_usual_rows, summary, sketch, args.confidence) for sketch in sketches]


def _usual_rows(summary: Summary, sketch: str, confidence: float) -> list[Row]:
    """Nobody asked for these by name, so those that a sum of windows refuses are left out."""
    rows, refusals = [], []
    for question in usual_questions(summary, sketch):
        try:
            rows += answer_rows(summary, sketch, [question], confidence)
        except QueryError as refusal:
            refusals.append(refusal)
    if refusals:
        remark(f"{sketch}: {len(refusals)} of the usual questions are left out: {refusals[0]}")
    return rows


def _show(rows: list[Row], summary: Summary, args: argparse.Namespace, csv: CsvPrinter) -> None:
    for sketch, warning in {row.sketch: row.shortfall for row in rows if row.shortfall}.items():
        remark(printable(f"{sketch}: {warning}"))
    if args.against and rows:
        test = " To test arms, ask a table for experiment:MEASURE:CONTROL."
        warnings.warn(NO_TEST + test * any(row.cell for row in rows), stacklevel=1)
    if args.json:
        print_as_json(rows, summary)
    elif args.csv:
        csv.print(rows, one_sketch=args.sketch is not None or len(summary.sketches) == 1)
    else:
        cost = f" ({summary.cost})" if summary.cost else ""
        title = f"{summary.job}: {summary.guarantee}{cost}; {100 * args.confidence:.10g}% intervals"
        if args.against:
            title += printable(
                f"; against {args.against}, which describes these data and is no test"
            )
        print_as_text(rows, summary, title, one_sketch=args.sketch is not None)
