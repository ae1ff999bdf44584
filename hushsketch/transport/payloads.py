"""Reads whole summaries from a sink, as bytes. A folder needs no Kafka client."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from hushsketch.support.errors import TransportError
from hushsketch.transport.address import KafkaAddress, Location, parse_address

SUFFIX = ".hush"

Placed = tuple[str, bytes]  # where a payload was found, and the payload

_POLL_SECONDS = 0.25


def read_payloads(uri: Location) -> list[bytes]:
    """What a topic, a folder or one summary file holds now, without repeats."""
    return list(_distinct(read_placed(uri)))


def follow_payloads(uri: Location) -> Iterator[bytes]:
    """What the sink holds and then each new summary, forever. It waits for a sink to appear."""
    return _distinct(follow_placed(uri))


def read_placed(uri: Location) -> Iterator[Placed]:
    """As `read_payloads`, but with places and repeats."""
    address = parse_address(uri)
    if isinstance(address, KafkaAddress):
        from hushsketch.transport.topic_payloads import read_topic

        return read_topic(address)
    require_folder(address)
    return _contents(summary_files(address))


def follow_placed(uri: Location) -> Iterator[Placed]:
    """As `follow_payloads`, but with places and repeats."""
    address = parse_address(uri)
    if isinstance(address, KafkaAddress):
        from hushsketch.transport.topic_payloads import follow_topic

        return follow_topic(address)
    return _follow_folder(address)


def require_folder(path: Path) -> None:
    if not path.exists():
        raise TransportError(
            f"there is no folder {path}; check the path, or run the job that writes it"
        )


def summary_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.exists() else []
    return [path / name for name in summary_names(path)]


def summary_names(folder: Path) -> list[str]:
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 - a Path for each takes far longer
    except OSError as error:
        raise _unreadable(folder, error) from None
    # Hidden files are other programs' notes, such as the ._NAME that macOS adds to archives.
    return [name for name in names if name.endswith(SUFFIX) and not name.startswith(".")]


def file_content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return None  # deleted since the listing, or no file at all
    except OSError as error:
        raise _unreadable(path, error) from None


def _follow_folder(folder: Path) -> Iterator[Placed]:
    """A file is read again when it changes, since it may have been caught while being copied."""
    versions: dict[Path, tuple[int, int]] = {}
    while True:
        for path in summary_files(folder):
            version = (0, 0)
            with contextlib.suppress(OSError):  # reading it will say why
                stat = path.stat()
                version = stat.st_size, stat.st_mtime_ns
            if versions.get(path) != version:
                versions[path] = version
                yield from _contents([path])
        time.sleep(_POLL_SECONDS)


def _contents(paths: Iterable[Path]) -> Iterator[Placed]:
    for path in paths:
        if (payload := file_content(path)) is not None:
            yield str(path), payload


def _distinct(found: Iterable[Placed]) -> Iterator[bytes]:
    seen: set[bytes] = set()
    for _, payload in found:
        digest = hashlib.sha256(payload).digest()
        if digest not in seen:
            seen.add(digest)
            yield payload


def _unreadable(path: Path, error: OSError) -> TransportError:
    return TransportError(f"can't read {path} ({error.strerror}); check its permissions")
