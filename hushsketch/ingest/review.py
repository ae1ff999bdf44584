"""Reads the start of a file before a job does, to say at once what would go wrong.

A few units' odd records only get a warning. Under `input.check: warn`, so does any number.
"""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hushsketch.config.input import WHOLE_VALUE
from hushsketch.config.job import Job
from hushsketch.ingest.cells import ABSENT, EMPTY, OTHER_OPERATION, SOUND, TEXT, Bytes, Table
from hushsketch.ingest.column_review import (
    joined,
    objections,
    review_columns,
    review_operations,
)
from hushsketch.ingest.cutting import chunks_of
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats import csv
from hushsketch.ingest.formats.header import no_such_column
from hushsketch.ingest.formats.json import json_paths
from hushsketch.ingest.lookups.review import review_lookups
from hushsketch.ingest.parser import Parser
from hushsketch.ingest.poll import Poll
from hushsketch.ingest.scanner import CSV, JSON_LINES
from hushsketch.ingest.text import ENCODING_CURE, LINE_END_CURE, TEXT_CURE, first_bad_byte
from hushsketch.support.errors import InputError

_log = logging.getLogger(__name__)

_Scanned = tuple[bytes, Table]  # a chunk, and one of its tables

_ENOUGH = 100  # units with sound records to judge a file by
_SEARCHED = 16  # tables for a sample, and chunks for a field


def review(path: Path, job: Job) -> None:
    parser = Parser(job)
    chunks = chunks_of(path, job.input, parser.fields)
    scanned = ((chunk, table) for chunk in chunks for table in parser.scanner.scan_chunk(chunk))
    # A file that is damaged, or lacks a column, is refused here whatever `input.check` says.
    seen, voters = [], set[tuple[int, int]]()
    for number, (chunk, table) in enumerate(itertools.islice(scanned, _SEARCHED)):
        seen.append((chunk, table))
        poll = Poll.of(parser, table)[table.faults == SOUND]
        if poll.has_units or not parser.fields.unit:
            scope = -1 if poll.has_units else number  # records are numbered within their table
            voters.update((scope, voter) for voter in np.unique(poll.voters)[:_ENOUGH].tolist())
        if len(voters) >= _ENOUGH:  # one unit, or one huge record, may fill a table of its own
            break
    if not any(len(table) for _, table in seen):
        _log.warning("%s has no records, so its summaries will hold only noise", path)
        return
    table = joined([table for _, table in seen])
    poll = Poll.of(parser, table)
    with objections(refuse=job.input.check == "refuse" and not poll.is_one_unit):
        if seen[0][0].startswith((CSV, JSON_LINES)):
            _review_text(path, job, seen[0][0], table, poll)
        _review_content(path, job, parser, seen[0][0], table, poll, itertools.chain(seen, scanned))
        count = len({id(chunk) for chunk, _ in seen})
        review_lookups(path, parser, partial(_scanned_again, path, job, parser, count))


def _scanned_again(path: Path, job: Job, parser: Parser, count: int, fields: Fields) -> list[Table]:
    scanner, chunks = parser.scanner_for(fields), chunks_of(path, job.input, fields)
    return [each for chunk in itertools.islice(chunks, count) for each in scanner.scan_chunk(chunk)]


def _review_text(path: Path, job: Job, chunk: bytes, table: Table, poll: Poll) -> None:
    """Says why a file reads as nonsense, where no header has."""
    is_in_doubt = job.input.columns if chunk.startswith(CSV) else table.faults[0] != SOUND
    if table.records == 1 and is_in_doubt:
        line = chunk[1:].partition(b"\n")[2] if chunk.startswith(CSV) else chunk[1:]
        if b"\0" in line:
            raise InputError(f"{path} is not UTF-8 text; {TEXT_CURE}")
        if b"\r" in line.strip():
            raise InputError(f"can't read {path}: {LINE_END_CURE}")
    if job.input.encoding is not None:
        return
    # Without a header, UTF-16 can pass for UTF-8 with a zero byte beside each letter.
    zero_is_odd, is_odd = job.input.columns is not None, np.zeros(len(table), np.bool_)
    for cells in table.fields.values():
        if zero_is_odd or first_bad_byte(cells.data.tobytes()) is not None:
            rows = np.flatnonzero(cells.kinds == TEXT)
            odd = cells.convert(rows, lambda text, kind: zero_is_odd and "\0" in text, True)
            is_odd[rows] |= np.array(odd, np.bool_)
    if poll.are_many(is_odd):
        raise InputError(f"many values in {path} are not UTF-8; {ENCODING_CURE}")


