"""Cuts a file into chunks that each hold all that a worker needs to scan them."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hushsketch.config.input import WHOLE_VALUE, InputConfig
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.folders import files_of, partition_of
from hushsketch.ingest.formats import csv
from hushsketch.ingest.formats.header import MissingColumn, find_header
from hushsketch.ingest.formats.json import one_to_a_line
from hushsketch.ingest.scanner import ARROW, AVRO, CSV, JSON_LINES
from hushsketch.ingest.text import OPENERS, Progress, TextFile, first_bad_byte
from hushsketch.support.errors import InputError

_SUFFIXES = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "avro": "avro",
}


def format_of(path: Path, config: InputConfig) -> str:
    """Of one file: by the job file or by the name, and never by a record."""
    if config.format in ("csv", "json", "parquet"):
        return config.format
    name = path.stem if path.suffix.lower() in OPENERS else path.name
    suffix = name.lower().rpartition(".")[2]
    is_csv = config.columns or config.separator or suffix == "txt"
    found = _SUFFIXES.get(suffix, "json" if config.joined else "csv" if is_csv else config.format)
    if found is None or found == "protobuf":
        raise InputError(
            f"the name of {path} doesn't give its format; end it in .csv, .jsonl, .parquet or "
            ".avro, or set `input.format`. If it is a workbook, save it as CSV, and if it is an "
            "archive, unpack it"
        )
    return found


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
        return _chunks(source, files[number], config, fields, share, *leniency)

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
    if source.is_file() and format_of(source, config) == "csv" and config.encoding is None:
        blocks = text_of(source, config, "csv").lines()
        if any(first_bad_byte(block) is not None for block in blocks):
            return False
    return config.multiline is not False


def _report(progress: Progress, done: int, files: int, fraction: float) -> None:
    progress((done + fraction) / files)


def _require_each_field_somewhere(
    source: Path, files: list[Path], config: InputConfig, fields: Fields
) -> None:
    """Older parts may lack a column that was added later."""
    for name in fields.in_value:
        alone = Fields(keys=(name,))
        if name == fields.each:
            alone = Fields(keys=tuple(fields.of_items), each=name, max_items=fields.max_items)
        for file in files:
            try:
                next(_chunks(source, file, config, alone), None)
                break
            except MissingColumn:
                if file == files[-1]:
                    raise


def _chunks(
    source: Path,
    path: Path,
    config: InputConfig,
    fields: Fields,
    progress: Progress | None = None,
    keep_blank_rows: bool = False,
    may_lack: bool = False,
) -> Iterator[bytes]:
    file_format = format_of(path, config)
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
        header = find_header(path, first, config, fields.in_value)
        dialect = csv.Dialect.of(path, header, config, fields.in_value, keep_blank_rows)
        rows = csv.whole_rows(itertools.chain([first[header.end :]], lines), dialect)
        line = first.count(b"\n", 0, header.end) + 1
        chunks = csv.chunks(path, rows, dialect, line, config.multiline is True)
        return (CSV + each.to_line() + block for each, block in chunks)
    return (tag + block for block in blocks)
