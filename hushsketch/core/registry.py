"""Finds sketch types: each folder of `hushsketch.sketches`, and other packages' entry points."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Literal

from hushsketch.core.reader import Reader
from hushsketch.core.released import Released
from hushsketch.core.sketch import Blueprint, Sketch
from hushsketch.support.errors import FormatError, HushsketchError, SetupError

ENTRY_POINTS = "hushsketch.sketches"

Part = Literal["config", "sketch", "reader", "exact", "forecast", "report", "probes"]


class MissingHook(HushsketchError):
    """A sketch type lacks an optional part that a tool needs."""


@dataclass(frozen=True)
class SketchType:
    """The one registration of a sketch type.

    Each part is the object itself, or `"module:name"`, which is imported on first use. Use the
    second form for a part that is slow to import, so that readers don't wait for it.

    Args:
        name: What job files write as `type`, and the `kind` of its blueprints.
        config: Its section of the job file, a `SketchConfig`.
        sketch: Makes an empty `Sketch` from a `Blueprint`.
        reader: Its `Reader`.
        exact: Its `Oracle`, which `hushsketch evaluate` needs.
        forecast: A function from its config and a `Trial` to a `Forecast`, for `hushsketch plan`.
        report: Its `ReportSection`. Without one, `hushsketch report` shows its usual questions.
        examples: Small settings by a name for each, without `type`. `hushsketch audit` and the
            conformance checks run them.
        nonlinear: How the names start of its statistics that aren't sums over one window's events.
            They get no correlated noise. Once this is given, even as `()`, `between` improves the
            others by least squares.
        probes: A function from its config to records that strain its sensitivity, such as those at
            a public candidate or on the edge of a cell. Each is a mapping of the fields that
            matter. The conformance checks and `hushsketch audit` try them beside their own.
    """

    name: str
    config: Any
    sketch: Any
    reader: Any
    exact: Any = None
    forecast: Any = None
    report: Any = None
    examples: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    nonlinear: tuple[str, ...] | None = None
    probes: Any = None

    def is_nonlinear(self, statistic: str) -> bool:
        """Whether `nonlinear` lists it."""
        return statistic.startswith(self.nonlinear or ())

    def load(self, part: Part) -> Any:
        """One of the parts, imported. Raises `MissingHook` for one that the type doesn't have."""
        found = getattr(self, part)
        if found is None:
            raise MissingHook(
                f"the sketch type {self.name!r} has no `{part}` hook; "
                f"its package can add one as SketchType({part}=...)"
            )
        return pkgutil.resolve_name(found) if isinstance(found, str) else found


def type_names() -> list[str]:
    """Of every installed type, the built-in ones first."""
    return list(_built_in() | _installed())


@cache
def find_type(name: str) -> SketchType | None:
    """Another package's code runs only once its type is asked for, and never replaces ours."""
    if name in _built_in():
        return _built_in()[name]
    entry = _installed().get(name)
    if entry is None:
        return None
    try:
        found = entry.load()
        if not isinstance(found, SketchType) or found.name != name:
            raise TypeError(f"it is not a SketchType named {name!r}")
    except Exception as error:  # whatever another package raises as it is imported
        raise SetupError(
            f"the sketch type {name!r} can't be loaded from {entry.value} ({error}); "
            "reinstall its package"
        ) from error
    return found


def sketch_type(name: str) -> SketchType:
    if found := find_type(name):
        return found
    raise FormatError(
        f"this hushsketch can't read sketches of type {name!r}; upgrade it, "
        "or install the package that adds the type"
    )


def empty_sketch(blueprint: Blueprint) -> Sketch:
    return sketch_type(blueprint.kind).load("sketch")(blueprint)


def open_reader(released: Released) -> Reader:
    found = sketch_type(released.blueprint.kind)
    reader: Reader = found.load("reader")(released)
    reader._nonlinear = found.nonlinear or ()
    return reader


@cache
def _built_in() -> dict[str, SketchType]:
    folders = pkgutil.iter_modules(import_module(ENTRY_POINTS).__path__, f"{ENTRY_POINTS}.")
    types = (getattr(import_module(folder.name), "TYPE", None) for folder in folders)
    return {each.name: each for each in types if each}


@cache
def _installed() -> dict[str, Any]:
    from importlib.metadata import entry_points  # slow, and built-in types don't need it

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}