def _review_content(
    path: Path,
    job: Job,
    parser: Parser,
    chunk: bytes,
    table: Table,
    poll: Poll,
    scanned: Iterator[_Scanned],
) -> None:
    # A record without items, or of another operation, is no fault of the file's.
    idle = (table.faults == OTHER_OPERATION) | ((table.faults == EMPTY) & bool(job.input.each))
    _review_records(path, job, parser, chunk, table.faults[~idle], poll[~idle])
    if job.input.operations and not (table.faults == SOUND).any():
        _log.warning("%s begins with no record that `input.operations` lists", path)
    elif chunk.startswith(JSON_LINES) and (idle | (table.faults == SOUND)).any():
        _require_fields(path, parser, json_paths(chunk[1:]), scanned)
        review_operations(path, parser, chunk)
    elif inner := [n for n in parser.fields.names if "." in n and (table.faults == SOUND).any()]:
        _require_fields(path, parser, [], scanned, inner)
    review_columns(path, job, parser, table, poll)


def _review_records(
    path: Path, job: Job, parser: Parser, chunk: bytes, faults: Bytes, poll: Poll
) -> None:
    bad = np.flatnonzero(faults != SOUND)
    is_misread = 2 * len(bad) > len(faults) and (poll.size <= 1 or poll.are_many(bad))
    if is_misread and not (job.input.joined or job.input.each == WHOLE_VALUE):
        if re.match(JSON_LINES + rb"\s*\[", chunk):
            raise InputError(
                f"{path} looks like one JSON array; set `input.joined: true`, or write one "
                "object a line, as `jq -c '.[]'` does"
            )
        if re.match(JSON_LINES + rb"\s*\{[^\n]*\} *\{", chunk):
            raise InputError(f"{path} has several objects on a line; set `input.joined: true`")
    cure = (
        "each line must be one whole JSON object, in UTF-8; see `input.encoding` and `input.joined`"
    )
    if chunk.startswith(CSV):
        if job.input.multiline is not True and csv.rows_lie_in_quotes(chunk[1:]):
            _log.warning(
                "%s: a quoted cell spans lines that look like rows, and they are taken as its "
                "text; if the quotes are stray, set `input.multiline: split`",
                path,
            )
        cure = (
            "each row needs as many cells as the header, and quotes that close; see "
            "`input.separator`, `input.quote`, `input.multiline` and `input.skip_lines`"
        )
        if len(bad) and (mended := csv.lines_that_escapes_mend(chunk[1:])).any():
            cure = "backslashes escape its quotes or separators; set `input.escape: '\\'`"
            escaped = next(parser.scanner.scan_chunk(CSV + csv.escaped_lines(chunk[1:])))
            rows = mended[: len(escaped)] if escaped.parents is None else mended[escaped.parents]
            if Poll.of(parser, escaped).are_many(rows):
                raise InputError(f"many rows of {path} can't be read: {cure}")
    elif not chunk.startswith(JSON_LINES):
        cure = "a record may take 1 MiB, and nest 64 levels deep"
    if len(bad) == len(faults) > 1:
        if chunk.startswith((CSV, JSON_LINES)) and b"\0" in chunk[1:]:
            cure = f"it is not UTF-8 text; {TEXT_CURE}"
        raise InputError(f"no record at the start of {path} can be read: {cure}")
    if len(bad):
        _log.warning("%s: skipping malformed records, from number %d: %s", path, bad[0] + 1, cure)


def _require_fields(
    path: Path,
    parser: Parser,
    offered: list[str],
    scanned: Iterator[_Scanned],
    names: Sequence[str] = (),
) -> None:
    """A rare field may first appear a good way in."""
    missing = names or parser.fields.names
    by_chunk = itertools.groupby(scanned, lambda pair: pair[0])
    for _, pairs in itertools.islice(by_chunk, _SEARCHED):
        for _, table in pairs:
            missing = tuple(name for name in missing if (table.fields[name].kinds == ABSENT).all())
            if not missing:
                return
    if not offered:
        raise InputError(f"no record at the start of {path} has {missing[0]!r}; check the name")
    raise no_such_column(path, missing, offered, "field")
