"""A source of several files: a folder as Spark and Hive write it, or a pattern."""

import glob
from pathlib import Path
from urllib.parse import unquote

from hushsketch.support.errors import InputError

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = {
    "_delta_log": "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}


def files_of(source: Path) -> list[Path]:
    """In order of name, without hidden or _marked ones, and without empty ones unless all are."""
    if source.is_file():
        return [source]
    if source.exists() and not source.is_dir():
        raise InputError(f"{source} is not a plain file; name a file, a folder or a pattern")
    found = [source] if source.is_dir() else map(Path, glob.glob(str(source), recursive=True))  # noqa: PTH207
    root, files = _root(source), set()
    for each in found:
        for pattern, kind in _TABLE_LOGS.items():
            if each.is_dir() and next(each.glob(pattern), None):
                raise InputError(
                    f"{each} is {kind} table, whose files hold rows that were since deleted or "
                    "replaced; export its rows to plain Parquet"
                )
        for file in each.rglob("*") if each.is_dir() else [each]:
            parts = file.relative_to(root).parts
            hidden = any(p.startswith(".") or (p[0] == "_" and "=" not in p) for p in parts)
            if not hidden and file.is_file():
                files.add(file)
    if not files:
        where = "in" if source.is_dir() else ""
        raise InputError(
            f"there is no file {f'{where} {source}'.strip()}; check the path, from {Path.cwd()}"
        )
    return sorted(file for file in files if file.stat().st_size) or [min(files)]


def partition_of(source: Path, file: Path) -> dict[str, str | None]:
    """The columns that folders named COLUMN=VALUE stand for."""
    folders = () if file == source else file.relative_to(_root(source)).parts[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(n): None if value == _NULL_PARTITION else unquote(value) for n, value in pairs}


def identity_of(source: Path) -> str:
    """It changes when a file is replaced, added or removed."""
    stats = [file.stat() for file in files_of(source)]
    size, changed = sum(stat.st_size for stat in stats), sum(stat.st_mtime_ns for stat in stats)
    return f"{source.absolute()} {size} {changed}"


def _root(source: Path) -> Path:
    return next(each for each in (source, *source.parents) if each.is_dir())
