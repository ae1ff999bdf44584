"""JSON records, from Kafka values or from lines."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from hushsketch.ingest.cells import (
    ABSENT,
    MAX_DEPTH,
    MAX_LOOKAHEAD,
    MAX_RECORD_BYTES,
    TEXT,
    TOO_LARGE,
    Bytes,
    Cells,
    Integers,
    Table,
    blank_spans,
)
from hushsketch.ingest.kernels.json import NOWHERE, ROOT, scan_records
from hushsketch.ingest.kernels.splitting import split_values
from hushsketch.ingest.layers import compact, gathered, patched

_LONGEST_PATH = 256


class JsonScanner:
    """The name a.b finds both {"a": {"b": 1}} and {"a.b": 1}. Of repeats, the last one counts.

    Failing those, it finds the JSON inside a string: {"a": "{\\"b\\": 1}"}.
    """

    def __init__(self, fields: Sequence[str]) -> None:
        self._wanted = fields
        self._inner: dict[str, list[str]] = {}  # what is wanted inside each possible string
        for field in fields:
            for dot in re.finditer(r"(?<=.)\.", field):
                self._inner.setdefault(field[: dot.start()], []).append(field[dot.end() :])
        self._fields = fields = list(dict.fromkeys([*fields, *self._inner]))
        edges: dict[tuple[int, int], int] = {}
        leaves = []
        for field in fields:
            node = ROOT
            for byte in f".{field}".encode(errors="surrogatepass"):
                node = edges.setdefault((node, byte), ROOT + 1 + len(edges))
            leaves.append(node)
        self._trie = np.full((ROOT + 1 + len(edges), 256), NOWHERE, np.int32)
        for edge, node in edges.items():
            self._trie[edge] = node
        self._slots = np.full(len(self._trie), -1, np.int32)
        self._slots[leaves] = np.arange(len(fields))

    def scan(self, data: Bytes, starts: Integers, ends: Integers, faults: Bytes) -> Table:
        """Records lie in order. Those that already have a fault keep it."""
        faults = np.where(ends - starts > MAX_RECORD_BYTES, np.uint8(TOO_LARGE), faults)
        stack, spans = np.zeros((MAX_DEPTH, 2), np.int64), blank_spans(len(self._fields), len(ends))
        # The table gets only its own bytes, since readers of cells pass over all of them.
        low, high = (starts[0], ends[-1]) if len(starts) else (0, 0)
        own = np.append(data[low:high], np.uint8(0))
        scan_records((own, starts - low, ends - low, faults), self._trie, self._slots, stack, spans)
        columns = zip(self._fields, *spans, strict=True)
        found = {name: Cells(own, *column) for name, *column in columns}
        return Table(faults, self._with_strings_opened(found))

    def _with_strings_opened(self, found: dict[str, Cells]) -> dict[str, Cells]:
        fields = {name: found[name] for name in self._wanted}
        for outer, names in self._inner.items():
            if (found[outer].kinds == TEXT).any():
                for name, cells in inside(found[outer], names).items():
                    field = f"{outer}.{name}"
                    rows = np.flatnonzero((fields[field].kinds == ABSENT) & (cells.kinds != ABSENT))
                    fields[field] = patched(fields[field], rows, cells[rows])
        return fields


@functools.lru_cache(256)
def scanner_for(fields: tuple[str, ...]) -> JsonScanner:
    return JsonScanner(fields)


def inside(cells: Cells, names: Sequence[str]) -> Mapping[str, Cells]:
    """The fields of cells that hold JSON objects. For other cells they are ABSENT."""
    own, faults = compact(cells), np.zeros(len(cells), np.uint8)
    return scanner_for(tuple(names)).scan(own.data, own.starts, own.ends, faults).fields


def values_in(data: Bytes, starts: Integers, ends: Integers, most: int) -> tuple[Integers, ...]:
    """How many values each span holds, and the starts and ends of the first `most` of each."""
    counts = np.zeros(len(starts), np.int64)
    spans = np.empty((2, int(np.minimum(ends - starts, most).sum())), np.int64)
    listed = split_values(data, starts, ends, most, counts, spans)
    return counts, *spans[:, :listed]


def one_to_a_line(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """JSON Lines, from objects that follow one another in any way, or that fill one array."""
    rest, is_first = b"", True
    for block in itertools.chain(blocks, [b""]):
        text = rest + (block.lstrip().removeprefix(b"[") if is_first else block)
        data, is_first = np.frombuffer(text, np.uint8).copy(), False
        _, starts, ends = values_in(data, np.zeros(1, np.int64), np.array([len(text)]), len(text))
        rest = b""
        if block and len(ends) and ends[-1] == len(text) and ends[-1] - starts[-1] <= MAX_LOOKAHEAD:
            rest, starts, ends = text[starts[-1] :], starts[:-1], ends[:-1]
        if len(starts):
            data[data == ord("\n")] = ord("\r")
            lines = gathered(data, starts, ends, gap=1)
            lines[np.cumsum(ends - starts + 1) - 1] = ord("\n")
            yield lines.tobytes()


def json_paths(text: bytes, lines: int = 1000) -> list[str]:
    """The dotted names of the values in the first lines."""

    def walk(value: Any, prefix: str) -> Iterator[str]:
        for name, member in value.items():
            if len(prefix) + len(name) <= _LONGEST_PATH:  # each member would repeat a long one
                nested = isinstance(member, dict)
                yield from walk(member, f"{prefix}{name}.") if nested else [prefix + name]

    paths: dict[str, None] = {}
    for line in text.split(b"\n", lines)[:lines]:
        try:
            paths.update(dict.fromkeys(walk(orjson.loads(line), "")))
        except (ValueError, AttributeError):
            continue
    return list(paths)
