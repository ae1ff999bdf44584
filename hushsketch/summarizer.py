"""Summaries of tables in memory, with no source, sink or JVM."""

import os
import secrets
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np

from hushsketch.config.job import Job
from hushsketch.config.loading import NO_ACCOUNT, load_spec
from hushsketch.config.public_file import PublicFile
from hushsketch.config.spec import Spec
from hushsketch.config.terms import UNIT_TERM, has_respelt_unit, settings_of, written_terms
from hushsketch.core.attachment import attached_prefix
from hushsketch.core.summary import Summary, encode
from hushsketch.ingest.batch import Parsed
from hushsketch.ingest.frames import FrameParser
from hushsketch.ingest.lookups.loading import tables_of
from hushsketch.pipeline.backlog import shards_of
from hushsketch.pipeline.bounding import LOCAL_SHARDS, BoundingStage
from hushsketch.privacy.bounding.contributions import CAPPED
from hushsketch.privacy.bounding.limiter import Cell
from hushsketch.privacy.bounding.unit_totals import UnitTotals
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.window import WindowState
from hushsketch.summary.codec import decode
from hushsketch.support.errors import FormatError, InputError, JobError, TransportError
from hushsketch.support.files import write_whole
from hushsketch.support.grouping import groups
from hushsketch.support.instants import FOREVER
from hushsketch.support.packing import MALFORMED, Container, expect, under
from hushsketch.support.store import MemoryStore

_SAVED = Container(b"HSSZ", 2, "saved Summarizer")
_SHARED_ROWS = (
    "these Summarizers share rows, as one is a copy of the other or already holds it, and rows "
    "must count once; give each part of the data a new Summarizer"
)
_RESPELT_UNITS = (
    "version 0.1.0 saved this Summarizer, and derived some units otherwise, so with new rows one "
    "could get its bound twice; release it as it is, or give all the rows to a new one"
)


