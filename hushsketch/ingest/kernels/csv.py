"""Splits CSV text, which ends in a line feed, into rows and cells.

A quote that opens a cell, and is closed by one before a separator or a line end, holds the lines
between them, whatever else is wrong with the row. So the text of a quoted cell can't pose as rows.
Any other opening quote is stray, and its row ends with that line.

The search for a closing quote stops at the first undoubled one, and the next search can't begin
before that. So stray quotes make no byte be read more than a few times.
"""

import numpy as np

from hushsketch.core.compiled import helper, kernel
from hushsketch.ingest.cells import (
    ABSENT,
    EMPTY,
    MALFORMED,
    MAX_LOOKAHEAD,
    MAX_RECORD_BYTES,
    NULL,
    SOUND,
    TEXT,
    TOO_LARGE,
    Bytes,
    Integers,
)

# What each byte is to a dialect. The order matters.
ORDINARY, PADDING, QUOTE, SEPARATOR, LINE_END = range(5)
# What becomes of a quoted cell that spans lines.
JOIN, SKIP, SPLIT = range(3)
# How a row turned out. LOOSE is a row with a quote inside an unquoted cell, such as 5" pipe.
# A STRAY row has a quote that closes badly, and an UNCLOSED one a quote that is open at `reach`.
_ROW, _LOOSE, _BLANK, _BROKEN, _STRAY, _UNCLOSED = range(6)
# The kind of a bare cell, and of a quoted one, until its escapes and doubled quotes are undone.
_ESCAPED, _DOUBLED = 254, 255
NO_ESCAPE = -1
_BACKSLASH, _UPPER_N = b"\\N"

# Each byte's role, the escape, each column's field or -1, and how many cells a row needs.
RowSyntax = tuple[Bytes, int, Integers, int]


@helper
def _is_escapable(byte: int, roles: Bytes, escape: int) -> bool:
    """Before anything else, an escape stands for itself, as in a Windows path."""
    return byte == escape or QUOTE <= roles[byte] <= SEPARATOR


@helper
def _is_header(data: Bytes, at: int, end: int, roles: Bytes, header: Bytes) -> bool:
    """Apart from quotes, padding and a byte-order mark, which `header` is without."""
    if data[at] == 0xEF and data[at + 1] == 0xBB and data[at + 2] == 0xBF:
        at += 3
    matched = 0
    for position in range(at, end):
        if not PADDING <= roles[data[position]] <= QUOTE:
            if matched == len(header) or data[position] != header[matched]:
                return False
            matched += 1
    return 0 < matched == len(header)


@helper
def _read_row(
    data: Bytes, at: int, reach: int, syntax: RowSyntax, cells: Integers
) -> tuple[int, int, int]:
    """The outcome, where reading stopped, and the first line end in the last cell that has one.

    That is -1 if no cell has one. Quotes may span line ends before `reach`.
    """
    roles, escape, slots, least = syntax
    column, filled, outcome, first_break = 0, 0, _ROW, -1
    while True:
        while roles[data[np.uintp(at)]] == PADDING:
            at += 1
        start, end, kind = at, at, TEXT
        if roles[data[np.uintp(at)]] == QUOTE:
            start = at = at + 1
            while True:
                role = roles[data[np.uintp(at)]]
                if data[np.uintp(at)] == escape and roles[data[at + 1]] != LINE_END:
                    kind = _DOUBLED
                    at += 1
                elif role == QUOTE:
                    if roles[data[at + 1]] != QUOTE:
                        break
                    kind = _DOUBLED
                    at += 1
                elif role == LINE_END:
                    if first_break < start:
                        first_break = at
                    if at >= reach:
                        return _UNCLOSED, at, first_break
                at += 1
            end = at
            at += 1
            while roles[data[np.uintp(at)]] == PADDING:
                at += 1
            if roles[data[np.uintp(at)]] < SEPARATOR:
                if first_break >= start:
                    return _STRAY, at, first_break
                outcome = _BROKEN  # a later cell may still span lines
                while roles[data[np.uintp(at)]] < SEPARATOR:
                    at += 1
        else:
            while True:
                while roles[data[np.uintp(at)]] < QUOTE:
                    if data[np.uintp(at)] == escape and _is_escapable(data[at + 1], roles, escape):
                        kind = _ESCAPED
                        at += 1
                    at += 1
                if roles[data[np.uintp(at)]] != QUOTE:
                    break
                outcome = max(outcome, _LOOSE)
                at += 1
            end = at
            while end > start and roles[data[np.uintp(end - 1)]] == PADDING:
                end -= 1
            if end == start + 2 and data[start] == _BACKSLASH and data[start + 1] == _UPPER_N:
                kind = NULL  # as MySQL, Hive and PostgreSQL write it
        filled += end - start
        if column < len(slots):
            slot = slots[column]
            if slot >= 0:
                cells[slot, 0], cells[slot, 1] = start, end
                cells[slot, 2] = kind if end > start else NULL
        elif end > start:
            outcome = _BROKEN
        column += 1
        if roles[data[np.uintp(at)]] == LINE_END:
            if filled == 0 and outcome != _BROKEN:
                return _BLANK, at, first_break
            return (outcome if column >= least else _BROKEN), at, first_break
        at += 1


