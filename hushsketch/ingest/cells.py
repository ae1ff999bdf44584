"""What every format is scanned into: the wanted fields of each record, as spans of bytes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
CellArrays = tuple[Bytes, Integers, Integers, Bytes]  # data, starts, ends and kinds, for a kernel
Spans = tuple[Bytes, Integers, Integers, Bytes]  # of records: data, starts, ends and faults

MAX_RECORD_BYTES = 1 << 20
# Feeds cut longer values to this. What is left is still too large, with or without a frame.
KEPT_BYTES = MAX_RECORD_BYTES + 64
MAX_DEPTH = 64
MAX_LOOKAHEAD = 16 << 20  # how far a file is searched for the end of an oversized record

# What became of a record.
SOUND, EMPTY, MALFORMED, TOO_LARGE, TOO_DEEP, UNKNOWN_SCHEMA, OTHER_OPERATION, ENCRYPTED = range(8)
FAULTS = {
    EMPTY: "empty",
    MALFORMED: "malformed",
    TOO_LARGE: "too_large",
    TOO_DEEP: "too_deep",
    UNKNOWN_SCHEMA: "unknown_schema",
    OTHER_OPERATION: "other_operation",
    ENCRYPTED: "encrypted",
}

# What a cell holds. Empty text is NULL, and a boolean is TEXT.
ABSENT, NULL, TEXT, NUMBER, ARRAY, OBJECT = range(6)

UNTYPED = -(2**63)  # in `Cells.moments`

T = TypeVar("T")


@dataclass(frozen=True)
class Cells:
    """One field of many records. Spans mean nothing where the kind is ABSENT or NULL."""

    data: Bytes
    starts: Integers
    ends: Integers
    kinds: Bytes
    # Where the format's own type makes a cell a time: twice its milliseconds, plus 1 if local.
    moments: Integers | None = None
    zone: str | None = None  # of a column whose type names one

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Cells":
        spans = self.starts[rows], self.ends[rows], self.kinds[rows]
        moments = None if self.moments is None else self.moments[rows]
        return Cells(self.data, *spans, moments, self.zone)

    @classmethod
    def of(cls, texts: Sequence[bytes], kind: int = TEXT) -> "Cells":
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return cls.end_to_end(np.frombuffer(b"".join(texts), np.uint8), lengths, kind)

    @classmethod
    def end_to_end(cls, data: Bytes, lengths: Integers, kind: int = TEXT) -> "Cells":
        ends = np.cumsum(lengths, dtype=np.int64)
        kinds = np.where(lengths > 0, np.uint8(kind), np.uint8(NULL))
        return cls(np.append(data, np.uint8(0)), ends - lengths, ends, kinds)

    @classmethod
    def absent(cls, count: int) -> "Cells":
        return cls(np.zeros(1, np.uint8), *(spans[0] for spans in blank_spans(1, count)))

    @property
    def lengths(self) -> Integers:
        return np.where(self.kinds >= TEXT, self.ends - self.starts, 0)

    def texts(self) -> list[bytes]:
        data, spans = self.data.data, zip(self.starts.tolist(), self.lengths.tolist(), strict=True)
        return [data[start : start + length].tobytes() for start, length in spans]

    @property
    def arrays(self) -> CellArrays:
        return self.data, self.starts, self.ends, self.kinds

    def convert(self, rows: NDArray[np.intp], rule: Callable[[str, int], T], bad: T) -> list[T]:
        """The slow path: `rule(text, kind)` once per distinct cell, or `bad` where it fails."""
        data = self.data.data
        known: dict[tuple[bytes, int], T] = {}
        results = []
        spans = self.starts[rows].tolist(), self.ends[rows].tolist(), self.kinds[rows].tolist()
        for start, end, kind in zip(*spans, strict=True):
            cell = data[start:end].tobytes(), kind
            if cell not in known:
                try:
                    known[cell] = rule(cell[0].decode(), kind)
                except (ValueError, ArithmeticError):
                    known[cell] = bad
            results.append(known[cell])
        return results


@dataclass(frozen=True)
class Table:
    """Scanned records. Every cell of a record with a fault is ABSENT."""

    faults: Bytes
    fields: Mapping[str, Cells]
    semicolons: bool = False  # where semicolons separate cells, 1,234 has a decimal comma
    # With `input.each` a row is an item, and this is its record's number. Each has a row or more.
    parents: Integers | None = None
    surplus: int = 0  # items past `input.max_items`, which have no row

    def __len__(self) -> int:
        return len(self.faults)

    @property
    def records(self) -> int:
        return len(self) if self.parents is None else int(self.parents.max(initial=-1)) + 1

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Table":
        fields = {name: cells[rows] for name, cells in self.fields.items()}
        parents = None if self.parents is None else self.parents[rows]
        return replace(self, faults=self.faults[rows], fields=fields, parents=parents)

    def failing(self, rows: NDArray[np.bool_], fault: int) -> "Table":
        """A row keeps any fault that it has already."""
        if not rows.any():
            return self
        fields = {
            name: replace(cells, kinds=np.where(rows, np.uint8(ABSENT), cells.kinds))
            for name, cells in self.fields.items()
        }
        faults = np.where(rows & (self.faults == SOUND), np.uint8(fault), self.faults)
        return replace(self, faults=faults, fields=fields)

    def within_size(self) -> "Table":
        """For formats in which a record has no size but that of its cells."""
        sizes = sum((cells.lengths for cells in self.fields.values()), np.zeros(len(self), int))
        return self.failing(sizes > MAX_RECORD_BYTES, TOO_LARGE)


def blank_spans(fields: int, rows: int) -> tuple[Integers, Integers, Bytes]:
    """Starts, ends and kinds for a scanner to fill."""
    shape = fields, rows
    return np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape, np.uint8)
