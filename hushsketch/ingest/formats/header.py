"""Finds a CSV file's header, and the job's columns among a file's."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hushsketch.config.input import InputConfig
from hushsketch.ingest.text import LINE_END_CURE, TEXT_CURE, first_bad_byte
from hushsketch.support.errors import InputError
from hushsketch.support.keys import normal_form
from hushsketch.support.text import closest, printable

_SEARCHED_LINES = 50
_LISTED = 60
_EXCEL_HINT = re.compile(r'"?sep=([\t ,;|:^~])"?\r?', re.IGNORECASE)


class MissingColumn(InputError):
    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names  # of the columns that are there


@dataclass(frozen=True)
class CsvHeader:
    names: tuple[str, ...]
    separator: str
    end: int  # where the rows begin
    line: bytes = b""


def find_header(path: Path, text: bytes, config: InputConfig, fields: Sequence[str]) -> CsvHeader:
    """A header is nobody's record, so it may have a file refused."""
    header = _best_line(path, text, config, fields)
    top = text[: header.end] if header.line else b""
    if b"\0" in top or (config.encoding is None and first_bad_byte(top) is not None):
        raise InputError(f"{path} is not UTF-8 text; {TEXT_CURE}")
    if b"\r" in header.line.strip():
        raise InputError(f"can't read {path}: {LINE_END_CURE}")
    if header.line.startswith(b'{"'):
        raise InputError(f"{path} is read as CSV, but looks like JSON; set `input.format: json`")
    return header


def _best_line(path: Path, text: bytes, config: InputConfig, fields: Sequence[str]) -> CsvHeader:
    """The first line that names all of `fields`, under the separator that gives it most cells.

    Failing that, the line that looks most like a header, for listing its columns.
    """
    start = 0
    for _ in range(config.skip_lines):
        start = text.find(b"\n", start) + 1 or len(text)
    separators = config.separator or ("\t,;|" if ".tsv" in path.name.lower() else ",;\t|")
    if config.columns is not None:
        return CsvHeader(config.columns, separators[0], start)
    seen: list[CsvHeader] = []
    wanted = {_folded(field) for field in fields}
    for readings in _readings(text, start, separators, config):
        for header in sorted(readings, key=lambda header: -len(header.names)):
            if wanted and wanted <= set(map(_folded, header.names)):
                return header
        seen += readings
    if not seen:
        raise MissingColumn(
            f"{path} is empty, without even a header; check the export that made it"
        )
    closest_line = max(seen, key=lambda header: len(wanted & set(map(_folded, header.names))))
    return closest_line if wanted & set(map(_folded, closest_line.names)) else _likeliest(seen)


def positions_of(path: Path, fields: Sequence[str], names: Sequence[str]) -> tuple[int, ...]:
    """An exact name wins. Otherwise letter case, spaces, hyphens and underscores are ignored."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        loose.setdefault(_folded(name), []).append(position)
    found = {field: exact.get(field) or loose.get(_folded(field), []) for field in fields}
    if missing := [field for field in fields if not found[field]]:
        raise no_such_column(path, missing, names)
    for field, positions in found.items():
        if len(positions) > 1:
            raise InputError(
                f"{path} has {len(positions)} columns named {field!r}; rename all but one"
            )
    return tuple(found[field][0] for field in fields)


def sources_of(
    path: Path, fields: Sequence[str], names: Sequence[str]
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Each field's column, and its path within it, as for a map or JSON text, if any."""
    known, columns, paths = set(map(_folded, names)), [], []
    for field in fields:
        column = field
        while column and _folded(column) not in known:
            column = column.rpartition(".")[0]
        columns.append(column or field)
        paths.append(field[len(columns[-1]) + 1 :])
    return positions_of(path, columns, names), tuple(paths)


def no_such_column(
    path: Path | str, missing: Sequence[str], names: Iterable[str], noun: str = "column"
) -> MissingColumn:
    names = [name for name in names if name]
    listed = ", ".join(printable(name[:60]) for name in names[:_LISTED])
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return MissingColumn(
        f"{path} has no {noun} {' or '.join(map(repr, missing[:5]))}; its {noun}s are: "
        f"{listed or '(none)'}{more}. "
        + (likely_cure(missing[0], names) or "Use one of these in the job file."),
        names,
    )


def likely_cure(missing: str, names: Sequence[str]) -> str | None:
    if wrapped := [name for name in names if name.endswith(f".{missing}")]:
        return f"Did you mean {wrapped[-1]!r}?"
    for name in names:
        if missing.startswith(f"{name}.") and not any(n.startswith(f"{name}.") for n in names):
            return f"If {name!r} is an array, set `input.each` to it, and check its items' fields."
    similar = closest(missing, names)
    return f"Did you mean {similar!r}?" if similar else None


def _folded(name: str) -> str:
    return re.sub(r"[\s_\ufeff-]+", "", normal_form("NFKC", name).casefold()) or name


def _readings(
    text: bytes, start: int, separators: str, config: InputConfig
) -> Iterator[list[CsvHeader]]:
    """Each of the first lines, split by each separator that it could have."""
    for _ in range(_SEARCHED_LINES):
        end = text.find(b"\n", start) + 1
        if not end:
            return
        raw, start = text[start : end - 1], end
        line = raw.decode(errors="replace")
        if "\r" not in line.strip() and (hint := _EXCEL_HINT.match(line)):
            separators = config.separator or hint[1]
        elif line.strip():
            yield [
                CsvHeader(_split(line, mark, config.quote), mark, end, raw) for mark in separators
            ]


def _split(line: str, separator: str, quote: str) -> tuple[str, ...]:
    try:
        rows = csv.reader(
            [line.replace("\r", "")],
            delimiter=separator,
            quotechar=None if quote == "none" else quote,
            quoting=csv.QUOTE_NONE if quote == "none" else csv.QUOTE_MINIMAL,
            skipinitialspace=separator != " ",
        )
        return tuple(name.strip() for name in next(rows))
    except csv.Error:
        return ("",)


def _likeliest(readings: Sequence[CsvHeader]) -> CsvHeader:
    """The first well-filled line of the commonest shape."""
    shapes = Counter((line.separator, len(line.names)) for line in readings if len(line.names) > 1)
    lines = len({line.end for line in readings})
    for shape, count in shapes.most_common(1):
        for line in readings:
            filled = sum(map(bool, line.names))
            alike = (line.separator, len(line.names)) == shape
            if alike and 2 * filled > len(line.names) and 2 * count > lines - 4 and count > 1:
                return line
    return max(readings[: len(readings) // lines], key=lambda line: len(line.names))
