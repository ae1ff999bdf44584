"""Reads a folder sink, or one summary's file. The files' names list what it holds."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from hushsketch.reading.snapshot import Fetched, SummaryName, parse_name
from hushsketch.support.errors import TransportError
from hushsketch.transport.summary_files import SUFFIX, file_content, summary_names

_POLL_SECONDS = 0.25


class FolderSnapshot:
    one_place_per_name = True

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise TransportError(
                f"there is no folder {path}; check the path, or run the job that writes it"
            )
        self._shown, files = _listing(path)
        self._folder = self._shown.absolute()  # the process may move before it asks
        self._name_of = {file: parse_name(file.removesuffix(SUFFIX)) for file in files}
        self._file_of = {name: file for file, name in self._name_of.items() if name}
        self.size = len(files)

    def scan(self) -> Iterator[Fetched]:
        return self._read(self._name_of)

    def names(self) -> Collection[SummaryName]:
        return self._file_of.keys()

    def edges(self) -> Iterator[Fetched]:
        windows = [file for name, file in self._file_of.items() if not name.tier]
        nameless = sorted(self._name_of.keys() - self._file_of.values())
        return self._read(windows[:1] + windows[-1:] + nameless)

    def fetch(self, names: Collection[SummaryName]) -> Iterator[Fetched]:
        return self._read(self._file_of[name] for name in names)

    def _read(self, files: Iterable[str]) -> Iterator[Fetched]:
        for file in files:
            if (payload := file_content(self._folder / file)) is not None:
                again = partial(self._read, [file])
                yield Fetched(str(self._shown / file), payload, self._name_of[file], again)


def follow_folder(path: Path) -> Iterator[tuple[str, bytes]]:
    """A file is read again when it changes, since it may have been caught while being copied."""
    versions: dict[Path, tuple[int, int]] = {}
    while True:
        folder, files = _listing(path)
        for file in map(folder.joinpath, files):
            version = (0, 0)
            with contextlib.suppress(OSError):  # reading it will say why
                stat = file.stat()
                version = stat.st_size, stat.st_mtime_ns
            if versions.get(file) != version:
                versions[file] = version
                if (payload := file_content(file)) is not None:
                    yield str(file), payload
        time.sleep(_POLL_SECONDS)


def _listing(path: Path) -> tuple[Path, list[str]]:
    if path.is_dir():
        return path, summary_names(path)
    return path.parent, [path.name] if path.exists() else []
