"""Tables, progress bars and JSON lines for every command. Rich loads only when it is used.

Results go to standard output, and progress and remarks to standard error. Text is always shown as
text: neither Rich's markup nor a terminal's escape codes are obeyed.
"""

import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from numbers import Real
from typing import Any

from hushsketch.support.text import format_number, printable


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str | None = None,
    right: Sequence[str] = (),
) -> None:
    """Numbers are formatted. Their columns, and those named in `right`, align to the right."""
    rows = list(rows)
    cells = [[_cell(value) for value in row] for row in [headers, *rows]]
    numeric = [
        header in right or any(isinstance(row[column], Real) for row in rows)
        for column, header in enumerate(headers)
    ]
    if title:
        print(printable(title))
    if sys.stdout.isatty():
        _print_rich(cells, numeric)
    else:
        _print_plain(cells, numeric)
    sys.stdout.flush()


def print_json(record: Mapping[str, Any]) -> None:
    """One line of strict JSON, in which NaN and the infinities become null."""
    print(json.dumps(_plain(record), allow_nan=False), flush=True)


def remark(message: str) -> None:
    print(f"hushsketch: {printable(message)}", file=sys.stderr, flush=True)


@contextmanager
def warnings_as_remarks() -> Iterator[None]:
    """Each is said once. Filters that are set within the block end with it."""
    say_once = cache(remark)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say_once(str(message))
        yield


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yields `advance(amount)`. Without a total the bar pulses; off a terminal there is none."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def reading_progress() -> Iterator[Callable[[float], None]]:
    """Yields `reach(share)`, to be told how much of a source has been read so far."""
    done = 0.0

    def reach(share: float) -> None:
        nonlocal done
        advance(share - done)
        done = share

    with progress("Reading", 1) as advance:
        yield reach


def _cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return format_number(float(value))
    return "" if value is None else printable(str(value))


def _print_plain(cells: list[list[str]], numeric: list[bool]) -> None:
    """A pipe has no width, so nothing is wrapped or cut."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(width) if is_number else cell.ljust(width)
            for cell, width, is_number in zip(row, widths, numeric, strict=True)
        )
        print("  ".join(padded).rstrip())


def _print_rich(cells: list[list[str]], numeric: list[bool]) -> None:
    from rich import box
    from rich.console import Console, JustifyMethod
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header, is_number in zip(cells[0], numeric, strict=True):
        justify: JustifyMethod = "right" if is_number else "left"
        table.add_column(Text(header), justify=justify, overflow="fold", no_wrap=is_number)
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    Console().print(table)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
