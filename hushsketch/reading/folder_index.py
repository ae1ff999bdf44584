"""Finds summaries in a folder by their files' names."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from hushsketch.reading.index import Fetched, named_span
from hushsketch.summary.spans import Gap
from hushsketch.transport.payloads import SUFFIX, file_content, require_folder, summary_names


class FolderIndex:
    most_searches = math.inf

    def __init__(self, path: Path) -> None:
        require_folder(path)
        self._shown, names = (
            (path, summary_names(path)) if path.is_dir() else (path.parent, [path.name])
        )
        self._folder = self._shown.absolute()  # the process may move before it asks
        self._spans = {name: named_span(name.removesuffix(SUFFIX)) for name in names}
        self._read: set[str] = set()
        self.size = len(names)

    def scan(self) -> Iterator[Fetched]:
        return self._unread(self._spans)

    def edges(self) -> Iterator[Fetched]:
        windows = [name for name, span in self._spans.items() if span and span.is_window]
        nameless = [name for name, span in self._spans.items() if not span]
        return self._unread(windows[:1] + windows[-1:] + nameless)

    def outer_ends(self) -> Gap | None:
        ends = [span.end for span in self._spans.values() if span]
        return (min(ends), max(ends)) if ends else None

    def search(self, first: datetime, last: datetime, reaching: bool) -> Iterator[Fetched]:
        return self._unread(
            name
            for name, span in self._spans.items()
            if span and span.is_wanted(first, last, reaching)
        )

    def has_missed(self, first: datetime, last: datetime, reaching: bool) -> bool:
        return False

    def _unread(self, names: Iterable[str]) -> Iterator[Fetched]:
        for name in names:
            if name not in self._read:
                yield from self._file(name)
                self._read.add(name)  # only now, so that one that was refused is refused again

    def _file(self, name: str) -> Iterator[Fetched]:
        if (payload := file_content(self._folder / name)) is not None:
            place = str(self._shown / name)
            yield Fetched(place, payload, self._spans[name], partial(self._file, name))
