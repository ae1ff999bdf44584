"""Cuts a file into chunks that each hold all that a worker needs to scan them."""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from hushsketch.config.input import WHOLE_VALUE, InputConfig
from hushsketch.errors import InputError
from hushsketch.ingest.compression import Progress
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.folders import files_of, partition_of
from hushsketch.ingest.foreign import refuse_if_foreign
from hushsketch.ingest.formats import csv
from hushsketch.ingest.formats.header import MissingColumn, find_header
from hushsketch.ingest.formats.json import one_to_a_line
from hushsketch.ingest.scanner import ARROW, AVRO, CSV, JSON_LINES
from hushsketch.ingest.text import TextFile

_SUFFIXES = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "avro": "avro",
}
_PARQUET_MAGIC, _AVRO_MAGIC = b"PAR1", b"Obj\x01"
_LINES_ASKED = 100


def format_of(path: Path, config: InputConfig) -> str:
    """Of one file: by the job file, else by the name, else by more content than one record."""
    if config.format in ("csv", "json", "parquet"):
        return config.format
    suffix = re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower()).rpartition(".")[2]
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if binary := _binary_format(path):
        return binary
    if config.joined:
        return "json"
    return "json" if config.columns is None and _is_json(text_of(path, config, "json")) else "csv"


def text_of(path: Path, config: InputConfig, file_format: str) -> TextFile:
    has_header = file_format == "csv" and config.columns is None
    return TextFile(path, config.encoding, has_header, is_plain=config.compression == "none")


def chunks_of(
    source: Path,
    config: InputConfig,
    fields: Fields,
    progress: Progress | None = None,
    *,
    keep_blank_rows: bool = False,
) -> Iterator[bytes]:
    """Of a file, or of each file of a folder or pattern."""
    files, fields = files_of(source), fields.in_a_file
    formats = {format_of(file, config): file for file in files}
    if len(formats) > 1:
        raise InputError(
            f"{source} holds files of several formats, such as "
            f"{' and '.join(map(str, formats.values()))}; choose some with a pattern like *.parquet"
        )
    (file_format,) = formats
    if fields.each == WHOLE_VALUE and file_format != "json":
        raise InputError(f'input.each: "." is for JSON, and {source} is not; name the array')
    if len(files) > 1 and file_format in ("parquet", "avro"):
        _require_each_field_somewhere(source, files, config, fields)

    def chunks(number: int) -> Iterator[bytes]:
        share = progress and partial(_report, progress, number, len(files))
        leniency = keep_blank_rows, len(files) > 1
        return _chunks(source, files[number], file_format, config, fields, share, *leniency)

    # A first header is refused at once, and not when a chunk is asked for.
    later = (chunk for number in range(1, len(files)) for chunk in chunks(number))
    return itertools.chain(chunks(0), later)


def is_cut_as_in_version_1(source: Path, config: InputConfig, fields: Fields) -> bool:
    """Into the same chunks, which give the same keys."""
    if source.is_file() and format_of(source, config) == "parquet":
        from hushsketch.ingest.formats import parquet
        from hushsketch.ingest.respelt import respelt_in_parquet

        fields = fields.in_a_file
        is_cut_alike = parquet.is_read_in_whole_batches(source, fields)
        return is_cut_alike and not respelt_in_parquet(source, fields)
    return config.multiline is not False


def _report(progress: Progress, done: int, files: int, fraction: float) -> None:
    progress((done + fraction) / files)


def _require_each_field_somewhere(
    source: Path, files: list[Path], config: InputConfig, fields: Fields
) -> None:
    """Older parts may lack a column that was added later."""
    for name in fields.in_value:
        is_each = name == fields.each
        alone = (
            replace(
                fields,
                keys=tuple(fields.of_items),
                numbers=(),
                vectors={},
                time=None,
                operation=None,
            )
            if is_each
            else Fields(keys=(name,))
        )
        for file in files:
            try:
                next(_chunks(source, file, format_of(file, config), config, alone), None)
                break
            except MissingColumn:
                if file == files[-1]:
                    raise


def _chunks(
    source: Path,
    path: Path,
    file_format: str,
    config: InputConfig,
    fields: Fields,
    progress: Progress | None = None,
    keep_blank_rows: bool = False,
    may_lack: bool = False,
) -> Iterator[bytes]:
    text = text_of(path, config, file_format)
    if file_format == "parquet":
        from hushsketch.ingest.formats import parquet  # only jobs that need it import Arrow

        partition = partition_of(source, path)
        tag, blocks = ARROW, parquet.read_batches(path, fields, progress, partition, may_lack)
    elif file_format == "avro":
        from hushsketch.ingest.formats import container

        tag, blocks = AVRO, container.read_blocks(path, fields, progress, may_lack)
    elif file_format == "json":
        tag = JSON_LINES
        blocks = one_to_a_line(text.in_utf8(progress)) if config.joined else text.lines(progress)
    else:
        lines = text.lines(progress)
        first = next(lines, b"")
        try:
            header = find_header(path, first, config, fields.in_value)
            dialect = csv.Dialect.of(path, header, config, fields.in_value, keep_blank_rows)
        except MissingColumn:
            refuse_if_foreign(path, text.start())
            raise
        tag = CSV + dialect.to_line()
        blocks = csv.whole_rows(itertools.chain([first[header.end :]], lines), dialect)
        if config.multiline is not True:
            line = first.count(b"\n", 0, header.end) + 1
            blocks = csv.without_swallowed_rows(path, blocks, dialect, line)
    return (tag + block for block in blocks)


def _binary_format(path: Path) -> str | None:
    try:
        with path.open("rb") as stream:
            start = stream.read(1 << 12)
            stream.seek(max(stream.seek(0, os.SEEK_END) - 4, 0))
            if start.startswith(_PARQUET_MAGIC) and stream.read() == _PARQUET_MAGIC:
                return "parquet"
    except OSError as error:
        raise InputError(f"can't read {path} ({error.strerror}); check its permissions") from None
    return "avro" if start.startswith(_AVRO_MAGIC) and b"avro." in start else None


def _is_json(text: TextFile) -> bool:
    # A first line that isn't JSON is a header, unless most of the next are objects.
    first, *later = text.first_lines(_LINES_ASKED) or [b""]
    objects = sum(line[:1] + line[-1:] == b"{}" for line in later)
    return first.startswith((b"{", b"[")) or 2 * objects > len(later)
