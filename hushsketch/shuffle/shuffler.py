"""The shuffler's rules, apart from Kafka: which envelopes count, and what is passed on."""

import hashlib
import math
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum

import numpy as np

from hushsketch.shuffle import messages as wire
from hushsketch.shuffle.chunk import CHUNK_BYTES, Chunk, Manifest
from hushsketch.shuffle.client import noisy_messages
from hushsketch.shuffle.encryption import load_key
from hushsketch.shuffle.round import Round
from hushsketch.shuffle.sorting import CiphertextSorter, PlainSorter
from hushsketch.support.instants import to_millis


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    MALFORMED = "malformed"
    OVERSIZED = "oversized"
    REPEATED = "repeated"
    LATE = "late"
    OTHER_ROUND = "other round"


class Shuffler:
    """Takes envelopes until `close`, which gives the round's output once."""

    def __init__(self, round: Round, key_file: str | os.PathLike[str] | None = None) -> None:
        self.round = round
        self.verdicts: Counter[Verdict] = Counter(dict.fromkeys(Verdict, 0))
        self._key = load_key(key_file, round.shuffler_key, "shuffler")
        self._sorter = CiphertextSorter(round) if round.analyzer_key else PlainSorter(round)
        self._clients: set[bytes] = set()
        self._closed = False

    def offer(
        self, client: bytes | None, envelope: bytes | None, arrived: int | None = None
    ) -> Verdict:
        """`arrived` is in milliseconds since the epoch. Bad input is counted and never raises."""
        verdict = self._admit(client, envelope or b"", arrived)
        self.verdicts[verdict] += 1
        return verdict

    def close(self) -> Iterator[Chunk]:
        if self._closed:
            raise RuntimeError("a round is closed once: a second output would leak")
        self._closed = True
        clients = len(self._clients)
        missing = max(0, self.round.min_clients - clients)
        if missing and not self.round.top_up:
            return self._chunks([], clients, envelopes=0)
        for _ in range(missing):
            self._sorter.add(noisy_messages(self.round, np.empty(0, np.int64)))
        return self._chunks(self._sorter.drain(), clients, clients + missing)

    def _admit(self, client: bytes | None, envelope: bytes, arrived: int | None) -> Verdict:
        if wire.names_another_round(self.round, envelope):
            return Verdict.OTHER_ROUND
        if len(envelope) > wire.envelope_bytes(self.round):
            return Verdict.OVERSIZED
        closes = self.round.closes
        if self._closed or (closes and arrived is not None and arrived >= to_millis(closes)):
            return Verdict.LATE
        if not client or (messages := wire.unseal(self.round, client, envelope, self._key)) is None:
            return Verdict.MALFORMED
        if not self.round.analyzer_key and wire.UNREADABLE in wire.read_messages(
            self.round, messages
        ):
            return Verdict.MALFORMED
        name = hashlib.sha256(client).digest()[:16]
        if name in self._clients:
            return Verdict.REPEATED
        self._clients.add(name)
        self._sorter.add(messages)
        return Verdict.ACCEPTED

    def _chunks(
        self, pieces: Iterable[wire.Messages], clients: int, envelopes: int
    ) -> Iterator[Chunk]:
        """Cut at fixed places, so that not even the chunks' sizes depend on the messages."""
        width = wire.message_bytes(self.round)
        size = CHUNK_BYTES // width
        count = max(1, math.ceil(envelopes * self.round.slots / size))
        manifest = Manifest(self.round.id.hex(), secrets.token_hex(16), count, clients, envelopes)
        index, rest = 0, np.empty((0, width), np.uint8)
        for piece in pieces:
            rest = np.concatenate([rest, piece])
            while len(rest) > size:
                yield Chunk(manifest, index, rest[:size])
                index, rest = index + 1, rest[size:]
        yield Chunk(manifest, index, rest)
