"""A span's published summary, and its bytes."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Protocol, TypeVar

from hushsketch.core.bounding_loss import BoundingWarning, shortfall
from hushsketch.core.lifetimes import Lifetimes
from hushsketch.core.limit_statistics import KEPT_SIZES, LOSS_UNSEEN, MAX_EVENTS
from hushsketch.core.reader import Reader, ReadFrom
from hushsketch.core.registry import open_reader
from hushsketch.core.released import OF_WINDOWS, Released
from hushsketch.core.sketch import PART_OF
from hushsketch.support.display import ShownAsHtml
from hushsketch.support.errors import FormatError, HushsketchError, QueryError
from hushsketch.support.files import write_whole
from hushsketch.support.instants import iso, to_millis
from hushsketch.support.packing import MALFORMED, Container
from hushsketch.support.text import format_number, printable

R = TypeVar("R", bound=Reader)

SUMMARY = Container(b"HUSH", 1, "summary", compress=True)


@dataclass(frozen=True)
class Guarantee:
    """What the whole job promises, over all its sketches and window tiers."""

    epsilon: float
    delta: float
    unit: str | None = None  # the protected field; None protects single events
    max_events: int = 1
    per: str | None = None
    model: str = "central"  # or "shuffle"
    limits: str = "none"  # or "some" or "all": the sketches with a `limit` in place of max_events

    def __str__(self) -> str:
        budget = f"epsilon {self.epsilon:g}, delta {self.delta:g}"
        if self.model == "shuffle":
            return f"{budget} for each client, in the shuffle model"
        if self.unit is None and self.max_events > 1:
            return f"{budget} for each record, of up to {self.max_events} events"
        if self.unit is None:
            return f"{budget} for each event"
        period = "in all" if self.per in (None, "forever") else f"per {self.per}"
        if self.limits != "none":
            return f"{budget} for each {printable(self.unit)} {period}"
        return f"{budget} for each {printable(self.unit)}, up to {self.max_events} events {period}"


@dataclass(frozen=True)
class Cost:
    """The guarantee for all that one unit did in several budget periods.

    Attributes:
        periods: How many there are.
        epsilon: Of everything that the job publishes about them, for a unit that is in each.
        delta: Likewise.
    """

    periods: int
    epsilon: float
    delta: float

    def __str__(self) -> str:
        budget = f"epsilon {format_number(self.epsilon)}, delta {self.delta:.3g}"
        return f"{budget} over all {self.periods:,} periods"


class Priced(Protocol):
    """A summary's budget periods, which `privacy/accounting/cost.py` prices."""

    @property
    def cost(self) -> Cost: ...

    def followed_by(self, later: Any) -> "Priced": ...

    def written(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class Summary(ShownAsHtml):
    """All that is published for one span of time. Index it by a sketch's name to ask questions.

        >>> today = hs.read("shop-private").latest()
        >>> round(today["products"].norm("l2").value, -3)
        5000.0

    Attributes:
        job: The job's name.
        start: The first moment of the span, in UTC. None if the summary is undated.
        end: The first moment after it.
        tier: 0 for a window, then 1, 2, ... for its rollups.
        guarantee: The job's epsilon and delta, and whom they protect.
        gaps: In a result of `Summaries.between`, the stretches that no summary covered.
    """

    job: str
    start: datetime | None
    end: datetime | None
    tier: int
    guarantee: Guarantee
    sketches: Mapping[str, Released]
    gaps: tuple[tuple[datetime, datetime], ...] = ()
    titles: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by sketch and part
    spent: Priced | None = None
    edition: int = 0  # how many of the job's `edits` are in force
    is_edited: bool = False  # set by `between`: an edit lies within it
    lifetimes: Lifetimes = field(default_factory=Lifetimes)  # `Summaries` points it to the sink
    _readers: dict[str, Reader] = field(default_factory=dict, init=False)

    @property
    def cost(self) -> Cost | None:
        """What this span costs a unit in all, if it holds several budget periods. Else None."""
        cost = self.spent.cost if self.spent else None
        return cost if cost and cost.periods > 1 else None

    def __getitem__(self, name: str) -> Reader:
        """The reader of one sketch, whose methods depend on the sketch's type."""
        if name not in self.sketches:
            self.lifetimes.raise_if_elsewhere(name)
            known = printable(", ".join(self.sketches))
            raise QueryError(f"no sketch is named {name!r}; choose from {known}")
        if name not in self._readers:
            with blaming_format(name):
                missed = partial(self.lifetimes.raise_if_elsewhere, name)
                part = replace(self._part(name), raise_if_elsewhere=missed)
                self._readers[name] = open_reader(part)
                if others := self._expanded_with(name):
                    self._readers[name].join([*map(self._part, others)])
                kept = self._readers[name].kept()
            if self.start and self.end:
                self._readers[name]._source = ReadFrom(self.job, name, self.start, self.end)
            if kept and (warning := shortfall(kept)):
                warnings.warn(printable(f"{name}: {warning}"), BoundingWarning, stacklevel=2)
        return self._readers[name]

    def _expanded_with(self, name: str) -> list[str]:
        roots = {n: part.blueprint.params.get(PART_OF, n) for n, part in self.sketches.items()}
        return [other for other in roots if other != name and roots[other] == roots[name]]

    def _part(self, name: str) -> Released:
        """One of `sketches`, with the facts of bounding that only the guarantee tells."""
        own, facts = self.sketches[name], dict[str, Any]()
        if self.guarantee.unit is None:
            return own
        if not any(each.endswith(KEPT_SIZES) for each in own.statistics):
            facts |= {LOSS_UNSEEN: True} | ({OF_WINDOWS: True} if self.tier else {})
        elif not own.limits or self.guarantee.max_events > 1:
            facts[MAX_EVENTS] = self.guarantee.max_events
        return replace(own, facts={**own.facts, **facts}) if facts else own

    def reader(self, name: str, kind: type[R]) -> R:
        """`summary[name]` with a known type, for editors and type checkers.

        Args:
            name: The sketch's name in the job.
            kind: The class of its reader, such as `hs.FrequencyReader`.
        """
        if not isinstance(found := self[name], kind):
            raise QueryError(f"{name!r} has a {type(found).__name__}, not a {kind.__name__}")
        return found

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the summary as one file, which is safe to share. `hs.read(path)` opens it.

        Args:
            path: Such as `orders.hush`. A file that is there is replaced.
        """
        if self.gaps:
            raise QueryError("a file can't show this summary's gaps; save a span that has none")
        write_whole(path, encode(self))

    def __iter__(self) -> Iterator[str]:
        return iter(self.sketches)

    def __repr__(self) -> str:
        kinds = ", ".join(f"{name} ({part.blueprint.kind})" for name, part in self.sketches.items())
        gaps = " with gaps" if self.gaps else ""
        span = span_text(self.start, self.end)
        cost = f"; {self.cost}" if self.cost else ""
        return printable(f"<Summary of {self.job}, {span}{gaps}: {kinds}; {self.guarantee}{cost}>")


def span_text(start: datetime | None, end: datetime | None) -> str:
    return "undated" if start is None or end is None else f"{iso(start)} to {iso(end)}"


@contextmanager
def blaming_format(sketch: str) -> Iterator[None]:
    """For work whose only unchecked input is a sketch's params and arrays."""
    try:
        yield
    except HushsketchError:
        raise
    except MALFORMED as error:
        raise FormatError(
            f"the sketch {sketch!r} can't be read as its type ({error!r}); "
            "upgrade hushsketch, or check the program that wrote it"
        ) from error


def encode(summary: Summary, attached: bool = True) -> bytes:
    """As docs/format.md specifies. Unless `attached`, it only names its sketches' attachments."""
    sketches, carried = [], dict[str, Any]()
    arrays: dict[str, Any] = {}
    for index, (name, released) in enumerate(summary.sketches.items()):
        blueprint = released.blueprint
        sketches.append(
            {
                "name": name,
                "type": blueprint.kind,
                "params": blueprint.params,
                "constants": list(blueprint.constants),
                "noise": {
                    statistic: [
                        {"distribution": noise.distribution, "scale": noise.scale}
                        for noise in noisy.noises
                    ]
                    for statistic, noisy in released.statistics.items()
                },
                "names": released.names,
                "windows": released.windows,
            }
            | ({"limits": released.limits} if released.limits else {})
            | ({"facts": released.facts} if released.facts else {})
            | ({"attachment": blueprint.attachment.digest} if blueprint.attachment else {})
        )
        if attached and blueprint.attachment and blueprint.attachment.found:
            carried |= blueprint.attachment.prefixed()
        arrays |= {f"{index}/constant/{key}": array for key, array in blueprint.constants.items()}
        arrays |= {f"{index}/noisy/{key}": part.values for key, part in released.statistics.items()}
    guarantee = summary.guarantee
    header: dict[str, Any] = {
        "job": summary.job,
        "start": None if summary.start is None else to_millis(summary.start),
        "end": None if summary.end is None else to_millis(summary.end),
        "tier": summary.tier,
        "guarantee": {
            "epsilon": guarantee.epsilon,
            "delta": guarantee.delta,
            "unit": guarantee.unit,
            "max_events": guarantee.max_events,
            "per": guarantee.per,
            "model": guarantee.model,
        }
        | ({} if guarantee.limits == "none" else {"limits": guarantee.limits}),
        "sketches": sketches,
    }
    arrays |= carried
    header |= {"edition": summary.edition} if summary.edition else {}
    header |= {"spent": summary.spent.written()} if summary.spent else {}
    return SUMMARY.pack(header | ({"titles": summary.titles} if summary.titles else {}), arrays)
