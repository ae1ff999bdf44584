"""The summaries' files in a folder sink."""

import os
from pathlib import Path

from hushsketch.support.errors import TransportError, os_errors_as

SUFFIX = ".hush"
_CURE = "check its permissions"


def summary_names(folder: Path) -> list[str]:
    with os_errors_as(TransportError, f"can't read {folder}", _CURE):
        names = sorted(os.listdir(folder))  # noqa: PTH208 - a Path for each takes far longer
    # Hidden files are other programs' notes, such as the ._NAME that macOS adds to archives.
    return [name for name in names if name.endswith(SUFFIX) and not name.startswith(".")]


def file_content(path: Path) -> bytes | None:
    with os_errors_as(TransportError, f"can't read {path}", _CURE):
        try:
            return path.read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            return None  # deleted since the listing, or no file at all
