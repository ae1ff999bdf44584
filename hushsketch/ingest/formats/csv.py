"""CSV and its relatives, in a dialect that the job file and the header settle."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.input import InputConfig
from hushsketch.ingest.cells import SOUND, Cells, Table, blank_spans
from hushsketch.ingest.formats.header import CsvHeader, sources_of
from hushsketch.ingest.formats.json import inside
from hushsketch.ingest.kernels import csv as kernels
from hushsketch.ingest.text import BLOCK_BYTES, ENCODING_CURE, first_bad_byte
from hushsketch.support.errors import FormatError, InputError

_log = logging.getLogger(__name__)

_MULTILINE = {None: kernels.JOIN, True: kernels.JOIN, False: kernels.SKIP, "split": kernels.SPLIT}
_MANY_ROWS = 10  # in all of a file's quoted cells
# A savepoint holds a checksum of the chunks that it has read, so their first line keeps its words.
_STORED_NAMES = {"presumes_utf8": "or_windows_1252"}


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str  # empty if nothing quotes
    multiline: int  # JOIN, SKIP or SPLIT
    keep_blank: bool  # whether a row of empty cells is a record
    presumes_utf8: bool  # the job states no encoding, and no chunk so far has needed one
    width: int
    least: int  # the width without unnamed columns at the end
    positions: Sequence[int]  # of the wanted fields
    paths: Sequence[str]  # of each in the JSON that its cell holds, or empty for the cell itself
    escape: str
    header: str  # its line, in hex

    @classmethod
    def of(
        cls,
        path: Path,
        header: CsvHeader,
        config: InputConfig,
        fields: Sequence[str],
        keep_blank: bool,
    ) -> "Dialect":
        positions, paths = sources_of(path, fields, header.names)
        return cls(
            separator=header.separator,
            quote="" if config.quote == "none" else config.quote,
            multiline=_MULTILINE[config.multiline],
            keep_blank=keep_blank,
            presumes_utf8=config.encoding is None,
            width=len(header.names),
            least=max((n for n, name in enumerate(header.names, 1) if name), default=1),
            positions=positions,
            paths=paths,
            escape=config.escape or "",
            # In a file of one column, the header's word could well be a value.
            header=header.line.hex() if len(header.names) > 1 else "",
        )

    def to_line(self) -> bytes:
        stored = {_STORED_NAMES.get(name, name): value for name, value in asdict(self).items()}
        return json.dumps(stored).encode() + b"\n"


def scan(text: bytes | memoryview, fields: Sequence[str], step: int) -> Iterator[Table]:
    """A table for each `step` rows. The text is a dialect's line, and then whole lines."""
    dialect, data = _opened(text)
    scanner, at = _Scanner(dialect), 0
    while True:
        faults, columns, at = scanner.scan(data, at, True, step)
        cells = {
            field: inside(columns[position], [path])[path] if path else columns[position]
            for field, position, path in zip(fields, dialect.positions, dialect.paths, strict=True)
        }
        yield Table(faults, cells, semicolons=dialect.separator == ";")
        if at >= len(data):
            return


def rows_lie_in_quotes(text: bytes) -> bool:
    """Whether some quoted cell spans lines that would be rows on their own."""
    dialect, data = _opened(text)
    return dialect.width > 1 and _swallowed(data[1:].tobytes(), dialect, closing=True).size > 0


def chunks(
    path: Path, blocks: Iterable[bytes], dialect: Dialect, line: int, trusts_quotes: bool
) -> Iterator[tuple[Dialect, bytes]]:
    """Each block of rows, from `line` on, with its dialect.

    Stops where two stray quotes may have made text of many rows, and warns of bad UTF-8.
    """
    swallowed, first = 0, 0
    for block in blocks:
        if not trusts_quotes and len(starts := _swallowed(block, dialect)):
            first = first or line + block.count(b"\n", 0, starts[0] - 1)
            swallowed += len(starts)
        if swallowed >= _MANY_ROWS:
            raise InputError(
                f"{path}, line {first}: quoted cells hold many lines that read as rows. If their "
                "quotes are stray, set `input.multiline: split`, or `input.quote: none` if no cell "
                "is quoted. If those lines are cells' text, set `input.multiline: true`"
            )
        if dialect.presumes_utf8 and (at := first_bad_byte(block)) is not None:
            # Version 0.1.0 read such cells otherwise. Its checksums must not match from here on.
            dialect = replace(dialect, presumes_utf8=False)
            _log.warning(
                "%s, line %d is not UTF-8, and every value that isn't is skipped; %s",
                path,
                line + block.count(b"\n", 0, at),
                ENCODING_CURE,
            )
        line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        yield dialect, block


