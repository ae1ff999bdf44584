"""`hushsketch report`: published summaries as one HTML page."""

import argparse
import math
from pathlib import Path

from hushsketch.cli.reading_arguments import add_range_arguments, windows_in_range
from hushsketch.cli.terminal import progress, remark
from hushsketch.drawing.words import counted
from hushsketch.reading.sinks import read
from hushsketch.summary.spans import read_range
from hushsketch.support.errors import TransportError
from hushsketch.support.text import printable
from hushsketch.tools.report.page import render, windows_to_read
from hushsketch.tools.report.timeline import MOST_WINDOWS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sink", metavar="SINK", help="kafka://HOST:PORT/TOPIC, or a folder")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=Path,
        default=Path("report.html"),
        help="the page to write (default: %(default)s)",
    )
    add_range_arguments(parser)
    parser.add_argument(
        "--range",
        dest="ranges",
        metavar="SKETCH=LOW..HIGH",
        type=_ranges,
        action="append",
        default=[],
        help="where to plot a density or distance: one range, or one for each coordinate with "
        "commas between; may be repeated",
    )
    parser.add_argument(
        "--show",
        metavar=("SKETCH", "QUESTION"),
        nargs="+",
        action="append",
        default=[],
        help="show only this sketch, and only these answers if any are named; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    output = args.output
    read_range(args.start, args.end, args.zone)  # a wrong one is refused before any reading
    if output.is_dir() or not output.parent.is_dir() or output.suffix == ".hush":
        raise TransportError(
            f"-o: can't write the page as {printable(str(output))}; name a file in a folder that "
            "exists, such as report.html"
        )
    summaries = windows_in_range(read(args.sink), args)
    if args.start is None and len(newest := summaries[-MOST_WINDOWS - 1 :]) > MOST_WINDOWS:
        summaries = summaries.within(newest[1].start)
        remark(f"the page covers the latest {MOST_WINDOWS:,} windows; for more, give --from")
    with progress("Reading summaries", windows_to_read(summaries)) as advance:
        shown: dict[str, list[str]] = {}
        for sketch, *questions in args.show:
            shown.setdefault(sketch, []).extend(questions)
        page = render(summaries, dict(args.ranges), advance, shown)
    output.write_text(page, "utf-8")
    print(printable(f"Wrote {output}, from {counted(len(summaries), 'window')}."))
    return 0


def _ranges(text: str) -> tuple[str, list[tuple[float, float]]]:
    sketch, _, listed = text.rpartition("=")
    try:
        pairs = [(float(a), float(b)) for a, b in (each.split("..") for each in listed.split(","))]
    except ValueError:
        pairs = [(math.nan, math.nan)]
    if not (sketch and all(-1e18 <= low < high <= 1e18 for low, high in pairs)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is no range; write one like places=40.5..41,-74.3..-73.7"
        )
    return sketch, pairs
