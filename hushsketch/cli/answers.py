"""Rows of answers as `hushsketch query` prints them: as text, CSV or JSON."""

import csv
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import groupby
from operator import attrgetter, methodcaller
from typing import Any

from hushsketch.cli.terminal import print_json, print_table
from hushsketch.core.summary import Summary
from hushsketch.summary.rows import COLUMNS, KEPT, Row, spreadsheet_cell
from hushsketch.support.instants import iso
from hushsketch.support.text import format_interval, format_number, printable

_TABLE = attrgetter("sketch", "by")  # an edit may group a table by other fields


def print_as_json(rows: Sequence[Row], summary: Summary) -> None:
    gaps = {"gaps": [list(map(iso, gap)) for gap in summary.gaps]} if summary.gaps else {}
    more = gaps | ({"cost": asdict(summary.cost)} if summary.cost else {})
    for row in rows:
        cell = {"key": row.cell[0], "measure": row.cell[1]} if row.cell else {}
        print_json(row.fields() | {"start": _iso(row.start), "end": _iso(row.end)} | cell | more)


def print_as_text(rows: Sequence[Row], summary: Summary, title: str, one_sketch: bool) -> None:
    written = _time_writer([moment for row in rows for moment in (row.start, row.end) if moment])
    spans = [] if summary.start is None else ["start", "end"]
    plain = [row for row in rows if not row.cell]
    if plain or not rows:
        names = [*spans, *["sketch"] * (not one_sketch), "question", "value", "low", "high"]
        lines = [[_shown(getattr(row, name), written) for name in names] for row in plain]
        print_table(names, lines, title)
        for sketch in dict.fromkeys(row.sketch for row in plain):
            _print_kept(sketch, [row for row in plain if row.sketch == sketch])
    else:
        print(printable(title))
    in_tables = sorted((row for row in rows if row.cell), key=_TABLE)
    for (sketch, by), cells in groupby(in_tables, _TABLE):
        columns, lines_of_cells = _pivoted(list(cells))
        lines = [
            [*map(written, span[: len(spans)]), *key, *(_interval(line.get(c)) for c in columns)]
            for (span, key), line in lines_of_cells.items()
        ]
        print()
        print_table([*spans, *by, *columns], lines, sketch, columns)
        for column in columns:
            _print_kept(column, [row[column] for row in lines_of_cells.values() if column in row])


def _print_kept(name: str, rows: Sequence[Row]) -> None:
    """Shares differ from window to window, and the least is the one to know of."""
    if known := [row for row in rows if row.kept is not None and not row.shortfall]:
        least = min(known, key=attrgetter("kept"))
        are_several = len({(row.start, row.end) for row in known}) > 1
        where = " in the window where it kept least" * are_several
        share = f"{least.kept:.0%} ({least.kept_low:.0%} to {least.kept_high:.0%})"
        print(printable(f"Bounding kept {share} of {name}{where}; answers allow for the rest."))


class CsvPrinter:
    """Prints the header once. The answers of one table get a line for each of its rows."""

    def __init__(self) -> None:
        self._writer, self._header = csv.writer(sys.stdout), list[str]()

    def print(self, rows: Sequence[Row], one_sketch: bool) -> None:
        header: list[str] = [*COLUMNS, *KEPT]
        lines: list[Sequence[object]] = [row[: len(header)] for row in rows]
        if one_sketch and len({*map(_TABLE, rows)}) == 1 and all(row.cell for row in rows):
            columns, cells = _pivoted(rows)
            ends = {"": "value", "_low": "low", "_high": "high"}
            if any(row.kept is not None for row in rows):
                ends |= {f"_{name}": name for name in KEPT}
            header = ["start", "end", *rows[0].by, *(c + e for c in columns for e in ends)]
            lines = [
                [
                    *span,
                    *key,
                    *(getattr(line.get(c), e, None) for c in columns for e in ends.values()),
                ]
                for (span, key), line in cells.items()
            ]
        if header != self._header and (rows or not self._header):
            self._header = header
            self._writer.writerow(map(_inert, header))
        self._writer.writerows(map(_inert, line) for line in lines)
        sys.stdout.flush()


def _pivoted(rows: Sequence[Row]) -> tuple[list[str], dict[Any, dict[str, Row]]]:
    """A table's columns, and its cells by span and key."""
    columns, lines = dict[str, None](), dict[Any, dict[str, Row]]()
    for row in rows:
        assert row.cell
        key, column = row.cell
        columns[column] = None
        lines.setdefault(((row.start, row.end), key), {})[column] = row
    return list(columns), lines


def _interval(row: Row | None) -> str | None:
    if row is None or row.low is None or row.high is None:
        return None
    return f"{format_number(float(row.value))} ({format_interval(row.low, row.high)})"


def _shown(value: Any, written: Callable[[datetime], str]) -> object:
    return written(value) if isinstance(value, datetime) else value


def _inert(value: object) -> object:
    is_shown = isinstance(value, str) and sys.stdout.isatty()
    return spreadsheet_cell(printable(str(value)) if is_shown else value)


def _time_writer(moments: list[datetime]) -> Callable[[datetime], str]:
    """The shortest form that loses nothing of these moments."""
    for seconds, pattern in ((86_400, "%Y-%m-%d"), (60, "%Y-%m-%dT%H:%MZ")):
        if all(moment.timestamp() % seconds == 0 for moment in moments):
            return methodcaller("strftime", pattern)
    return iso


def _iso(moment: datetime | None) -> str | None:
    return None if moment is None else iso(moment)
