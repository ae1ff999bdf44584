"""Validates JSON records (RFC 8259, plus NaN and Infinity) and finds the wanted fields.

While a record is scanned, a zero byte stands just past its end. No rule accepts that byte, so no
loop needs another bound, and no record can run into the next.
"""

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.compiled import helper, kernel, signed
from hushsketch.ingest.cells import (
    ABSENT,
    ARRAY,
    EMPTY,
    MALFORMED,
    MAX_DEPTH,
    NULL,
    NUMBER,
    OBJECT,
    SOUND,
    TEXT,
    TOO_DEEP,
    Bytes,
    Integers,
    Spans,
)

# Nodes of the trie of wanted paths. Each path is spelt with a dot before every name.
NOWHERE, ROOT = 0, 1

QUOTE, BACKSLASH, COMMA, COLON, DOT, MINUS, PLUS, ZERO, LOWER_E, LOWER_U = b'"\\,:.-+0eu'
OPEN_OBJECT, OPEN_ARRAY = b"{["
FAILED = -1


def _table(entries: dict[int, int], default: int = 0) -> NDArray[np.int16]:
    return np.array([entries.get(byte, default) for byte in range(256)], np.int16)


_SPACE = _table(dict.fromkeys(b" \t\r\n", 1))
_DIGIT = _table(dict.fromkeys(b"0123456789", 1))
_PLAIN = _table({byte: 1 for byte in range(32, 128) if byte not in b'"\\'})
_HEX = _table({byte: int(chr(byte), 16) for byte in b"0123456789abcdefABCDEF"}, FAILED)
_ESCAPED = _table(dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)))
_WORDS = b" true false null NaN Infinity -Infinity "
_WORD_BYTES = np.frombuffer(_WORDS, np.uint8)
_WORD_START = _table({word[0]: _WORDS.index(word) for word in _WORDS.split()})
_FIRST_NULL_WORD = _WORDS.index(b"null")
_LEAST_OF_LENGTH = np.array([0, 0, 0x80, 0x800, 0x10000])


@helper
def _skip(data: Bytes, at: int, wanted: NDArray[np.int16]) -> int:
    # Unsigned indices spare the test for negative ones.
    while wanted[data[np.uintp(at)]]:
        at += 1
    return at


@helper
def _escape(data: Bytes, at: int) -> tuple[int, int]:
    """The UTF-16 unit that the escape at `at` stands for, and where it ends."""
    if data[at + 1] != LOWER_U:
        unit = int(_ESCAPED[data[at + 1]])
        return (unit if unit else FAILED), at + 2
    unit = 0
    for position in range(at + 2, at + 6):
        digit = _HEX[data[position]]
        if digit == FAILED:
            return FAILED, at
        unit = unit * 16 + digit
    return unit, at + 6


@helper
def _character(data: Bytes, at: int) -> tuple[int, int]:
    """The code point at `at`, escaped or in UTF-8, and where it ends."""
    point = signed(data[at])
    if point == BACKSLASH:
        point, at = _escape(data, at)
        if point >> 10 == 0xD800 >> 10 and data[at] == BACKSLASH:
            low, at = _escape(data, at)
            if low >> 10 == 0xDC00 >> 10:
                point = 0x10000 + ((point & 0x3FF) << 10) + (low & 0x3FF)
        return point, at
    if point < 0xC0 or point > 0xF4:
        return (point if _PLAIN[point] else FAILED), at + 1
    length = 2 + (point >= 0xE0) + (point >= 0xF0)
    point &= 0x7F >> length
    for position in range(at + 1, at + length):
        if data[position] & 0xC0 != 0x80:
            return FAILED, at
        point = point << 6 | data[position] & 0x3F
    return (point if point >= _LEAST_OF_LENGTH[length] else FAILED), at + length


@helper
def _rewrite_string(data: Bytes, at: int, wanted: bool) -> tuple[int, int]:
    """Decodes the rest of a string in place. Returns its new end, and its closing quote.

    An unwanted one is only checked, so that an array can be scanned again for its items.
    """
    end = at
    while data[at] != QUOTE:
        point, at = _character(data, at)
        if point == FAILED or point > 0x10FFFF or point >> 11 == 0xD800 >> 11:
            return end, FAILED
        if not wanted:
            continue
        length = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
        for position in range(end + length - 1, end, -1):
            data[position] = 0x80 | point & 0x3F
            point >>= 6
        data[end] = point if length == 1 else point | 0xFF00 >> length & 0xFF
        end += length
    return end, at


