"""The byte strings that flow between operators. None is ever stored, so none has a version.

A message is a header (kind, target, time), little-endian, and a body:

RECORDS  time is the batch's seal. int64 n, n int64 timestamps, n int32 lengths, the values,
         and the int64 horizon.
CHUNK    a piece of a file.
MARK     time is the sender's seal. From Java, int64 checkpoint; from Python, the rest as JSON.
ROWS     parsed records, for the cap shard `target`.
PARTIAL  time is a window's number. Its exact sketches.
"""

import json
import struct
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from hushsketch.ingest.batch import Records
from hushsketch.support.instants import BEGINNING, FOREVER

END_OF_INPUT = FOREVER

_HEADER = struct.Struct("<iiq")


class Kind(IntEnum):
    RECORDS = 1
    CHUNK = 2
    MARK = 3
    ROWS = 4
    PARTIAL = 5


def pack(kind: Kind, body: bytes, time: int = 0, target: int = 0) -> bytes:
    return _HEADER.pack(kind, target, time) + body


def unpack(message: bytes) -> tuple[Kind, int, memoryview]:
    kind, _, time = _HEADER.unpack_from(message)
    return Kind(kind), time, memoryview(message)[_HEADER.size :]


def target_of(message: bytes) -> int:
    return _HEADER.unpack_from(message)[1]


def integer_of(body: memoryview) -> int:
    return int.from_bytes(body[:8], "little", signed=True)


def records_of(body: memoryview) -> Records:
    count = integer_of(body)
    return Records(
        data=np.frombuffer(body, np.uint8, offset=8 + 12 * count),
        lengths=np.frombuffer(body, "<i4", count, 8 + 8 * count),
        timestamps=np.frombuffer(body, "<i8", count, 8),
    )


@dataclass(frozen=True)
class Mark:
    """The last thing that a sender emits before a checkpoint: it holds nothing unsaved."""

    checkpoint: int  # the checkpoint's id, or END_OF_INPUT at the end of input
    sealed: int
    sender: int
    senders: int
    counts: dict[str, int] = field(default_factory=dict)  # since the sender's last mark

    def pack(self, target: int = 0) -> bytes:
        body = json.dumps([self.checkpoint, self.sender, self.senders, self.counts]).encode()
        return pack(Kind.MARK, body, self.sealed, target)

    @classmethod
    def unpack(cls, sealed: int, body: memoryview) -> "Mark":
        number, sender, senders, counts = json.loads(bytes(body))
        return cls(number, sealed, sender, senders, counts)


class Alignment:
    """Waits until every sender has marked a checkpoint. Marks rebuild it after a restart."""

    def __init__(self) -> None:
        self.checkpoint = self.sealed = BEGINNING
        self.counts: Counter[str] = Counter()
        self._latest: dict[int, Mark] = {}

    def completed_by(self, mark: Mark) -> bool:
        self._latest[mark.sender] = mark
        self.counts.update(mark.counts)
        marks = self._latest.values()
        if len(marks) < mark.senders or min(each.checkpoint for each in marks) <= self.checkpoint:
            return False
        self.checkpoint = min(each.checkpoint for each in marks)
        # A sender that has ended holds no window open, unless they all have.
        running = [each for each in marks if each.checkpoint != END_OF_INPUT]
        self.sealed = min(each.sealed for each in running or marks)
        return True
