"""Summaries from a sink: `kafka://HOST:PORT/TOPIC`, or a folder."""

import logging
import os
from collections.abc import Generator, Iterator

from hushsketch.core.summary import Summary, span_text
from hushsketch.reading.catalog import Catalog
from hushsketch.reading.strays import Sieve
from hushsketch.summary.stored import OneJob, Stored
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import FormatError
from hushsketch.transport.address import parse_address
from hushsketch.transport.payloads import follow_placed


def read(uri: str | os.PathLike[str]) -> Summaries:
    """Everything published so far.

    A record or file that is no summary is skipped, with a warning to the `hushsketch` logger that
    says where it is. Of a large sink, only what a question needs is fetched and checked, when it is
    asked.

    Args:
        uri: `kafka://HOST:PORT/TOPIC`, a folder, or one summary's file.

    Raises:
        FormatError: A summary has a newer format, or nothing that is there is a summary.

    >>> hs.read("shop-private").latest()["products"].norm("l2")  # doctest: +SKIP
    """
    return Catalog(parse_address(os.fspath(uri))).summaries()


def follow(uri: str | os.PathLike[str], *, rollups: bool = False) -> Iterator[Summary]:
    """The windows published so far, and then each new one as it arrives. It never ends.

    It skips what `read` skips, and waits for a sink that doesn't exist yet.

    Args:
        uri: `kafka://HOST:PORT/TOPIC`, or a folder.
        rollups: Whether to give rollups too.

    >>> for summary in hs.follow("kafka://localhost:9092/shop-private"):  # doctest: +SKIP
    ...     print(summary.end, summary["products"].total())
    """
    for stored in follow_stored(uri):
        if (rollups or stored.heading.tier == 0) and (summary := opened_or_skipped(stored)):
            yield summary


def follow_stored(uri: str | os.PathLike[str]) -> Generator[Stored, None, None]:
    """As `follow`, for every tier, without inflating any."""
    address = parse_address(os.fspath(uri))
    sieve, job = Sieve(address), OneJob()
    for place, payload in follow_placed(address):
        if (stored := sieve.sound(place, payload)) is None:
            sieve.name_strays()
            continue
        sieve.start_afresh()
        if job.is_new(stored):
            yield stored


def opened_or_skipped(stored: Stored) -> Summary | None:
    try:
        return stored.open()
    except FormatError as error:
        span = span_text(stored.heading.start, stored.heading.end)
        logging.getLogger("hushsketch").warning(f"skipped {span}: {error}")
        return None
