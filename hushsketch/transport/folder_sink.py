"""A folder as a sink: a file for each summary, and the ledger as a file of lines."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import orjson

from hushsketch.core.attachment import Attachment, is_attachment
from hushsketch.privacy.publication.claims import Release
from hushsketch.support.errors import TransportError, os_errors_as
from hushsketch.support.files import RANDOM_DRAFTS, replacing, sync_folder
from hushsketch.transport.attachments import attachment_file
from hushsketch.transport.sink import T, ledger_lost, window_name, written_at
from hushsketch.transport.summary_files import SUFFIX, file_content, summary_names


class FolderSink:
    checksummed = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._ledger = self._folder / "ledger.jsonl"
        self.ledger_name = str(folder / self._ledger.name)
        self._lines: list[bytes] = []
        self._bytes_read = 0

    def ledger_place(self, number: int) -> str:
        return f"line {number + 1}"

    def used(self) -> bool:
        if self._folder.is_file():
            raise TransportError(f"the sink {self._folder} is a file; name a folder instead")
        return self._folder.exists() and bool(summary_names(self._folder))

    def read_ledger(self, start: int) -> list[bytes]:
        if self._lines or self._ledger.exists():
            with self._locked_ledger():
                # Writers hold the lock too, so any draft that is here was left by one that died.
                for draft in self._folder.glob(RANDOM_DRAFTS) if start == 0 else ():
                    draft.unlink(missing_ok=True)
        return self._lines[start:]

    def append_ledger(self, record: bytes) -> None:
        if not self._lines:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._ledger.touch()
            sync_folder(self._folder)
            sync_folder(self._folder.parent)
        with self._locked_ledger() as file:
            _write_durably(file, record + b"\n")

    def write(self, release: Release) -> None:
        path = self._folder / (window_name(release.claim) + SUFFIX)
        with self._locked_ledger():
            if path.exists():
                if path.read_bytes() != release.summary:
                    raise ledger_lost(self.ledger_name, f"doesn't account for {path.name}")
                return
            self._put(path, release.summary)

    def attach(self, attachment: Attachment) -> None:
        with self._locked_ledger():
            path = attachment_file(self._folder, attachment.digest)
            if not is_attachment(file_content(path), attachment.digest):
                self._put(path, attachment.to_bytes())

    def retrying(self, step: Callable[[], T]) -> T:
        cure = "check its path, permissions and free space"
        with os_errors_as(TransportError, f"can't write to the sink {self._folder}", cure):
            return step()

    def close(self) -> None:
        """Nothing stays open between calls."""

    def _put(self, path: Path, content: bytes) -> None:
        with replacing(path) as draft:
            draft.write_bytes(content)
            os.utime(draft, (written_at() // 1000,) * 2)
        sync_folder(self._folder)

    @contextlib.contextmanager
    def _locked_ledger(self) -> Iterator[BinaryIO]:
        """The ledger, locked, read to its end and ready for another line."""
        if not self._ledger.exists():
            raise ledger_lost(self.ledger_name, "was deleted while in use")
        with self._ledger.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self._require_same_file(file)
            *lines, tail = file.read().split(b"\n")
            if tail and _is_whole(tail):
                lines.append(tail)
                _write_durably(file, b"\n")
            elif tail:
                # Its writer died before reading it back, so nothing was published under it.
                file.truncate(file.seek(-len(tail), os.SEEK_END))
            if lines:
                os.fsync(file.fileno())  # in case their writer died before it could
            self._lines += lines
            self._bytes_read = file.tell()
            yield file

    def _require_same_file(self, file: BinaryIO) -> None:
        """Checks the first and last lines that were read, and leaves the file just after them."""
        if self._lines:
            first, last = self._lines[0] + b"\n", self._lines[-1] + b"\n"
            for offset, line in ((0, first), (self._bytes_read - len(last), last)):
                file.seek(offset)
                if file.read(len(line)) != line:
                    raise ledger_lost(self.ledger_name, "was replaced or cut short while in use")


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(orjson.loads(line), dict)
    except orjson.JSONDecodeError:
        return False


def _write_durably(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())
