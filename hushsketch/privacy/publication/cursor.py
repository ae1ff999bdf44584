"""How far a job has released, as its saved state holds it."""

from dataclasses import asdict, dataclass, field, fields

from hushsketch.config.terms import state_terms_of
from hushsketch.privacy.publication.design import Design
from hushsketch.support.packing import Container
from hushsketch.support.store import Store

_CURSOR = Container(b"HSCU", 3, "release cursor")


@dataclass
class Cursor:
    terms: dict[str, str]
    first: int  # spans that start earlier would be incomplete, and aren't released
    released_until: int
    previous: list[str | None]  # the latest release id of each tier
    counts: dict[str, int] = field(default_factory=dict)
    met_end: bool | None = None  # whether any reader has reached `time.end`; version 1 didn't say
    sealed: int | None = None  # the limiters have closed the windows before this
    summed_before: int | None = None  # where version 0.1.0 had got to, if it began the job

    @classmethod
    def load(cls, design: Design, store: Store, first: int) -> "Cursor":
        """A new one starts at `first`."""
        if (saved := store.get("cursor")) is None:
            terms = state_terms_of(design.written)
            return cls(terms, first, first, [None] * design.schedule.tiers, met_end=False)
        header = _CURSOR.header(saved)
        header.setdefault("summed_before", header["released_until"])
        return cls(**{each.name: header.get(each.name) for each in fields(cls)})  # type: ignore[arg-type]

    def save(self, store: Store) -> None:
        store.put("cursor", _CURSOR.pack(asdict(self)))
