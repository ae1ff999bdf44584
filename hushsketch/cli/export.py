"""`hushsketch export`: answers as rows, in a file, a topic or a database."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from hushsketch.cli.reading_arguments import (
    add_question_arguments,
    add_range_arguments,
    windows_in_range,
)
from hushsketch.cli.terminal import progress, remark, warnings_as_remarks
from hushsketch.core.bounding_loss import BoundingWarning
from hushsketch.core.comparing import NO_TEST
from hushsketch.core.estimate import check_confidence
from hushsketch.drawing.words import counted
from hushsketch.reading.sinks import follow_stored, read, stretches_by_edition
from hushsketch.summary.combining import MOST_COMBINED
from hushsketch.summary.spans import read_range
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import QueryError
from hushsketch.tools.export.exporter import Exporter
from hushsketch.tools.export.series import SubjectSeries, Wanted
from hushsketch.tools.export.subjects import Subject
from hushsketch.transport.address import KafkaAddress, parse_address
from hushsketch.transport.export.destination import open_destination
from hushsketch.transport.outages import outlasting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question_arguments(parser)
    parser.add_argument(
        "--to",
        dest="destination",
        metavar="DEST",
        required=True,
        help="FILE.csv, FILE.parquet, kafka://HOST:PORT/TOPIC, or "
        "postgresql://USER@HOST:PORT/DATABASE?table=NAME",
    )
    parser.add_argument("--follow", action="store_true", help="go on exporting as windows arrive")
    parser.add_argument("--rollups", action="store_true", help="export rollups too")
    parser.add_argument(
        "--to-date",
        action="store_true",
        help="also write the total up to each window: from the start of its `time.running` span, "
        "or else from --from or the first window",
    )
    parser.add_argument(
        "--sliding",
        metavar="N",
        type=_windows,
        action="append",
        default=[],
        help="also write the total of the last N windows, after each; may be repeated",
    )
    parser.add_argument(
        "--changes", action="store_true", help="also write each window less the one before"
    )
    add_range_arguments(parser, to="--until")


def _windows(text: str) -> int:
    if not (text.isdecimal() and 2 <= int(text) <= MOST_COMBINED):
        raise argparse.ArgumentTypeError(
            f"{text!r} is no number of windows from 2 to {MOST_COMBINED:,}; for a week of daily "
            "windows, write 7"
        )
    return int(text)


def run(args: argparse.Namespace) -> int:
    confidence = check_confidence(args.confidence)
    start, end = read_range(args.start, args.end, args.zone)
    if args.follow and end:
        raise QueryError("--follow has no end; leave out one of --follow and --until")
    # A wrong address is refused before DEST is made, and isn't waited for as an outage would be.
    if isinstance(sink := parse_address(args.sink), KafkaAddress):
        from hushsketch.transport.topics import find_topic  # a folder needs no Kafka client

        find_topic(sink, "sink")
    destination = open_destination(args.destination)
    stretches = stretches_by_edition(args.sink)
    exporter = Exporter(destination, args.sketch, args.questions, confidence, stretches)
    sizes = tuple(dict.fromkeys(args.sliding))
    wanted = Wanted(start, args.rollups, args.to_date, sizes, args.changes)
    export_all = partial(_export_all, exporter, wanted, args)
    with warnings_as_remarks():
        warnings.simplefilter("always", BoundingWarning)
        series = outlasting(export_all) if args.follow else export_all()
        rows = counted(exporter.rows_written, "new row")
        print(f"Wrote {rows} to {destination.name}.", flush=True)
        if exporter.unchecked:
            remark(
                f"{counted(len(exporter.unchecked), 'answer')} had rows with no `summary_id`, "
                "which were taken to be from this sink; if they aren't, export it somewhere else"
            )
        if args.changes:
            remark(NO_TEST)
        if args.follow:
            outlasting(partial(_export_arrivals, exporter, series, export_all, args.sink))
    return 0


def _published(args: argparse.Namespace, looks_back: bool) -> Summaries:
    if args.follow:
        with closing(follow_stored(args.sink)) as arriving:
            next(arriving)  # the sink may not exist yet
    published = read(args.sink)
    if published and not args.follow:
        windows_in_range(published, args)  # refuses a range that has none
    if published and looks_back and published.latest().start is None:
        raise QueryError(
            "this summary is undated, as its job has no `time`; leave out --to-date, --sliding "
            "and --changes"
        )
    return published.within(None if looks_back else args.start, args.end, zone=args.zone)


def _export_all(exporter: Exporter, wanted: Wanted, args: argparse.Namespace) -> SubjectSeries:
    summaries, series = _published(args, wanted.looks_back), SubjectSeries(wanted)
    chosen = summaries._windows + (summaries._longer if wanted.rollups or wanted.looks_back else ())
    in_order = sorted(chosen, key=lambda stored: (stored.heading.end or 0, stored.heading.tier))

    def subjects(advance: Callable[[float], None]) -> Iterator[Subject]:
        for stored in in_order:
            yield from series.add(stored)
            advance(1)
        yield from series.close_window(may_wait=args.follow)

    with progress("Exporting", len(chosen)) as advance:
        exporter.export(subjects(advance))
    return series


def _export_arrivals(
    exporter: Exporter, series: SubjectSeries, export_all: Callable[[], SubjectSeries], sink: str
) -> None:
    for stored in follow_stored(sink):
        if series.is_out_of_turn(stored):
            series = outlasting(export_all)
        subjects = [*series.add(stored), *series.close_window(may_wait=True)]
        outlasting(partial(exporter.export, subjects))  # without reading the sink again
        if stored.span is None:  # an undated summary is its job's only one
            break
