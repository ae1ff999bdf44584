"""Summaries from a sink: `kafka://HOST:PORT/TOPIC`, or a folder."""

import logging
import os
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from pathlib import Path

from hushsketch.core.lifetimes import Stretches
from hushsketch.core.summary import Summary, span_text
from hushsketch.reading.catalog import Catalog
from hushsketch.reading.folder import FolderSnapshot, follow_folder
from hushsketch.reading.snapshot import Snapshot
from hushsketch.reading.strays import Strays
from hushsketch.summary.stored import OneJob, Stored
from hushsketch.summary.summaries import Summaries
from hushsketch.support.errors import FormatError
from hushsketch.transport.address import KafkaAddress, parse_address


def read(uri: str | os.PathLike[str]) -> Summaries:
    """Everything published so far.

    A record or file that is no summary is skipped, with a warning to the `hushsketch` logger that
    says where it is. Of a large sink, only what a question needs is fetched and checked, when it is
    asked.

    Args:
        uri: `kafka://HOST:PORT/TOPIC`, a folder, or one summary's file.

    Raises:
        FormatError: A summary has a newer format, or nothing that is there is a summary.

    >>> round(hs.read("shop-private").latest()["products"].norm("l2").value, -3)
    5000.0
    """
    address = parse_address(os.fspath(uri))
    return Catalog(snapshot_of(address), Strays(address)).summaries()


def follow(uri: str | os.PathLike[str], *, rollups: bool = False) -> Iterator[Summary]:
    """The windows published so far, and then each new one as it arrives. It never ends.

    It skips what `read` skips, and waits for a sink that doesn't exist yet.

    Args:
        uri: `kafka://HOST:PORT/TOPIC`, or a folder.
        rollups: Whether to give rollups too.

    >>> for summary in hs.follow("shop-private"):
    ...     print(summary.end)
    ...     break
    2025-01-02 00:00:00+00:00
    """
    stretches = stretches_by_edition(uri)
    for stored in follow_stored(uri):
        if (rollups or stored.heading.tier == 0) and (summary := opened_or_skipped(stored)):
            summary.lifetimes.find = partial(stretches, summary.edition)
            yield summary


def stretches_by_edition(uri: str | os.PathLike[str]) -> Callable[[int], Stretches]:
    """For a follower, which must read the sink again to learn what each new edit changed."""
    return cache(lambda edition: read(uri)._stretches)


def follow_stored(uri: str | os.PathLike[str]) -> Generator[Stored, None, None]:
    """As `follow`, for every tier, without inflating any."""
    address = parse_address(os.fspath(uri))
    strays, job = Strays(address), OneJob()
    for place, payload in arrivals_at(address):
        if (stored := strays.unless_stray(place, payload)) is None:
            strays.name_new_ones()
            continue
        strays.count = 0
        if job.is_new(stored):
            yield stored


def snapshot_of(address: KafkaAddress | Path) -> Snapshot:
    if isinstance(address, Path):
        return FolderSnapshot(address)
    from hushsketch.reading.topic import TopicSnapshot  # a folder needs no Kafka client

    return TopicSnapshot(address)


def arrivals_at(address: KafkaAddress | Path) -> Iterator[tuple[str, bytes]]:
    """The place and bytes of all that a sink holds, and then of each newcomer, repeats included."""
    if isinstance(address, Path):
        return follow_folder(address)
    from hushsketch.reading.topic import follow_topic

    return follow_topic(address)


def opened_or_skipped(stored: Stored) -> Summary | None:
    try:
        return stored.open()
    except FormatError as error:
        span = span_text(stored.heading.start, stored.heading.end)
        logging.getLogger("hushsketch").warning(f"skipped {span}: {error}")
        return None
