"""Batches before and after parsing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.events import Events, Keys
from hushsketch.core.tokens import joined, tokens_in
from hushsketch.ingest.values.keys import packed
from hushsketch.support.packing import MALFORMED, Container

_FORMAT = Container(b"HSPB", 1, "batch of events")
_PASSING = replace(_FORMAT, checksummed=False)


class Message(Protocol):
    """A Kafka record, as a consumer gives it."""

    value: bytes | None
    key: bytes | None
    headers: Sequence[tuple[str, bytes | None]]
    timestamp: int


@dataclass(frozen=True)
class Records:
    """Kafka record values, back to back. A tombstone is an empty value."""

    data: NDArray[np.uint8]
    lengths: NDArray[np.int32]
    timestamps: NDArray[np.int64]  # the records' own, in milliseconds

    @classmethod
    def of(cls, values: Sequence[bytes | None], timestamps: Sequence[int] = ()) -> "Records":
        present = [value or b"" for value in values]
        return cls(
            np.frombuffer(b"".join(present), np.uint8),
            np.fromiter(map(len, present), np.int32, len(present)),
            np.array(timestamps, np.int64) if len(timestamps) else np.zeros(len(present), np.int64),
        )


@dataclass(frozen=True)
class Parsed:
    """The records that at least one sketch can use, in their order of arrival."""

    times: NDArray[np.int64]  # milliseconds; zeros in an undated job
    # An (n, 2) hash of each record's unit. With `input.each` and no unit, a random id.
    units: NDArray[np.uint64] | None
    events: Mapping[str, Events]  # by sketch name, a row per record
    usable: Mapping[str, NDArray[np.bool_]]  # by sketch name; other rows hold filler

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Parsed":
        return Parsed(
            self.times[rows],
            None if self.units is None else _taken(self.units, rows),
            {name: events[rows] for name, events in self.events.items()},
            {name: usable[rows] for name, usable in self.usable.items()},
        )

    def for_sketches_that_use(self, rows: NDArray[Any] | slice) -> "Parsed":
        """These rows, without the sketches that use none. Edits leave many such."""
        usable = {name: usable for name, usable in self.usable.items() if usable[rows].any()}
        events = {name: self.events[name] for name in usable}
        return Parsed(self.times, self.units, events, usable)[rows]

    def compact(self) -> "Parsed":
        """With each column's keys end to end, so that runs of rows are quick to copy."""
        events = {
            name: Events({role: joined(c) if isinstance(c, Keys) else c for role, c in columns})
            for name, columns in ((n, each.columns.items()) for n, each in self.events.items())
        }
        return replace(self, events=events)

    @classmethod
    def concatenate(cls, batches: Sequence["Parsed"]) -> "Parsed":
        """Of one or more batches from the same job."""
        first = batches[0]
        if len(batches) == 1:
            return first
        events = {
            name: Events(
                {
                    role: _joined([batch.events[name].columns[role] for batch in batches])
                    for role in sketch.columns
                }
            )
            for name, sketch in first.events.items()
        }
        return cls(
            _joined([batch.times for batch in batches]),
            None if first.units is None else _joined([batch.units for batch in batches]),
            events,
            {name: _joined([batch.usable[name] for batch in batches]) for name in first.usable},
        )

    def to_bytes(self) -> bytes:
        """For another process of the job. Of the records, it holds only the columns' own bytes."""
        since = int(self.times.min()) if len(self) else 0
        arrays: dict[str, NDArray[Any]] = {"times": self.times - since}
        if self.units is not None:
            arrays["units"] = self.units
        for number, (name, events) in enumerate(self.events.items()):
            arrays[f"{number}"] = self.usable[name].view(np.uint8)
            for role, column in events.columns.items():
                if isinstance(column, Keys):
                    arrays[f"{number}.{role}.lengths"] = column.ends - column.starts
                arrays[f"{number}.{role}"] = packed(column) if isinstance(column, Keys) else column
        roles = {name: list(events.columns) for name, events in self.events.items()}
        return _PASSING.pack({"roles": roles, "since": since}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, stored: bool = False) -> "Parsed":
        """`stored` is for the checksummed rows in version 1 of a saved Summarizer."""
        header, arrays = (_FORMAT if stored else _PASSING).unpack(data)

        def column(label: str) -> Keys | NDArray[Any]:
            lengths = arrays.get(f"{label}.lengths")
            return arrays[label] if lengths is None else tokens_in(arrays[label], lengths)

        try:
            events, usable = {}, {}
            for number, (name, roles) in enumerate(header["roles"].items()):
                events[name] = Events({role: column(f"{number}.{role}") for role in roles})
                usable[name] = arrays[f"{number}"].view(np.bool_)
            return cls(
                arrays["times"] + header.get("since", 0), arrays.get("units"), events, usable
            )
        except MALFORMED as error:
            raise _FORMAT.malformed(error) from error


def _taken(pairs: NDArray[np.uint64], rows: NDArray[Any] | slice) -> NDArray[np.uint64]:
    """`take` is several times quicker than indexing, on rows of two."""
    by_number = isinstance(rows, np.ndarray) and rows.dtype != bool
    return pairs.take(cast(NDArray[np.intp], rows), axis=0) if by_number else pairs[rows]


def _joined(columns: Sequence[Any]) -> Any:
    if not isinstance(columns[0], Keys):
        return np.concatenate(columns)
    lengths = np.concatenate([keys.ends - keys.starts for keys in columns])
    return tokens_in(np.concatenate([packed(keys) for keys in columns]), lengths)
