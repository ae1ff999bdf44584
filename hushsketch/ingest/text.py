"""A text file as blocks of UTF-8 lines.

Its name gives its compression, and the job or a mark before a header its encoding. No record does.
"""

import bz2
import codecs
import gzip
import itertools
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushsketch.ingest.cells import MAX_LOOKAHEAD
from hushsketch.support.errors import InputError

Progress = Callable[[float], None]

BLOCK_BYTES = 4 << 20
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODING_CURE = (
    "set `input.encoding`, such as windows-1252 for Excel's CSV, utf-16, or utf-16-le if it has no "
    "byte-order mark"
)
TEXT_CURE = (
    f"{ENCODING_CURE}. If it is compressed, unpack it or end its name in .gz, .bz2 or .xz. If it "
    "is a workbook, save it as CSV"
)
LINE_END_CURE = "its lines end in CR alone; save it with LF or CRLF, as `tr '\\r' '\\n'` does"

_PIECE_BYTES = 1 << 15
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_MARKS = {name: "\ufeff".encode(name) for name in _MARKED}


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str | None = None
    has_header: bool = False  # without one, what looks like a mark could be somebody's record
    is_plain: bool = False  # whatever its name says

    def lines(self, progress: Progress | None = None) -> Iterator[bytes]:
        """Blocks of whole lines, each ending in a line feed.

        Of an endless line, only enough is kept to be refused as too large.
        """
        rest = b""
        for block in self.in_utf8(progress):
            cut = block.rfind(b"\n") + 1
            if cut:
                yield b"".join([rest, memoryview(block)[:cut]])
                rest = b""
            rest = (rest + block[cut:])[: MAX_LOOKAHEAD + 1]
        if rest:
            yield rest + b"\n"

    def in_utf8(self, progress: Progress | None = None) -> Iterator[bytes]:
        """Bad UTF-8 is passed on as it is, and spoils only the value that holds it."""
        blocks = self._unpacked(progress)
        first = next(blocks, b"")
        marked = (name for name in _MARKS if self.has_header and first.startswith(_MARKS[name]))
        name = next(marked, codecs.lookup(self.encoding or "utf-8").name.removesuffix("-sig"))
        blocks = itertools.chain([first.removeprefix(_MARKS.get(name, b""))], blocks)
        if name != "utf-8":
            blocks = (
                t.encode(errors="replace") for t in codecs.iterdecode(blocks, name, "replace")
            )
        try:
            yield from blocks
        except UnicodeError as error:
            raise InputError(f"can't read {self.path} ({error}); {ENCODING_CURE}") from None

    def _unpacked(self, progress: Progress | None) -> Iterator[bytes]:
        opener = None if self.is_plain else OPENERS.get(self.path.suffix.lower())
        try:
            with self.path.open("rb") as raw, opener(raw) if opener else raw as stream:
                total = max(self.path.stat().st_size, 1)
                while block := stream.read(BLOCK_BYTES):
                    if progress:
                        progress(min(raw.tell() / total, 1.0))
                    yield block
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cure = ", and if it isn't compressed, set `input.compression: none`" if opener else ""
            raise InputError(
                f"can't read {self.path} ({error}); if it is damaged or cut short, copy it "
                f"again{cure}"
            ) from None


def first_bad_byte(text: bytes) -> int | None:
    """Where it stops being UTF-8."""
    at = 0
    try:
        while at < len(text):  # pieces that fit the processor's cache are quicker
            piece = memoryview(text)[at : at + _PIECE_BYTES]
            at += codecs.utf_8_decode(piece, "strict", at + _PIECE_BYTES >= len(text))[1]
    except UnicodeDecodeError as error:
        return at + error.start
    return None
