"""What exports to a file share: a lock, and a record of what the file holds."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from hushsketch.summary.answer_table import AnswerRow
from hushsketch.support.errors import FormatError, TransportError, os_errors_as
from hushsketch.support.files import replacing
from hushsketch.support.text import printable
from hushsketch.transport.export.written import (
    Asking,
    Written,
    unwritten,
    written_by,
)


class LockedFile(ABC):
    """The file itself says what has been written, so it can be moved, copied or deleted."""

    def __init__(self, path: Path) -> None:
        self.name = printable(str(path))
        self._path = Path(os.path.realpath(path))  # all its names share one lock
        self._written: dict[Asking, str | None] = {}
        self._version: object = None
        if not self._path.parent.is_dir() or (self._path.exists() and not self._path.is_file()):
            raise TransportError(
                f"--to: can't write {self.name}; name a file in a folder that exists"
            )

    def written(self) -> Written:
        with self._up_to_date():
            return dict(self._written)

    def append(self, rows: Sequence[AnswerRow]) -> int:
        with self._up_to_date():
            if rows := unwritten(rows, self._written):
                self._append(rows)
                self._written.update(written_by(rows))
                self._version = self._version_now()
            return len(rows)

    @abstractmethod
    def _askings(self) -> Iterable[tuple[Asking, str | None]]:
        """Of a file that isn't empty, each with its `summary_id`."""

    @abstractmethod
    def _append(self, rows: Sequence[AnswerRow]) -> None: ...

    def _recover(self) -> None:  # noqa: B027 - a file that is replaced whole needs no mending
        """Finishes what a writer that died had begun."""

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _hidden_file(self, suffix: str) -> Path:
        return self._path.with_name(f".{self._path.name}.{suffix}")

    def _foreign(self, problem: str) -> FormatError:
        return FormatError(
            f"{self.name} isn't as an export left it ({problem}), so there is no telling what it "
            "holds; export to a new file, and save changes only in a copy"
        )

    @contextmanager
    def _replacing(self, target: Path) -> Iterator[BinaryIO]:
        """What is written gets the export's own permissions."""
        with replacing(target, draft=self._hidden_file("part")) as draft, draft.open("wb") as file:
            if self._path.exists():
                draft.chmod(self._path.stat().st_mode | 0o200)
            yield file

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        cure = "check its permissions and free space, and run this again"
        with (
            os_errors_as(TransportError, f"can't write {self.name}", cure),
            FileLock(self._hidden_file("lock")),
        ):
            self._recover()
            if (version := self._version_now()) != self._version:
                self._written = dict(self._askings() if self._size() else ())
                self._version = version
            yield

    def _version_now(self) -> object:
        status = self._path.stat() if self._path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)
