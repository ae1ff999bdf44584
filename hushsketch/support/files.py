"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hushsketch.support.errors import TransportError, os_errors_as

RANDOM_DRAFTS = f".{'[0-9a-f]' * 16}.part"  # a glob for those that a killed writer may leave


@contextmanager
def replacing(
    target: Path, *, draft: Path | None = None, mode: int = 0o666, durable: bool = True
) -> Iterator[Path]:
    """Gives an empty draft to fill, which then takes the target's place unless the block raises.

    A caller that is the only writer names its `draft`, so that it takes over a dead writer's.
    With `durable`, the content is on the disk before it has the target's name.
    """
    draft = draft or target.parent / f".{secrets.token_hex(8)}.part"
    draft.unlink(missing_ok=True)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        yield draft
        if durable:
            os.fsync(descriptor)
        draft.replace(target)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Makes the names of its files outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: str | os.PathLike[str], data: bytes, mode: int = 0o666) -> None:
    """For a file that a user named. A failure leaves whatever was there before."""
    cure = "check its folder, permissions and free space"
    with (
        os_errors_as(TransportError, f"can't write {path}", cure),
        replacing(Path(path), mode=mode) as draft,
    ):
        draft.write_bytes(data)
