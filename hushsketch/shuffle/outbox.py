"""The shuffler's output on its own disk, fixed before any of it is sent."""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock

from hushsketch.shuffle.chunk import Chunk
from hushsketch.shuffle.round import Round
from hushsketch.support.files import replacing, sync_folder

_LENGTH = struct.Struct("<I")


class Outbox:
    """A round's file is absent, then holds every chunk, and is empty once all were sent."""

    def __init__(self, folder: str | os.PathLike[str], round: Round) -> None:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = Path(folder) / f"{round.id.hex()}.outbox"
        self.lock = FileLock(self.path.with_suffix(".lock"))

    @property
    def filled(self) -> bool:
        return self.path.exists()

    def fill(self, chunks: Iterable[Chunk]) -> None:
        draft = self.path.with_suffix(".draft")
        with replacing(self.path, draft=draft), draft.open("wb") as file:
            for chunk in chunks:
                data = chunk.to_bytes()
                file.write(_LENGTH.pack(len(data)) + data)
        sync_folder(self.path.parent)

    def unsent(self) -> Iterator[Chunk]:
        with self.path.open("rb") as file:
            while prefix := file.read(_LENGTH.size):
                yield Chunk.from_bytes(file.read(int.from_bytes(prefix, "little")))

    def mark_sent(self) -> None:
        os.truncate(self.path, 0)
