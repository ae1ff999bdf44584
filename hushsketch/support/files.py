"""Writes a file that a user named."""

import os
import secrets
from pathlib import Path

from hushsketch.support.errors import TransportError


def write_whole(path: str | os.PathLike[str], data: bytes, mode: int = 0o666) -> None:
    """A failure leaves whatever was there before."""
    target = Path(path)
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            try:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise TransportError(
            f"can't write {target} ({error.strerror}); check its folder, permissions and free space"
        ) from None
