"""A batch of clean events, as a sketch receives it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Keys:
    """Canonical UTF-8 keys: key i is data[starts[i]:ends[i]]."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, keys: Iterable[str]) -> "Keys":
        """From text that is already in canonical form."""
        encoded = [key.encode() for key in keys]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        ends = np.cumsum(lengths)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), ends - lengths, ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Keys":
        return Keys(self.data, self.starts[rows], self.ends[rows])

    @cached_property
    def memo(self) -> dict[str, Any]:
        """What has been worked out from these keys, for the other sketches that read them."""
        return {}

    def tolist(self) -> list[str]:
        """As text, which is slow. `hushsketch.core.hashing.hash_keys` hashes them in bulk."""
        data = self.data.tobytes()
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [data[start:end].decode() for start, end in spans]


@dataclass(frozen=True)
class Events:
    """Equally long columns, by the role names that the sketch's config declares.

    Numbers and vectors are finite but not clamped: a sketch clamps in `update`, beside the
    sensitivity that depends on it. Categories are indices into the public list.
    """

    columns: Mapping[str, Keys | NDArray[Any]]
    # With `privacy.unit`: an (n, 2) hash of each event's unit and budget period. No more events
    # share one than the unit's bound allows.
    units: NDArray[np.uint64] | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Events":
        columns = {role: column[rows] for role, column in self.columns.items()}
        return Events(columns, None if self.units is None else self.units[rows])

    def keys(self, role: str) -> Keys:
        """The column of a role that was declared as a `KeyColumn`."""
        column = self.columns[role]
        assert isinstance(column, Keys)
        return column

    def array(self, role: str) -> NDArray[Any]:
        """The column of any other role, with a row for each event."""
        column = self.columns[role]
        assert isinstance(column, np.ndarray)
        return column