@helper
def _read_lines(
    data: Bytes, at: int, reach: int, syntax: RowSyntax, cells: Integers
) -> tuple[int, int, int]:
    """For a row whose first line leaves a quote open: the outcome, its end, and how far it read."""
    outcome, far, first_break = _read_row(data, at, reach, syntax, cells)
    if outcome == _BROKEN:
        # A stray quote meets a sound row whose first quoted cell begins with a separator.
        line, roles = far, syntax[0]
        while roles[data[line - 1]] != LINE_END:
            line -= 1
        if _read_row(data, line, line, syntax, cells)[0] == _ROW:
            outcome = _STRAY
    return outcome, (first_break if outcome >= _STRAY else far), far


@kernel
def scan_rows(
    data: Bytes, is_last: bool, syntax: RowSyntax, rules: tuple, cells: Integers, outputs: tuple
) -> tuple[int, int]:
    """Returns how many rows were filled, and from how many bytes. Wanted cells are rewritten.

    `cells` is scratch. Unless the text `is_last`, scanning stops before a row that may continue
    past it. `row_ends` gets the place of each row's last line feed, unless it is empty.
    """
    roles, escape, _, _ = syntax
    header, multiline, keep_blank = rules
    row_ends, faults, starts, ends, kinds = outputs
    row, at, last = 0, 0, len(data) - 1
    while at <= last and row < len(faults):
        outcome, stop, _ = _read_row(data, at, at, syntax, cells)
        if outcome == _UNCLOSED and multiline != SPLIT:
            reach = at + MAX_LOOKAHEAD if at + MAX_LOOKAHEAD < last else last
            outcome, stop, far = _read_lines(data, at, reach, syntax, cells)
            if outcome == _UNCLOSED and far == last and not is_last:
                break
            if multiline == SKIP:
                outcome = _BROKEN
        fault = SOUND if outcome <= _LOOSE else MALFORMED
        start, at = at, stop + 1
        if stop - start > MAX_RECORD_BYTES:
            fault = TOO_LARGE
        elif outcome == _BLANK:
            if not keep_blank or stop <= start + (data[start] == 13):  # nothing, or the CR of CRLF
                continue
            fault = EMPTY
        elif _is_header(data, start, stop, roles, header):  # of another part, joined to this one
            continue
        faults[row] = fault
        if len(row_ends):
            row_ends[row] = stop
        for slot in range(len(kinds)):
            start, end = cells[slot, 0], cells[slot, 1]
            kind = cells[slot, 2] if fault == SOUND else ABSENT
            if kind >= _ESCAPED:
                source, stop, end = start, end, start
                while source < stop:
                    byte = data[source]
                    if (byte == escape and _is_escapable(data[source + 1], roles, escape)) or (
                        roles[byte] == QUOTE and kind == _DOUBLED
                    ):
                        source += 1
                    data[end] = data[source]
                    source += 1
                    end += 1
                kind = TEXT
            starts[slot, row], ends[slot, row], kinds[slot, row] = start, end, kind
        row += 1
    return row, at
