"""The `frequency` sketch's section of the job file."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, WithJsonSchema, field_validator, model_validator

from hushsketch.core.columns import CategoryColumn, Column, KeyColumn, NumberColumn
from hushsketch.core.compound import compound_key
from hushsketch.core.settings import (
    ALWAYS,
    FieldName,
    Listed,
    PinnedSection,
    SketchBudget,
    SketchConfig,
    checked_limit,
)
from hushsketch.core.sketch import Blueprint, Sensitivity
from hushsketch.privacy.bounding.keyed import auto_range, step_under
from hushsketch.sketches.frequency.layout import FrequencyLayout
from hushsketch.sketches.frequency.norms import Top, parse_norm
from hushsketch.sketches.points.config import LabelConfig
from hushsketch.support.keys import canonical_key

_WIDTH, _SAMPLE = 1 << 16, 160_000
_MAX_SIZE = 1 << 22
_MAX_LISTED = 100_000
_SAMPLED_KEYS = 16
_UNBOUNDED = 1e30  # as a `max_weight`
_MAX_UNIVERSES = 8
_SPARSE = 64  # keys in a counter, at which keys of count 1 add less to it than the usual noise


def _listed_key(key: Any) -> str:
    return compound_key(key) if isinstance(key, list | tuple) else canonical_key(key)


def _flag_or_keys(value: Any) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    if not isinstance(value, list | tuple) or not 0 < len(value) <= _MAX_LISTED:
        raise ValueError(f"write true, or a public list of 1 to {_MAX_LISTED:,} keys")
    keys = tuple(sorted(set(map(_listed_key, value))))
    "".join(keys).encode()  # a lone surrogate raises a ValueError
    return keys


TopKeys = Annotated[
    Any,
    PlainValidator(_flag_or_keys),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "boolean"},
                {"type": "array", "items": {"type": ["string", "number", "boolean", "array"]}},
            ]
        }
    ),
]


class Accuracy(PinnedSection):
    """The error that a `frequency` sketch should be sized for."""

    TERMS = {"error": ALWAYS, "norm": "l2", "keys": 1_000_000}

    error: float = Field(ge=1e-3, le=0.5)
    """The relative error that hashing and sampling may add, such as 0.05. Noise comes on top."""
    norm: str = "l2"
    """The hardest norm that will be asked, such as `lp:3` or `top:1000`."""
    keys: int = Field(default=1_000_000, ge=1, le=10**15)
    """A public guess at the most distinct keys in a window."""

    @field_validator("norm")
    @classmethod
    def _known(cls, norm: str) -> str:
        parse_norm(norm)
        return norm

    def sizes(self, noise: float, may_subsample: bool) -> tuple[int, int, int | None]:
        """A width, a sample size and any universes, given the noise on a count of keys.

        A level set that matters to a norm of modulus m holds about (error / m)^2 of the squared
        length, or of the keys, so both sizes grow with the inverse of that.
        """
        norm = parse_norm(self.norm)
        needed = math.ceil(16 * (norm.modulus(self.keys) / self.error) ** 2)
        # A subsample tells nothing of a few keys, so the norm must rest on many.
        many = isinstance(norm, Top) and norm.k * self.error**2 >= 1
        if needed > _MAX_SIZE and many and may_subsample:
            universes = math.ceil(math.log(self.keys / _WIDTH / _SPARSE, 4))
            return _WIDTH, _SAMPLE, min(max(universes, 1), _MAX_UNIVERSES)
        if needed > _MAX_SIZE:
            raise ValueError(
                f"accuracy: {self.norm} within {self.error:g} on every stream of {self.keys:,} "
                f"keys takes {needed:,} counters a row, and the limit is {_MAX_SIZE:,}; allow more "
                "`error`, or drop `accuracy`: the default sizes serve skewed streams well"
            )
        # A sample with vacancies holds every key, and a larger one can do no better.
        sample = min(max(needed, 100 * noise / self.error), self.keys + 20 * noise, _MAX_SIZE)
        return max(needed, 1024), max(math.ceil(sample), 1024), None


class Shares(PinnedSection):
    """How a `frequency` sketch divides its budget. Any one part may stand alone."""

    TERMS = {"counts": ALWAYS, "level_sets": 0.0, "names": 0.0}

    counts: float = Field(default=0.0, ge=0, le=1e6)
    """The weight of the CountSketch, which answers counts, totals, and norms that the larger keys
    decide."""
    level_sets: float = Field(default=0.0, ge=0, le=1e6)
    """The weight of the level sets, which answer distinct counts, entropy, and norms that the many
    small keys decide."""
    names: float = Field(default=0.0, ge=0, le=1e6)
    """The weight of naming keys. `top_keys: true` needs it."""

    @model_validator(mode="after")
    def _has_a_part(self) -> Self:
        if 0 < self.counts < 1e-6 or max(self.counts, self.level_sets, self.names) < 1e-6:
            raise ValueError("give `counts`, `level_sets` or `names` a weight of at least 1e-6")
        return self


class FrequencyConfig(SketchConfig):
    """The settings of a `frequency` sketch: norms, level sets and counts of the keys' totals."""

    TERMS = {
        "key": ALWAYS,
        "label": None,
        "weight": None,
        "max_weight": 1.0,
        "top_keys": False,
        "seed": 0,
        "accuracy": None,
        "rows": 3,
        "width": None,
        "sample": None,
        "name_sample": 1 << 17,
        "name_bytes": 64,
        "shares": None,
        "sampled_keys": None,
        "universes": None,
        "changes": False,
    }

    type: Literal["frequency"] = "frequency"
    key: FieldName | Annotated[Listed[FieldName], Field(min_length=1, max_length=8)]
    """The field whose values are counted, or several fields that make one key."""
    label: LabelConfig | None = None
    """Keeps a smaller sketch for each of a public list of segments, such as countries."""
    weight: FieldName | None = None
    """A numeric field to add up for each key. Without it every event counts 1."""
    max_weight: float = Field(default=1.0, ge=1e-18, le=1e30)
    """Each weight is clamped to between minus this and this. A `weight` needs it, unless the sketch
    has a `limit`, which then bounds the weights instead."""
    top_keys: TopKeys = False
    """`true` finds and names the frequent keys privately, which needs a `delta` above 0. A public
    list of keys to show costs no budget."""
    seed: int = Field(default=0, ge=0, lt=2**32, strict=True)
    """The public seed of the hash. It has no bearing on the noise."""
    accuracy: Accuracy | None = None
    """Chooses `width`, `sample` and `universes` for you, from the error that you can accept."""
    rows: int = Field(default=3, ge=3, le=15, strict=True)
    """The rows of counters in the CountSketch. More rows resist collisions, but each has more
    noise."""
    width: int | None = Field(default=None, ge=1024, le=_MAX_SIZE, strict=True)
    """The counters in each row. The default is 65,536, or fewer with over four labels."""
    sample: int | None = Field(default=None, ge=1024, le=_MAX_SIZE, strict=True)
    """How many keys have their exact totals kept, for the level sets. The default is 160,000, or
    fewer with over four labels."""
    name_sample: int = Field(default=1 << 17, ge=1024, le=_MAX_SIZE, strict=True)
    """The size of the random sample of events in which `top_keys: true` looks for names."""
    name_bytes: int = Field(default=64, ge=8, le=1024, strict=True)
    """The longest name that `top_keys: true` publishes whole. A longer key is named by its start
    and its hash."""
    shares: Shares | None = None
    """How this sketch divides its budget among its parts. A part that you leave out isn't kept. By
    default every part that the other settings need has a share."""
    sampled_keys: int | None = Field(default=None, ge=1, le=4096, strict=True)
    """Under a `limit`, how many of a unit's keys the level sets see in a budget period. Their noise
    grows in proportion. The default is 16, or fewer under a small limit."""
    universes: int | None = Field(default=None, ge=1, le=_MAX_UNIVERSES, strict=True)
    """Adds this many rows of counters, which hold a quarter of the keys, a sixteenth, and so on.
    They help to show medium keys among very many small ones."""
    changes: bool = Field(default=False, strict=True)
    """Spends a quarter of the budget to measure how each window differs from the one before, so
    that norms of that difference have narrow intervals."""

    @model_validator(mode="before")
    @classmethod
    def _scaled_and_not_clamped(cls, given: Any) -> Any:
        """A `limit` bounds weights by itself."""
        if isinstance(given, Mapping) and given.get("weight") and "max_weight" not in given:
            with suppress(ValueError):  # the field's own check reports that
                if limit := checked_limit(given.get("limit")):
                    largest = _UNBOUNDED if isinstance(limit, str) else 1e6 * limit
                    return {**given, "max_weight": largest}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shares and (self.shares.names > 0) != self.selects_names():
            raise ValueError("`shares.names` pays for `top_keys: true`; set both, or neither")
        if self.weight is None and self.max_weight != 1:
            raise ValueError("`max_weight` bounds a `weight` field; name one, or drop `max_weight`")
        if self.accuracy and (self.width or self.sample or self.universes):
            raise ValueError("`accuracy` sets `width`, `sample` and `universes`; give it or them")
        if self.universes and not self._reads_level_sets():
            raise ValueError("`universes` needs a share for `level_sets`; give it one, or drop it")
        if (self.universes or self.changes or self.top_keys not in (True, False)) and (
            not self._reads_counts()
        ):
            raise ValueError(
                "`universes`, `changes` and a list of `top_keys` need a share for `counts`; give "
                "it one, or drop them"
            )
        if self.changes and self.shares and not self.shares.level_sets:
            raise ValueError("`changes` needs a share for `level_sets`; give it one, or drop it")
        return self

    def check_bounds(self) -> None:
        if self.sampled_keys and self.limit is None:
            raise ValueError("`sampled_keys` applies under a `limit`; set one, or drop it")
        if self.weight is not None and "max_weight" not in self.model_fields_set:
            raise ValueError(
                f"`weight` needs a bound: set `max_weight` to the largest `{self.weight}` that "
                "should count in full or, with a `privacy.unit.field`, give the sketch a `limit`"
            )

    @property
    def _key_fields(self) -> tuple[str, ...]:
        return (self.key,) if isinstance(self.key, str) else tuple(self.key)

    def _reads_counts(self) -> bool:
        return not (self.shares and self.shares.counts == 0)

    def _reads_level_sets(self) -> bool:
        return not (self.shares and self.shares.level_sets == 0)

    def columns(self) -> dict[str, Column]:
        columns: dict[str, Column] = {
            f"key{place or ''}": KeyColumn(field) for place, field in enumerate(self._key_fields)
        }
        if self.label:
            columns["label"] = CategoryColumn(self.label.field, self.label.keys)
        if self.weight is not None:
            columns["weight"] = NumberColumn(self.weight)
        return columns

    def blueprint(self, allowance: SketchBudget) -> Blueprint:
        segments = len(self.label.values) if self.label else 1
        fewer = -(-segments // 4)  # segments are smaller than the whole, and share its room
        width, sample = self.width or max(_WIDTH // fewer, 1024), self.sample or _SAMPLE // fewer
        sample, universes = max(sample, 1024), self.universes
        if self.accuracy:
            noise = allowance.noise(Sensitivity(2, 2)).variance ** 0.5
            may_subsample = self._reads_level_sets() and self._reads_counts()
            width, sample, universes = self.accuracy.sizes(noise, may_subsample)
        if segments * width > 4 * _MAX_SIZE:
            raise ValueError(
                f"{segments:,} labels of {width:,} counters a row are over the limit of "
                f"{4 * _MAX_SIZE:,}; list fewer, or lower `width`"
            )
        naming = self.selects_names()
        layout = FrequencyLayout(
            self.seed,
            self.rows,
            width,
            sample,
            max_weight=None if self.weight is None else self.max_weight,
            name_sample=self.name_sample if naming else 0,
            name_bytes=self.name_bytes if naming else 0,
            listed=self.top_keys if isinstance(self.top_keys, tuple) else (),
            shares=self.shares.model_dump() if self.shares else None,
            universes=universes,
            labels=list(self.label.keys) if self.label else None,
            key_fields=len(self._key_fields) if len(self._key_fields) > 1 else None,
            changes=self.changes or None,
        )
        return (layout if self.limit is None else self._limited(layout, allowance)).blueprint()

    def terms(self) -> dict[str, Any]:
        """Under a limit, a `max_weight` that is left out is not 1."""
        stated = {"max_weight": self.max_weight} if self.weight and self.limit else {}
        return super().terms() | stated

    def limit_range(self) -> tuple[float, float]:
        largest = None if self.max_weight >= _UNBOUNDED else self.max_weight
        return auto_range(largest, counts=self.weight is None)

    def _limited(self, layout: FrequencyLayout, allowance: SketchBudget) -> FrequencyLayout:
        if self.limit == "auto":
            step, keys = step_under(self.limit_range()[1], 21), _SAMPLED_KEYS
        elif self.weight is None:
            # Finer steps only make a summary larger, but whole counts must stay whole.
            step = max(min(step_under(self.limit, 14), 1), step_under(self.limit, 21))
            keys = min(math.ceil(self.limit ** (1 if allowance.pure else 2)), _SAMPLED_KEYS)
        else:
            step, keys = step_under(self.limit, 20), _SAMPLED_KEYS
        usual = {"counts": 0.85, "level_sets": 0.15, "names": 0.0}
        if self.selects_names():
            usual = {"counts": 0.6, "level_sets": 0.05, "names": 0.35}
        return replace(
            layout,
            shares=layout.shares or usual,
            limit_step=step,
            sampled_keys=self.sampled_keys or keys,
        )

    def selects_names(self) -> bool:
        return self.top_keys is True
