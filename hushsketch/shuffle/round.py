"""A round's public parameters, which clients, the shuffler and the analyzer all hold."""

import hashlib
import json
import os
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AwareDatetime, Field, ValidationError, field_validator, model_validator

from hushsketch.core.settings import ALWAYS, PinnedSection
from hushsketch.shuffle.encryption import check_public_key
from hushsketch.shuffle.layout import Layout
from hushsketch.shuffle.noise_plan import NoisePlan, Population, spent_delta
from hushsketch.support.errors import FormatError
from hushsketch.support.instants import from_millis, to_millis
from hushsketch.support.packing import MALFORMED
from hushsketch.support.text import printable

_MOST_CELLS = 2**22


class RoundTerms(PinnedSection):
    """What the organiser chooses, apart from the features."""

    TERMS = dict.fromkeys(
        (
            "name",
            "sketch",
            "epsilon",
            "delta",
            "min_clients",
            "colluders",
            "top_up",
            "opens",
            "closes",
            "shuffler_key",
            "analyzer_key",
        ),
        ALWAYS,
    )

    name: str = Field(min_length=1, max_length=100)
    sketch: str = Field("density", min_length=1, max_length=100)
    epsilon: float = Field(ge=1e-6, le=1e6)
    delta: float
    min_clients: int = Field(ge=1, le=10**9, strict=True)
    colluders: int = Field(0, ge=0, strict=True)
    top_up: bool = False
    opens: AwareDatetime | None = None
    closes: AwareDatetime | None = None
    shuffler_key: str | None = None
    analyzer_key: str | None = None

    def population(self, layout: Layout) -> Population:
        if not 0 < layout.cells <= _MOST_CELLS:
            raise ValueError(
                f"this needs {layout.cells:,} cells, and the most is {_MOST_CELLS:,}; "
                "use fewer features or labels"
            )
        honest = self.min_clients - self.colluders
        return Population(layout.cells, layout.bits, bool(layout.labels), honest)

    @field_validator("delta")
    @classmethod
    def _never_pure(cls, delta: float) -> float:
        if not 1e-30 <= delta < 1:
            raise ValueError(
                "must be from 1e-30 to below 1, such as 1e-6; Poisson noise needs some"
            )
        return delta

    @field_validator("shuffler_key", "analyzer_key")
    @classmethod
    def _public_key(cls, key: str | None) -> str | None:
        return None if key is None else check_public_key(key)

    @field_validator("opens", "closes")
    @classmethod
    def _whole_millis(cls, moment: datetime | None) -> datetime | None:
        return moment and from_millis(to_millis(moment))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.colluders >= self.min_clients:
            raise ValueError("someone must send the noise; keep `colluders` below `min_clients`")
        if (self.opens is None) != (self.closes is None):
            raise ValueError("give both `opens` and `closes`, or neither")
        if self.opens and self.closes and self.closes <= self.opens:
            raise ValueError("`closes` must come after `opens`, which is now by default")
        if (self.closes or self.analyzer_key) and not self.shuffler_key:
            raise ValueError(
                "anyone who got hold of an envelope could open it; give `shuffler_key`, which "
                "`hushsketch shuffle keygen` makes"
            )
        if self.analyzer_key and self.analyzer_key == self.shuffler_key:
            raise ValueError("one party could open both layers; give each a key of its own")
        return self


class Round(RoundTerms):
    """Made by `plan_round`. Loading one checks that its noise does give its epsilon and delta."""

    TERMS = dict.fromkeys(("version", "density", "noise_mean", "noise_room"), ALWAYS)

    version: Literal[1] = 1
    density: dict[str, Any]  # the params of the summary's sketch
    noise_mean: float = Field(gt=0, le=2**31)  # noise messages from each client
    noise_room: int = Field(ge=1, le=2**31, strict=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_json(Path(path).read_bytes())
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            fields = json.loads(text)
            if fields["version"] <= 1:
                stated = fields.pop("id")
                if (loaded := cls.model_validate(fields)).id.hex() != stated:
                    raise ValueError("it has been edited")
                return loaded
        except MALFORMED as error:
            raise FormatError(
                f"this is no valid round file ({describe_problem(error)}); "
                "`hushsketch shuffle round` makes one"
            ) from None
        raise FormatError("this round file is from a newer hushsketch; upgrade it")

    def to_json(self) -> str:
        return json.dumps({"id": self.id.hex(), **self.terms()}, indent=2) + "\n"

    @cached_property
    def id(self) -> bytes:
        """A digest of every parameter, so that parties who disagree on one can't mix messages."""
        text = json.dumps(self.terms(), sort_keys=True)
        return hashlib.sha256(text.encode()).digest()[:16]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.density)

    @property
    def text_model(self) -> dict[str, Any] | None:
        """The `name`, `revision` and `sha256` of the model that embeds texts, if one was named."""
        return self.density.get("model")

    @property
    def cells(self) -> int:
        return self.layout.cells

    @property
    def slots(self) -> int:
        """How many messages every envelope holds, and so the most that a client can add."""
        return self.layout.bits + self.noise_room

    @model_validator(mode="after")
    def _noise_suffices(self) -> Self:
        plan = NoisePlan(self.noise_mean, self.noise_room)
        if not spent_delta(self.epsilon, plan, self.population(self.layout)) <= self.delta:
            raise ValueError("its noise is too little for the epsilon and delta that it states")
        return self


def describe_problem(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return printable(f"it lacks {error}" if isinstance(error, KeyError) else str(error))
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return printable(": ".join([*map(str, first["loc"][:1]), cause]))
