"""The argument with which `run` and `submit` go on after a source has lost records."""

import argparse
from datetime import datetime


def add_gap_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip-until",
        metavar="TIME",
        type=_time,
        help="leave the unpublished windows before this time as a gap",
    )


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("write a time such as 2025-01-31T00:00:00Z") from None
