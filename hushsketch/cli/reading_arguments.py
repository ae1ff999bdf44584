"""What the commands that read summaries share: which sink, which questions and which range."""

import argparse

from hushsketch.core.estimate import DEFAULT_CONFIDENCE
from hushsketch.core.summary import span_text
from hushsketch.summary.spans import zone_advice
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import QueryError


def add_question_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sink", metavar="SINK", help="kafka://HOST:PORT/TOPIC, or a folder")
    parser.add_argument("sketch", metavar="SKETCH", nargs="?", help="default: every sketch")
    parser.add_argument(
        "questions",
        metavar="QUESTION",
        nargs="*",
        default=[],
        help="such as l2, top:10, distinct or count:KEY; default: the sketch's usual ones. "
        "An unknown question lists the forms that the sketch takes",
    )
    parser.add_argument(
        "--confidence",
        type=float,
        default=DEFAULT_CONFIDENCE,
        metavar="P",
        help="of the intervals (default: %(default)s)",
    )


def add_range_arguments(parser: argparse.ArgumentParser, to: str = "--to") -> None:
    parser.add_argument("--from", dest="start", metavar="T", help="a date or an ISO 8601 time")
    parser.add_argument(to, dest="end", metavar="T", help="where the range ends, exclusive")
    parser.add_argument(
        "--zone",
        metavar="NAME",
        help="of dates and of times without an offset, such as Europe/Berlin (default: UTC)",
    )


def windows_in_range(published: Summaries, args: argparse.Namespace) -> Summaries:
    """At least one."""
    chosen = published.within(args.start, args.end, zone=args.zone)
    if not chosen:
        newest = published.latest()
        whole = span_text(*(published._extent() or (newest.start, newest.end)))
        advice = zone_advice(args.start, args.end, args.zone)
        raise QueryError(
            f"no window lies wholly in that range; windows here run from {whole}{advice}"
        )
    return chosen
