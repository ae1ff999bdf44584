"""A summary on its way to the sink."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushsketch.support.instants import BEGINNING, FOREVER
from hushsketch.support.packing import MALFORMED, Container, expect

_RELEASE = Container(b"HSRL", 1, "pending release")


@dataclass(frozen=True)
class Claim:
    """Asks the ledger for the right to publish one window. It holds nothing from the data."""

    tier: int
    start: int | None  # milliseconds; None for an undated file
    end: int | None
    release_id: str  # random, drawn with the noise
    previous: str | None  # the id of the release that the same run made before it in this tier
    # The first and last budget period touched. Without a unit, the span of `time.running` or None.
    periods: tuple[int, int] | None

    @property
    def span(self) -> tuple[int, int]:
        start, end = self.start, self.end
        return BEGINNING if start is None else start, FOREVER if end is None else end

    def written(self) -> dict[str, Any]:
        """As a ledger and a pending release hold it, in version 1 of both."""
        return {
            "tier": self.tier,
            "start": self.start,
            "end": self.end,
            "release_id": self.release_id,
            "previous": self.previous,
            "periods": self.periods,
        }

    @classmethod
    def from_written(cls, fields: Mapping[str, Any]) -> "Claim":
        """Raises one of `MALFORMED` if the fields are no claim's."""
        start, end, previous, periods = (fields[k] for k in ("start", "end", "previous", "periods"))
        if periods is not None:
            first, last = (expect(period, int) for period in periods)
            if first > last:
                raise ValueError("the periods are out of order")
            periods = first, last
        return cls(
            tier=expect(fields["tier"], int),
            start=None if start is None else expect(start, int),
            end=None if end is None else expect(end, int),
            release_id=expect(fields["release_id"], str),
            previous=None if previous is None else expect(previous, str),
            periods=periods,
        )


@dataclass(frozen=True)
class Release:
    """What a checkpoint holds until the summary is published."""

    claim: Claim
    summary: bytes
    terms: Mapping[str, str] | None = None  # that it was made under; release 0.1.0 didn't say

    def to_bytes(self) -> bytes:
        summary = np.frombuffer(self.summary, np.uint8)
        terms = {} if self.terms is None else {"terms": dict(self.terms)}
        return _RELEASE.pack(self.claim.written() | terms, {"summary": summary})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Release":
        header, arrays = _RELEASE.unpack(data)
        try:
            return cls(Claim.from_written(header), arrays["summary"].tobytes(), header.get("terms"))
        except MALFORMED as error:
            raise _RELEASE.malformed(error) from error