class Summarizer:
    """Makes one private summary of any number of tables.

        >>> import pandas as pd
        >>> summarizer = Summarizer({
        ...     "privacy": {"epsilon": 1.0, "delta": 1e-6},
        ...     "sketches": {"pages": {"type": "frequency", "key": "page"}},
        ... })
        >>> summarizer.update(pd.DataFrame({"page": ["home"] * 9000 + ["help"] * 1000})).counts
        {'read': 10000}
        >>> round(summarizer.release()["pages"].count("home").value, -3)
        9000.0

    It holds exact state until `release`, so guard it, and what it saves, as you do the data. There
    is no ledger: rows that two Summarizers release, or two copies of one, pay the budget twice.
    Threads may share one, and take turns.

    Args:
        spec: A mapping with `privacy` and `sketches`, as in a job file, or such a file's path, or
            the result of `load_job`. Any `source`, `sink` and `flink` are ignored. A `zone`
            says in which time zone `where` and `derive` read times; the default is a column's own.

    Raises:
        JobError: If a setting is wrong, or the spec has a `time` or an `account`.
    """

    def __init__(self, spec: Mapping[str, Any] | str | os.PathLike[str] | Spec) -> None:
        self._begin(spec)
        tables_of(self._spec)

    def _begin(self, spec: Mapping[str, Any] | str | os.PathLike[str] | Spec) -> None:
        self._spec = spec if isinstance(spec, Spec) else load_spec(spec)
        if isinstance(spec, Job) and spec.account:
            raise JobError(NO_ACCOUNT)
        if self._spec.time:
            raise JobError(
                "time: a Summarizer makes one undated summary; drop `time` and pass it the rows of "
                "one span, or use `hushsketch run --engine local` for windows. To name a time "
                "zone, write `zone`"
            )
        self._design = Design.of(self._spec)
        self._parser = FrameParser(self._spec)
        self._counts: Counter[str] = Counter()
        self._state = WindowState(self._design)
        self._bounding = self._new_stage()
        self._origins: set[str] = set()  # a random id for each object whose updates it holds
        self._own_origin: tuple[int, str] | None = None  # with the process that drew it
        self._summary: Summary | None = None
        self._lock = threading.Lock()
        self._half_changed = self._merged_away = self._holds_respelt_units = False

    @property
    def counts(self) -> dict[str, int]:
        """How many rows were read, skipped and, once released, capped. These aren't private."""
        return dict(+self._counts.copy())

    def update(self, table: Any) -> Self:
        """Adds a table's rows, clamped and bounded as the spec says, and returns this Summarizer.

        A row with a missing or unusable value is skipped and counted.

        Args:
            table: A pandas or Polars DataFrame, or an Arrow table or record batch.

        Raises:
            InputError: If a column is missing or has the wrong type. Nothing has been added then.
        """
        with self._turn():
            self._require_open()
            if self._holds_respelt_units:
                raise JobError(_RESPELT_UNITS)
            tables_of(self._spec)  # a restored one hasn't read them yet
            batches, counts = self._parser.parse_frame(table), Counter[str]()
            with self._change():
                if self._own_origin is None or self._own_origin[0] != os.getpid():
                    self._own_origin = os.getpid(), secrets.token_hex(16)
                    self._origins.add(self._own_origin[1])
                for parsed, counted in batches:
                    if self._spec.privacy.unit:
                        self._bounding.add(parsed)
                    else:
                        self._state.update(parsed)
                    counts += counted
                self._bounding.flush()
                self._counts.update(counts)
        _warn_of_skips(counts, list(self._spec.sketches))
        return self

    def merge(self, other: "Summarizer") -> Self:
        """Takes over the rows of another Summarizer with the same spec, and returns this one.

        A unit's bound holds over both together.

        Args:
            other: It is spent afterwards, so that its rows are released only once.

        Raises:
            JobError: If the specs differ, either has been released, or the two share an update.
        """
        if not isinstance(other, Summarizer):
            raise InputError(f"can't merge a {type(other).__name__}; pass tables to `update`")
        if other is self:
            raise JobError(_SHARED_ROWS)
        # In one order, or opposite merges could deadlock.
        first, second = (self, other) if id(self) < id(other) else (other, self)
        with first._turn(), second._turn():
            self._require_mergeable(other)
            with self._change():
                self._origins |= other._origins
                self._counts.update(other._counts)
                self._state.merge(other._state)
                limiters = self._bounding.limiters, other._bounding.limiters
                for ours, theirs in zip(*limiters, strict=True):
                    for cell, totals in theirs.held():
                        ours.hold(cell, totals)
                other._merged_away = True
                other._drop_rows()
        return self

    def release(self) -> Summary:
        """Adds noise and returns the summary. Later calls return the same one, at no cost."""
        with self._turn():
            if self._summary is None:
                with self._change() if self._spec.privacy.unit else nullcontext():
                    self._finish(self._released())
            assert self._summary is not None
            return self._summary

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all its state to a file that only its owner can read. The file is not private.

        Args:
            path: A file that is there is replaced.
        """
        write_whole(path, self._to_bytes(), mode=0o600)

    @classmethod
    def restore(cls, path: str | os.PathLike[str]) -> Self:
        """Opens what `save` wrote. If that had been released, it gives the same summary again.

        Args:
            path: The file, which holds its own spec.
        """
        try:
            return cls._from_bytes(Path(path).read_bytes())
        except OSError as error:
            raise TransportError(f"can't read {path} ({error.strerror}); check the path") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets worker processes send their Summarizers back."""
        return self._from_bytes, (self._to_bytes(),)

    def __repr__(self) -> str:
        stage = "merged" if self._merged_away else "open" if self._summary is None else "released"
        return f"<Summarizer of {list(self._spec.sketches)}, {stage}; {self._spec.guarantee}>"

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._half_changed:
                raise JobError(
                    "this Summarizer was interrupted while it took rows in, and a second try would "
                    "count some twice; start a new one, or restore a saved one"
                )
            if self._merged_away:
                raise JobError(
                    "this Summarizer was merged into another, which holds its rows; use that one"
                )
            yield

    @contextmanager
    def _change(self) -> Iterator[None]:
        self._half_changed = True
        yield
        self._half_changed = False

    def _released(self) -> Summary:
        # Of the one undated window.
        state, *others = *(s for _, s in self._bounding.close(FOREVER)), self._state
        for other in others:
            state.merge(other)
        spec, allowances = self._spec, self._design.allowances
        return release(state.sketches, allowances, spec.guarantee, spec.name, titles=spec.titles)

    def _finish(self, summary: Summary) -> None:
        self._summary = summary
        self._drop_rows()

    def _drop_rows(self) -> None:
        self._state, self._bounding = WindowState(self._design), self._new_stage()

    def _new_stage(self) -> BoundingStage:
        shards = LOCAL_SHARDS if self._spec.privacy.unit else ()
        return BoundingStage(self._design, MemoryStore(), self._counts, shards)

    def _require_open(self) -> None:
        if self._summary is not None:
            raise JobError(
                "this Summarizer has been released, and a second summary of its rows would spend "
                "the budget again; start a new one for new rows"
            )

    def _require_mergeable(self, other: "Summarizer") -> None:
        self._require_open()
        other._require_open()
        if self._holds_respelt_units != other._holds_respelt_units:
            raise JobError(_RESPELT_UNITS)
        ours, theirs = self._terms(), other._terms()
        if changed := [n for n in ours | theirs if n != "name" and ours.get(n) != theirs.get(n)]:
            raise JobError(
                f"these Summarizers differ in `{'`, `'.join(changed)}`; make both from one spec"
            )
        if self._origins & other._origins:
            raise JobError(_SHARED_ROWS)

    def _terms(self) -> dict[str, Any]:
        terms, sketches = written_terms(self._spec), self._state.sketches
        shapes = {name: sketch.state_fingerprint() for name, sketch in sketches.items()}
        return terms | {"sketches": (terms["sketches"], shapes)}

    def _to_bytes(self) -> bytes:
        spec = {name: section for name, section in written_terms(self._spec).items() if section}
        with self._turn():
            parts = {"state": self._state.to_bytes()}
            for shard, limiter in enumerate(self._bounding.limiters):
                for cell, totals in limiter.held():
                    parts[f"totals/{shard}/{cell.part}/{cell.sketch}"] = totals.to_bytes()
            if self._summary is not None:
                parts = {"summary": encode(self._summary)}
            header = {"spec": spec, "origins": sorted(self._origins), "counts": self.counts}
            if lookups := self._spec.lookups:
                header["files"] = {name: str(each.file.path) for name, each in lookups.items()}
            if has_respelt_unit(self._spec) and not self._holds_respelt_units:
                header[UNIT_TERM] = "exact"
        arrays: dict[str, Any] = {name: np.frombuffer(parts[name], np.uint8) for name in parts}
        for held in self._design.attachments.values():
            arrays |= held.prefixed()
        return _SAVED.pack(header, arrays)

    @classmethod
    def _from_bytes(cls, data: bytes) -> Self:
        header, arrays = _SAVED.unpack(data)
        try:
            settings, restored = settings_of(expect(header["spec"], dict)), cls.__new__(cls)
            for name, lookup in settings.get("lookups", {}).items():
                lookup["file"] = PublicFile(Path(header["files"][name]), lookup["file"])
            for sketch in settings["sketches"].values():  # their terms hold only a file's digest
                for name, digest in sketch.items():
                    if type(digest) is str and (held := under(attached_prefix(digest), arrays)):
                        sketch[name] = PublicFile(Path(), digest, {digest: held})
            restored._begin(settings)
            is_older = UNIT_TERM not in header and bool(header["origins"])
            restored._holds_respelt_units = is_older and has_respelt_unit(restored._spec)
            restored._origins = set(header["origins"])
            restored._counts.update(expect(header["counts"], dict))
            if "summary" in arrays:
                restored._finish(decode(arrays["summary"].tobytes()))
            else:
                restored._state.merge_bytes(arrays["state"].tobytes())
            if "admitted" in arrays:  # version 1 kept the rows under `max_events` whole
                rows = Parsed.from_bytes(arrays["admitted"].tobytes(), stored=True)
                assert rows.units is not None
                for number, own in groups(shards_of(rows.units, len(LOCAL_SHARDS))):
                    restored._bounding.limiters[number].add(rows[own], only=CAPPED)
            for label in (label for label in arrays if label.startswith("totals/")):
                _, shard, part, sketch = label.split("/", 3)
                totals = UnitTotals.from_bytes(arrays[label].tobytes())
                restored._bounding.limiters[int(shard)].hold(Cell(0, 0, sketch, part), totals)
        except (FormatError, JobError):
            raise
        except MALFORMED as error:
            raise _SAVED.malformed(error) from error
        return restored


def _warn_of_skips(counts: Counter[str], sketches: list[str]) -> None:
    skipped = sum(count for reason, count in counts.items() if reason.startswith("skipped."))
    skipped -= counts["skipped.other_operation"]
    for name in sketches:
        if 2 * (skipped + counts[f"unusable.{name}"]) > counts["read"]:
            warnings.warn(
                f"the sketch {name!r} can't use most rows of this table; see `counts`, and check "
                "its columns for missing values, unlisted classes and vectors of another length",
                stacklevel=3,
            )
