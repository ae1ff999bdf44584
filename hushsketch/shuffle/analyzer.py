"""The analyzer's arithmetic, apart from Flink: count the messages, and subtract the mean noise."""

import json
import os
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.summary import Guarantee, Summary
from hushsketch.shuffle.chunk import Chunk, Manifest
from hushsketch.shuffle.encryption import load_key
from hushsketch.shuffle.messages import UNREADABLE, message_bytes, read_messages
from hushsketch.shuffle.round import Round
from hushsketch.support.errors import FormatError, InputError
from hushsketch.support.packing import Container

_TALLY = Container(b"HSTL", 1, "tally of shuffled messages")


@dataclass(frozen=True, eq=False)
class Tally:
    """The messages counted in some of an output's chunks."""

    manifest: Manifest
    chunks: frozenset[int]
    counts: NDArray[np.int64]
    unreadable: int

    @property
    def complete(self) -> bool:
        return len(self.chunks) == self.manifest.chunks

    def plus(self, other: "Tally") -> "Tally":
        """A chunk that was sent twice counts once, and a chunk of another output not at all."""
        if other.manifest != self.manifest or other.chunks & self.chunks:
            return self
        counts, unreadable = self.counts + other.counts, self.unreadable + other.unreadable
        return Tally(self.manifest, self.chunks | other.chunks, counts, unreadable)

    def to_bytes(self) -> bytes:
        header = {"manifest": self.manifest.to_header(), "unreadable": self.unreadable}
        chunks = np.array(sorted(self.chunks), np.int64)
        return _TALLY.pack(header, {"chunks": chunks, "counts": self.counts})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tally":
        header, arrays = _TALLY.unpack(data)
        chunks = frozenset(arrays["chunks"].tolist())
        return cls(
            Manifest.from_header(header["manifest"]), chunks, arrays["counts"], header["unreadable"]
        )


class MessageCounter:
    """Holds the analyzer's key. Chunks can be counted in any order, on any worker."""

    def __init__(self, round: Round, key_file: str | os.PathLike[str] | None = None) -> None:
        self._round = round
        self._key = load_key(key_file, round.analyzer_key, "analyzer")

    def count(self, chunk: Chunk) -> Tally:
        round = self._round
        if not belongs(round, chunk):
            raise FormatError("this chunk is from another round; check the round file")
        cells = read_messages(round, chunk.messages, self._key)
        counts = np.bincount(cells[cells < round.cells], minlength=round.cells)
        unreadable = int((cells == UNREADABLE).sum())
        return Tally(chunk.manifest, frozenset([chunk.index]), counts, unreadable)


def belongs(round: Round, chunk: Chunk) -> bool:
    fits = chunk.messages.shape[1] == message_bytes(round)
    return fits and chunk.manifest.round == round.id.hex()


def require_output(round: Round, manifest: Manifest) -> None:
    if manifest.envelopes == 0:
        raise InputError(
            f"the shuffler withheld this round: {manifest.clients:,} clients came, and its noise "
            f"needs {round.min_clients:,}; plan the next with fewer --min-clients, or --top-up"
        )


def sink_terms(round: Round) -> dict[str, str]:
    """What the summaries' ledger pins. Rounds that agree on these can share a sink and add up."""
    sections = {
        "name": round.name,
        "privacy": ["shuffle", round.epsilon, round.delta],
        "sketches": [round.sketch, round.layout.blueprint.fingerprint],
    }
    return {name: sha256(json.dumps(part).encode()).hexdigest() for name, part in sections.items()}


def summarise(round: Round, tally: Tally) -> Summary:
    """The noise is already in the counts. This draws nothing, so a repeat gives the same bytes."""
    manifest = tally.manifest
    require_output(round, manifest)
    if not tally.complete:
        raise FormatError(
            f"only {len(tally.chunks)} of the shuffler's {manifest.chunks} chunks were counted; "
            "run the shuffler again, and it will send the rest"
        )
    noise_mean = manifest.envelopes * round.noise_mean / round.cells
    released = round.layout.released(tally.counts, noise_mean, manifest.clients)
    guarantee = Guarantee(round.epsilon, round.delta, model="shuffle")
    return Summary(round.name, round.opens, round.closes, 0, guarantee, {round.sketch: released})
