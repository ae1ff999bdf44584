"""Fields from a Kafka record's key and headers.

For a job that reads some, a feed puts each before the value, after its length as a little-endian
int32. An absent one is empty. KeyAndHeaders.java does the same.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.input import InputConfig, lies_in
from hushsketch.ingest.batch import Message, Records
from hushsketch.ingest.cells import (
    ABSENT,
    ENCRYPTED,
    KEPT_BYTES,
    MALFORMED,
    TOO_LARGE,
    Bytes,
    Cells,
    Integers,
)
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats.json import inside
from hushsketch.ingest.layers import gathered, patched
from hushsketch.ingest.values.binary import spelt
from hushsketch.ingest.writers import FRAME_BYTES, NO_ID, Writers, ids_in_frames

# A ciphertext has a tag of 16 bytes. So a plain long or UUID is never taken for a frame.
_LEAST_ENCRYPTED = FRAME_BYTES + 16


def records_of(config: InputConfig, messages: Sequence[Message]) -> Records:
    whole = bool(config.key_and_headers)
    values = [_with_parts(config, each) if whole else each.value for each in messages]
    return Records.of(values, [message.timestamp for message in messages])


def _with_parts(config: InputConfig, message: Message) -> bytes:
    named = dict(message.headers)
    parts = [*([message.key] if config.key else []), *map(named.get, config.headers)]
    before = b"".join(len(part or b"").to_bytes(4, "little") + (part or b"") for part in parts)
    return (before + (message.value or b""))[:KEPT_BYTES]


class KeyAndHeaders:
    def __init__(self, config: InputConfig, fields: Fields) -> None:
        self._paths = {
            outer: {name: name[len(outer) + 1 :] for name in fields.names if lies_in(name, outer)}
            for outer in fields.key_and_headers
        }
        self._key, self._key_writers = config.key, None
        self._whole_key = config.key if config.key in fields.names else None
        self._in_key = tuple(filter(None, self._paths[config.key].values())) if config.key else ()
        self._skipped_ids = [number for number, schema in config.schemas.items() if schema is None]
        if (self._in_key or self._whole_key) and (config.registry or config.schemas):
            by_id = InputConfig(registry=config.registry, schemas=config.schemas)
            self._key_writers = Writers(by_id, Fields(keys=self._in_key))

    def require_rules(self) -> None:
        if self._key_writers:
            self._key_writers.require_rules(whole=self._whole_key)

    def split(
        self, data: Bytes, starts: Integers, ends: Integers
    ) -> tuple[Mapping[str, Cells], Integers, Bytes]:
        """The fields, where the values start, and the records' faults."""
        faults = np.where(ends - starts >= KEPT_BYTES, np.uint8(TOO_LARGE), np.uint8(0))
        fields: dict[str, Cells] = {}
        for outer, paths in self._paths.items():
            faults[(ends - starts < 4) & (faults == 0)] = MALFORMED
            rows, lengths = np.flatnonzero(faults == 0), np.zeros(len(starts), np.int64)
            lengths[rows] = data[starts[rows, None] + np.arange(4)].view("<u4").ravel()
            faults[(lengths > ends - starts - 4) & (faults == 0)] = MALFORMED
            starts, lengths = np.where(faults, ends, starts + 4), np.where(faults, 0, lengths)
            cells = Cells.end_to_end(gathered(data, starts, starts + lengths), lengths)
            cells.kinds[lengths == 0] = ABSENT
            starts = starts + lengths
            if outer == self._whole_key:
                faults[self._are_encrypted(cells)] = ENCRYPTED
            parts = self._parts(outer, cells, [path for path in paths.values() if path])
            fields |= {name: parts[path] if path else spelt(cells) for name, path in paths.items()}
        return fields, starts, faults

    def _are_encrypted(self, keys: Cells) -> NDArray[np.bool_]:
        """Whether they are framed, under a schema with any rule."""
        if not (self._key_writers and (registry := self._key_writers.registry)):
            return np.zeros(len(keys.starts), np.bool_)
        ids = ids_in_frames(keys.data, keys.starts, keys.ends)
        ids[keys.lengths < _LEAST_ENCRYPTED] = NO_ID
        asked = np.setdiff1d(ids, [NO_ID, *self._skipped_ids]).tolist()
        entries = registry.look_up(asked)
        self._key_writers.require_rules(set(asked) - entries.keys(), self._whole_key)
        ruled = (number for number, entry in entries.items() if entry.encryption.has_rules)
        return np.isin(ids, [*self._skipped_ids, *ruled])

    def _parts(self, outer: str, cells: Cells, paths: list[str]) -> Mapping[str, Cells]:
        parts = inside(cells, paths) if paths else {}
        if outer != self._key or self._key_writers is None or not paths:
            return parts
        rows = np.flatnonzero(cells.data[cells.starts] == 0)
        spans = cells.starts[rows], cells.ends[rows]
        framed = self._key_writers.scan(cells.data, *spans, np.zeros(len(rows), np.uint8))
        return {path: patched(parts[path], rows, framed.fields[path]) for path in paths}
