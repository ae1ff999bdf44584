"""Reads a lookup's file. It is public, so one wrong row refuses it, and a message may show it."""

from collections.abc import Collection, Iterator, Set
from dataclasses import replace
from datetime import UTC
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.expressions.formulas import Use
from hushsketch.config.lookup_versions import LookupVersion
from hushsketch.config.lookups import LookupConfig
from hushsketch.config.spec import Spec
from hushsketch.config.terms import digest
from hushsketch.ingest.cells import SOUND, TEXT, Cells, Table
from hushsketch.ingest.cutting import chunks_of, format_of
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats.header import MissingColumn
from hushsketch.ingest.layers import compact, interleaved, patched
from hushsketch.ingest.lookups.table import CodedColumn, LookupTable
from hushsketch.ingest.scanner import Scanner
from hushsketch.ingest.text import ENCODING_CURE
from hushsketch.ingest.values.keys import WHOLE_IDS, read_keys
from hushsketch.ingest.values.numbers import plain_number, read_numbers, read_vectors
from hushsketch.ingest.values.times import TimeReader
from hushsketch.support.errors import InputError, JobError
from hushsketch.support.instants import BEGINNING, DAY

MOST_ROWS = 10_000_000
# Of a value, and more for a vector. Every record that has its key gets a copy.
_MOST_BYTES, _COORDINATE_BYTES = 1000, 32
_YEAR = 365 * DAY
_KEY_CURE = f"if it isn't UTF-8, {ENCODING_CURE}. If it is a long id, {WHOLE_IDS}"


def tables_of(job: Spec) -> dict[str, LookupTable]:
    """Of all its lookups, by identity. Refuses a file that is wrong."""
    return {identity_of_table(each): table_of(each) for each in job.lookup_versions()}


def identity_of_table(version: LookupVersion) -> str:
    return digest([version.config.terms(), sorted(map(str, version.columns))])[:32]


def table_of(version: LookupVersion) -> LookupTable:
    """It is read once for each loaded job."""
    file, identity = version.config.file, identity_of_table(version)
    if identity not in file.tables:
        try:
            file.require_unchanged()
            table = _read(version.config, version.columns)
            file.require_unchanged()
        except ValueError as error:
            message = f"lookups.{version.name}: {error}"
            if isinstance(error, MissingColumn) and error.names:
                message += f" To read the records' own {version.name}.NAME, rename the lookup."
            raise JobError(message) from None
        file.tables[identity] = table
    return file.tables[identity]


def _read(config: LookupConfig, uses: Collection[Use]) -> LookupTable:
    fields = Fields.of_uses([(config.key, "text"), *uses])
    parts, count = [], 0
    for table in _scanned(config, fields):
        _require_few_rows(config, count + len(table))
        own = {name: compact(cells) for name, cells in table.fields.items()}
        parts.append((np.arange(count, count := count + len(table)), replace(table, fields=own)))
    if not count:
        raise InputError(f"{config.file.path} has no rows; check the export that made it")
    table = interleaved(parts)
    del parts
    if len(bad := np.flatnonzero(table.faults != SOUND)):
        raise InputError(
            f"{_row(config, bad[0])} can't be read; it needs as many cells as the header, and "
            "quotes that close. See `input.separator`, `input.quote` and `input.escape`"
        )
    if len(empty := np.flatnonzero(table.fields[config.key].kinds < TEXT)):
        raise InputError(f"{_row(config, empty[0])} has no {config.key!r}; fill it in or delete it")
    keys, usable = read_keys(table.fields[config.key])
    require = partial(_require, config, config.key, table.fields[config.key], np.arange(count))
    require(usable, "a key", _KEY_CURE)
    kinds = {name: {kind for used, kind in uses if used == name} for name, _ in uses}
    columns = {name: _column(config, table, name, kinds[name]) for name in kinds}
    try:
        return LookupTable.of(keys, columns)
    except KeyError as error:
        first, second = error.args
        raise InputError(
            f"{config.file.path} has the key {keys[first - 1 : first].tolist()[0]!r} in rows "
            f"{first:,} and {second:,}; keep one row for each {config.key!r}"
        ) from None


def _scanned(config: LookupConfig, fields: Fields) -> Iterator[Table]:
    path, scanner = config.file.path, Scanner(config.input, fields)
    if (file_format := format_of(path, config.input)) == "parquet":
        from hushsketch.ingest.formats import parquet  # only jobs that need it import Arrow

        _require_few_rows(config, parquet.row_count(path))
    elif file_format != "csv":
        raise InputError(f"{path} is read as {file_format}; save it as CSV or Parquet")
    for chunk in chunks_of(path, config.input, fields):
        yield from scanner.scan_chunk(chunk)


def _require_few_rows(config: LookupConfig, count: int) -> None:
    if count > MOST_ROWS:
        raise InputError(
            f"{config.file.path} has more than {MOST_ROWS:,} rows; keep fewer, or join it to the "
            "records before they reach the job"
        )


def _column(config: LookupConfig, table: Table, name: str, kinds: Set[object]) -> CodedColumn:
    values, codes = CodedColumn.of(table.fields[name])
    require = partial(_require, config, name, values, codes[1:])
    dimension = max((kind for kind in kinds if isinstance(kind, int)), default=0)
    most = _MOST_BYTES + _COORDINATE_BYTES * dimension
    require(values.lengths <= most, f"within {most:,} bytes", "shorten it")
    if dimension:
        noun = f"a vector of {dimension} numbers"
        require(read_vectors(values, dimension)[1], noun, "check `dimension`")
    if kinds & {"text", "truth"}:
        require(read_keys(values)[1], "a key", _KEY_CURE)
    elif "time" in kinds:
        times = TimeReader(None, UTC).read(values)
        # A spreadsheet's day numbers, and 20250131, would pass for seconds early in 1970.
        are_days = read_numbers(values, ".")[1] & (times > 0) & (times < _YEAR)
        require((times != BEGINNING) & ~are_days, "a time", "write it as in 2025-01-31")
    if kinds & {"number", "number or time"}:
        has_commas = table.semicolons and ord(",") in values.data
        mark = config.input.decimal or ("," if has_commas else None)
        numbers, usable = read_numbers(values, mark)
        if "number" in kinds and "text" not in kinds:
            cure = 'leave it empty, or set `input.decimal` to its decimal mark, "." or ","'
            require(usable, "clearly a number", cure)
        # Looked-up numbers are read by the default rule, whatever the records' mark.
        is_respelt = usable & (numbers != read_numbers(values, None)[0])
        if "text" in kinds:
            cure = "write it as in 1250.5, or give the file one column for each use"
            require(~is_respelt, "spelt alike as a key and as a number", cure)
        rows = np.flatnonzero(is_respelt)
        plain = values.convert(rows, partial(plain_number, decimal=mark), "")
        values = patched(values, rows, Cells.of([text.encode() for text in plain]))
    return CodedColumn(values, codes)


def _require(
    config: LookupConfig,
    name: str,
    values: Cells,
    codes: NDArray[np.integer],
    usable: NDArray[np.bool_],
    noun: str,
    cure: str,
) -> None:
    """Of every value that isn't null. `codes` gives each row's."""
    if len(bad := np.flatnonzero((~usable & (values.kinds >= TEXT))[codes])):
        text = values[codes[bad[:1]]].texts()[0][:60].decode(errors="replace")
        raise InputError(f"{_row(config, bad[0])}: {name!r} is {text!r}, not {noun}; {cure}")


def _row(config: LookupConfig, number: int) -> str:
    return f"{config.file.path}, row {number + 1:,}"