def _swallowed(text: bytes, dialect: Dialect, closing: bool = False) -> NDArray[np.int64]:
    """Where each line that lies within a row, and would be a row alone, starts.

    A row's last line is often sound by chance, so it counts only if `closing`.
    """
    none = np.zeros(0, np.int64)
    if (
        dialect.multiline == kernels.SPLIT
        or not dialect.quote
        or dialect.quote.encode() not in text
    ):
        return none
    data = np.frombuffer(text, np.uint8).copy()
    feeds = np.count_nonzero(data == ord("\n"))

    def rows(multiline: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        scanner = _Scanner(replace(dialect, multiline=multiline, positions=(), header=""))
        ends = np.zeros(feeds, np.int64)
        faults = scanner.scan(data, 0, True, feeds, ends)[0]
        return faults, ends[: len(faults)]

    row_ends = rows(dialect.multiline)[1]
    if feeds == len(row_ends):
        return none
    faults, line_ends = rows(kernels.SPLIT)
    owners = np.searchsorted(row_ends, line_ends)
    is_later = owners[1:] == owners[:-1]
    is_inner = is_later & (closing | np.append(is_later[1:], False))
    return line_ends[:-1][is_inner & (faults[1:] == SOUND)]


def escaped_lines(text: bytes) -> bytes:
    """The same text, in a dialect where a backslash is an escape and each line is a row."""
    dialect, data = _opened(text)
    return replace(dialect, escape="\\", multiline=kernels.SPLIT).to_line() + data[1:].tobytes()


def lines_that_escapes_mend(text: bytes) -> NDArray[np.bool_]:
    """Which rows of `escaped_lines` are sound only there."""
    dialect, data = _opened(text)
    lines = replace(dialect, multiline=kernels.SPLIT, positions=())
    scanners = (_Scanner(replace(lines, escape=each)) for each in ("\\", dialect.escape))
    escaped, plain = (scanner.scan(data, 0, True)[0] == SOUND for scanner in scanners)
    return escaped & ~plain


def whole_rows(blocks: Iterable[bytes], dialect: Dialect) -> Iterator[bytes]:
    """Cuts blocks of lines again, so that no row lies across two."""
    scanner, rest = _Scanner(replace(dialect, positions=(), header="")), b""
    for block in blocks:
        text = rest + block
        cut = scanner.settled(text)
        yield from scanner.pieces(text[:cut])
        rest = text[cut:]
    yield from scanner.pieces(rest)


def _opened(text: bytes | memoryview) -> tuple[Dialect, NDArray[np.uint8]]:
    data = np.frombuffer(text, np.uint8).copy()
    cut = next(re.finditer(b"\n", text)).start()
    if data[-1] != ord("\n"):  # the kernel has no other bound
        raise FormatError("this chunk of a file is cut short; make chunks with read_chunks")
    return Dialect(*json.loads(bytes(text[:cut])).values()), data[cut:]


class _Scanner:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._columns = sorted(set(dialect.positions))
        slots = np.full(dialect.width, -1, np.int64)
        slots[self._columns] = np.arange(len(self._columns))
        self._roles = np.full(256, kernels.ORDINARY, np.uint8)
        self._roles[list(b" \t\r")] = kernels.PADDING
        self._roles[list(dialect.quote.encode())] = kernels.QUOTE
        self._roles[ord(dialect.separator)] = kernels.SEPARATOR
        self._roles[ord("\n")] = kernels.LINE_END
        escape = ord(dialect.escape) if dialect.escape else kernels.NO_ESCAPE
        syntax = self._roles, escape, slots, dialect.least
        header = np.frombuffer(bytes.fromhex(dialect.header), np.uint8)
        header = header[~np.isin(self._roles[header], (kernels.PADDING, kernels.QUOTE))]
        self._settings = syntax, (header, dialect.multiline, dialect.keep_blank)

    def scan(
        self,
        data: NDArray[np.uint8],
        at: int,
        is_last: bool,
        room: int = sys.maxsize,
        row_ends: NDArray[np.int64] | None = None,
    ) -> tuple[NDArray[np.uint8], dict[int, Cells], int]:
        room = min(room, len(data) - at)
        scratch = np.zeros((len(self._columns), 3), np.int64)
        faults, spans = np.zeros(room, np.uint8), blank_spans(len(self._columns), room)
        outputs = np.zeros(0, np.int64) if row_ends is None else row_ends, faults, *spans
        rows, used = kernels.scan_rows(data[at:], is_last, *self._settings, scratch, outputs)
        own = data[at : at + used + 1]  # readers of cells pass over all of their bytes
        columns = {
            position: Cells(own, starts, ends, kinds)[:rows]
            for position, starts, ends, kinds in zip(self._columns, *spans, strict=True)
        }
        return faults[:rows], columns, at + used

    def settled(self, text: bytes) -> int:
        """How much of the text no later line can add to."""
        quote = self._dialect.quote.encode()
        if self._dialect.multiline == kernels.SPLIT or not quote or quote not in text:
            return len(text)
        start = 0 if self._dialect.escape else self._late_row_start(text, quote)
        return start + self.scan(np.frombuffer(text, np.uint8)[start:].copy(), 0, False)[2]

    def pieces(self, text: bytes) -> Iterator[bytes]:
        """An unclosed quote holds several blocks back; this parts them again."""
        if len(text) <= 2 * BLOCK_BYTES:
            yield from [text] if text else []
            return
        data, at = np.frombuffer(text, np.uint8).copy(), 0
        rows = text.count(b"\n") * BLOCK_BYTES // len(text) + 1
        while at < len(text):
            start, at = at, self.scan(data, at, True, rows)[2]
            yield text[start:at]

    def _late_row_start(self, text: bytes, quote: bytes) -> int:
        """No row runs on into a line whose first quote has ordinary text right after it."""
        start = len(text)
        for _ in range(100):
            start = text.rfind(b"\n", 0, max(text.rfind(quote, 0, start), 0)) + 1
            if not start or self._roles[text[text.find(quote, start) + 1]] == kernels.ORDINARY:
                return start
        return 0
