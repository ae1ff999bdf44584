"""The summaries' files in a folder sink."""

import os
from pathlib import Path

from hushsketch.support.errors import TransportError

SUFFIX = ".hush"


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


def _unreadable(path: Path, error: OSError) -> TransportError:
    return TransportError(f"can't read {path} ({error.strerror}); check its permissions")
