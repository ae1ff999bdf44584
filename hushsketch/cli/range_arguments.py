"""The flags that choose a range of time, for the commands that read summaries."""

import argparse

from hushsketch.core.summary import span_text
from hushsketch.summary.spans import zone_advice
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import QueryError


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