@helper
def _number_end(data: Bytes, at: int) -> int:
    first = at + (data[at] == MINUS)
    at = first + 1 if data[first] == ZERO else _skip(data, first, _DIGIT)
    if at > first and data[at] == DOT:
        first = at + 1
        at = _skip(data, first, _DIGIT)
    if at > first and data[at] | 32 == LOWER_E:
        first = at + 1 + ((data[at + 1] == MINUS) | (data[at + 1] == PLUS))
        at = _skip(data, first, _DIGIT)
    return at if at > first else FAILED


@helper
def _word_end(data: Bytes, at: int) -> int:
    letter = signed(_WORD_START[data[at]])
    while letter and data[at] == _WORD_BYTES[letter]:
        at += 1
        letter += 1
        if _SPACE[_WORD_BYTES[letter]]:
            return at
    return FAILED


@kernel
def scan_records(
    records: Spans, trie: NDArray[np.int32], slots: NDArray[np.int32], stack: Integers, out: tuple
) -> None:
    """Scans each record whose fault is still SOUND. `data` has a spare byte, and is rewritten.

    `slots` gives the field that ends at each node of the trie, or -1. A row of `stack` holds an
    open container's node and position.
    """
    data, record_starts, record_ends, faults = records
    starts, ends, kinds = out
    for row in range(len(faults)):
        if faults[row] != SOUND:
            continue
        stop = record_ends[row]
        displaced, data[stop] = data[stop], 0
        at = record_starts[row]
        if data[at] == 0xEF and data[at + 1] == 0xBB and data[at + 2] == 0xBF:  # byte-order mark
            at += 3
        at = _skip(data, at, _SPACE)
        fault = EMPTY if at == stop and data[record_starts[row]] != 0xEF else MALFORMED
        depth, node, opener = 0, ROOT, 0

        # Each turn reads one value, the brackets that close after it, and the next name.
        while depth or data[at] == OPEN_OBJECT:
            start, end, kind = at, at, ABSENT
            if data[at] == QUOTE:
                start += 1
                end = at = _skip(data, start, _PLAIN)
                if data[at] != QUOTE:
                    end, at = _rewrite_string(data, at, slots[node] >= 0)
                    if at == FAILED:
                        break
                kind = TEXT if end > start else NULL
                at += 1
            elif data[at] | 32 == OPEN_OBJECT:  # either bracket
                if depth == MAX_DEPTH:
                    fault = TOO_DEEP
                    break
                opener = data[at]
                stack[depth, 0], stack[depth, 1] = node, at
                depth += 1
                at += 1
            else:
                end, kind = _number_end(data, at), NUMBER
                if end == FAILED:
                    end = _word_end(data, at)
                    if end == FAILED:
                        break
                    kind = TEXT if _WORD_START[data[at]] < _FIRST_NULL_WORD else NULL
                at = end

            while True:
                slot = slots[node]
                if slot >= 0 and kind != ABSENT:
                    starts[slot, row], ends[slot, row], kinds[slot, row] = start, end, kind
                at = _skip(data, at, _SPACE)
                if depth == 0 or data[at] != opener + 2:  # the matching bracket
                    break
                depth -= 1
                at += 1
                node, start, end = stack[depth, 0], stack[depth, 1], at
                kind = ARRAY if opener == OPEN_ARRAY else OBJECT
                opener = data[stack[depth - 1, 1]] if depth else 0
            if depth == 0:
                fault = SOUND if at == stop else MALFORMED
                break
            if kind != ABSENT:
                if data[at] != COMMA:
                    break
                at = _skip(data, at + 1, _SPACE)

            node = NOWHERE
            if opener == OPEN_OBJECT:
                if data[at] != QUOTE:
                    break
                node = trie[stack[depth - 1, 0], DOT]
                at += 1
                while _PLAIN[data[np.uintp(at)]]:
                    node = trie[np.uintp(node), data[np.uintp(at)]]
                    at += 1
                if data[at] != QUOTE:
                    start = at
                    end, at = _rewrite_string(data, at, node != NOWHERE)
                    if at == FAILED:
                        break
                    for position in range(start, end):
                        node = trie[node, data[position]]
                at = _skip(data, at + 1, _SPACE)
                if data[at] != COLON:
                    break
                at = _skip(data, at + 1, _SPACE)

        data[stop] = displaced
        faults[row] = fault
        if fault != SOUND:
            for slot in range(len(kinds)):
                kinds[slot, row] = ABSENT
