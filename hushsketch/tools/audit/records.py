"""Made-up records for a job: ordinary ones, and ones that strain every bound it sets.

They are built from the columns that the sketches ask for, so a new sketch type needs nothing here.
What only a type knows to be delicate, it gives as its `probes`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hushsketch.config.job import Job
from hushsketch.config.lookups import lookup_of
from hushsketch.core.columns import (
    EVERY_RECORD,
    CategoryColumn,
    Column,
    KeyColumn,
    NumberColumn,
    VectorColumn,
)
from hushsketch.core.registry import sketch_type
from hushsketch.ingest.lookups.loading import table_of

Record = dict[str, Any]

_EXTREMES = (1e3, 1e9, 1e300)
# A record's keys may cancel or add up where they are equal, so only those of one size are.
_SIZE_WITH_EQUAL_KEYS = _EXTREMES[1]
_LOOKUP_KEYS = 1000
_SHAPES = ("positive", "negative", "mixed", "one axis")


class RecordMaker:
    """Each record has keys and a unit of its own. The same job always gets the same records."""

    def __init__(self, job: Job) -> None:
        self._rng = np.random.default_rng(0)
        self._made, self._sketches = 0, job.sketches.values()
        self._unit = job.privacy.unit.field if job.privacy.unit else None
        # By field: how it is read, and the numbers in the settings of the sketch that reads it.
        self._fields: dict[str, tuple[Column, list[float]]] = {}
        self.key_fields: set[str] = set()
        self._categories: set[str] = set()
        for sketch in job.sketches.values():
            settings = sketch.model_dump(exclude={"share", "seed", "queries", "keys"})
            landmarks = sorted({0.0, *_listed_numbers(settings)})
            for column in sketch.columns().values():
                self._note(column, landmarks if len(landmarks) > 1 else [-1.0, 1.0])
        if self._unit:
            self._fields.setdefault(self._unit, (KeyColumn(self._unit), []))
        self._fields = {f: v for f, v in self._fields.items() if not lookup_of(f, job.lookups)}
        self._lookup_keys = lookup_keys(job)

    def ordinary(self) -> Record:
        return self._record("inside", 1)

    def candidates(self) -> list[Record]:
        """Among which to look for the record that moves a release most."""
        styles = [(shape, size) for size in _EXTREMES for shape in _SHAPES]
        styles += [("inside", 1), ("on a landmark", 1)] * 6
        return [self._record(*style) for style in styles]

    def probes(self) -> list[Record]:
        """The types' own, with ordinary values in the fields that they leave out."""
        kinds = [(sketch_type(sketch.terms()["type"]), sketch) for sketch in self._sketches]
        own = (
            each for kind, sketch in kinds if kind.probes for each in kind.load("probes")(sketch)
        )
        return [self.ordinary() | dict(each) for each in own]

    def from_another_unit(self, record: Record) -> Record:
        return record | {self._unit: self.ordinary()[self._unit]} if self._unit else record

    def with_other_keys(self, record: Record) -> Record:
        return record | self._record(
            "inside", 1, (self.key_fields | self._categories) - {self._unit}
        )

    def _note(self, column: Column, landmarks: list[float]) -> None:
        if getattr(column, "field", None) == EVERY_RECORD:
            return
        if isinstance(column, CategoryColumn):
            self._categories.add(column.field)
        if isinstance(column, KeyColumn):
            # Anything will do as a key, so another use of the field decides its values.
            self.key_fields.add(column.field)
            self._fields.setdefault(column.field, (column, landmarks))
        elif not isinstance(column, VectorColumn):
            if not isinstance(self._fields.get(column.field, [None])[0], CategoryColumn):
                self._fields[column.field] = column, landmarks
        elif column.vector:
            self._fields[column.vector] = column, landmarks
        elif column.text:
            self._fields.setdefault(column.text, (KeyColumn(column.text), landmarks))
        else:
            for field in column.fields:
                self._note(NumberColumn(field), landmarks)

    def _record(self, shape: str, size: float, only: set[str] | None = None) -> Record:
        self._made += 1
        record: Record = {}
        for place, (field, (column, landmarks)) in enumerate(self._fields.items()):
            if only is not None and field not in only:
                continue
            if isinstance(column, KeyColumn):
                suffix = "" if size == _SIZE_WITH_EQUAL_KEYS else "+" * place
                record[field] = f"audit-{self._made}{suffix}"
            elif isinstance(column, CategoryColumn):
                record[field] = column.values[self._rng.integers(len(column.values))]
            elif isinstance(column, VectorColumn):
                record[field] = self._numbers(column.dimension, shape, size, landmarks)
            else:
                record[field] = self._numbers(1, shape, size, landmarks)[0]
        for field, keys in self._lookup_keys.items() if only is None else ():
            record[field] = keys[self._made % len(keys)]
        return record

    def _numbers(self, count: int, shape: str, size: float, landmarks: list[float]) -> list[float]:
        rng = self._rng
        numbers = {
            "positive": lambda: np.ones(count),
            "negative": lambda: -np.ones(count),
            "mixed": lambda: rng.choice([-1.0, 1.0], count),
            "one axis": lambda: rng.permutation(count) == 0,
            "inside": lambda: rng.uniform(landmarks[0], landmarks[-1], count),
            "on a landmark": lambda: rng.choice(landmarks, count),
        }[shape]()
        return (numbers * size).tolist()


def lookup_keys(job: Job) -> dict[str, list[str]]:
    """Some keys that its lookups have, by the record's field that would hold them."""
    found: dict[str, list[str]] = {}
    for version in job.lookup_versions():
        key = version.config.key
        values = table_of(replace(version, columns={(key, "text"): None})).columns[key].values
        keys = [text.decode() for text in values[1:_LOOKUP_KEYS].texts()]
        found |= {name: keys for name, _ in version.key_uses if not lookup_of(name, job.lookups)}
    return found


def _listed_numbers(settings: object, listed: bool = False) -> Iterator[float]:
    """Bounds, ranges and edges are all written as lists."""
    if isinstance(settings, dict):
        for value in settings.values():
            yield from _listed_numbers(value)
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from _listed_numbers(value, listed=True)
    elif listed and isinstance(settings, float):
        yield settings
