"""The shuffler's output, in pieces that each fit one Kafka record."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushsketch.shuffle.messages import Messages
from hushsketch.support.packing import MALFORMED, Container

CHUNK_BYTES = 850_000

_CHUNK = Container(b"HSSM", 1, "chunk of shuffled messages")


@dataclass(frozen=True)
class Manifest:
    """All that the analyzer learns besides the messages. None of it depends on a client's data."""

    round: str
    output: str  # random; tells this output from any other of the same round
    chunks: int
    clients: int
    envelopes: int  # the clients' and the shuffler's own noise; 0 if the round was withheld

    def to_header(self) -> dict[str, Any]:
        names = ("round", "output", "chunks", "clients", "envelopes")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_header(cls, header: Mapping[str, Any]) -> "Manifest":
        sizes = (int(header[name]) for name in ("chunks", "clients", "envelopes"))
        return cls(str(header["round"]), str(header["output"]), *sizes)


@dataclass(frozen=True, eq=False)
class Chunk:
    manifest: Manifest
    index: int
    messages: Messages

    def to_bytes(self) -> bytes:
        header = {**self.manifest.to_header(), "index": self.index}
        return _CHUNK.pack(header, {"messages": self.messages})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Chunk":
        header, arrays = _CHUNK.unpack(data)
        try:
            manifest = Manifest.from_header(header)
            index, messages = int(header["index"]), arrays["messages"]
            if messages.ndim != 2 or messages.dtype != np.uint8:
                raise ValueError("messages must be rows of bytes")
            if not 0 <= index < manifest.chunks or manifest.clients < 0:
                raise ValueError("a count is out of range")
        except MALFORMED as error:
            raise _CHUNK.malformed(error) from error
        return cls(manifest, index, messages)
