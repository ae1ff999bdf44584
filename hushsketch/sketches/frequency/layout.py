"""The public choices that a frequency sketch and its reader share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushsketch.core.sketch import Blueprint
from hushsketch.privacy.bounding.keyed import step_under
from hushsketch.sketches.parts.count_sketch import universe_shares

NETS = "nets"  # with labels and a limit: the statistic of each segment's total
UNSAMPLED = "unsampled"  # with changes and a limit: the magnitudes that the sample didn't see
HOLDERS = "holders"  # with a limit: level sets of the number of units that sampled a key
# Its keys of one unit are counted by how many keys that unit had unsampled, for each sampled one.
MISSED_KNOTS = np.array([0, *(1 << e for e in range(13))], np.int64)
# Stands between the start of a long key and its hash.
ELLIPSIS = "…"
PARAMS = ("seed", "rows", "width", "sample", "max_weight", "name_sample", "name_bytes", "listed")
# Written only by the jobs that use them, and then with `version` 2. Without counters it is 3.
LATER_PARAMS = (
    "shares",
    "limit_step",
    "sampled_keys",
    "universes",
    "labels",
    "key_fields",
    "changes",
)

_WEIGHT_BITS = 16


@dataclass(frozen=True)
class FrequencyLayout:
    """A blueprint's params. docs/sketch-formats.md describes each."""

    seed: int
    rows: int
    width: int
    sample: int
    max_weight: float | None = None  # None when every event counts 1
    name_sample: int = 0  # 0 when no key is named
    name_bytes: int = 0
    listed: tuple[str, ...] = ()
    shares: Mapping[str, float] | None = None  # of counts, level sets and names
    limit_step: float | None = None  # with a `limit`
    sampled_keys: int | None = None  # with a `limit`
    universes: int | None = None  # rows that each count a subsample of the keys
    labels: list[str] | None = None  # then each statistic has a first axis for them
    key_fields: int | None = None  # if there are several
    changes: bool | None = None  # true if a window is also compared with the one before

    @classmethod
    def of(cls, blueprint: Blueprint) -> "FrequencyLayout":
        known: dict[str, Any] = {name: blueprint.params[name] for name in PARAMS}
        known["listed"] = tuple(known["listed"])
        known |= {name: blueprint.params.get(name) for name in LATER_PARAMS}
        return cls(**known)

    def params(self) -> dict[str, Any]:
        """Saved state is known by their digest, so a new one is written only when it is used."""
        params = {name: getattr(self, name) for name in PARAMS} | {"listed": list(self.listed)}
        later = {name: getattr(self, name) for name in LATER_PARAMS}
        later = {name: value for name, value in later.items() if value is not None}
        return params | later | ({"version": 2 if self.has_counts else 3} if later else {})

    def blueprint(self) -> Blueprint:
        return Blueprint("frequency", self.params())

    @property
    def step(self) -> float:
        """The weight that one count stands for: a power of two, so that scaling is exact."""
        return self.limit_step or self.weight_step

    @property
    def weight_step(self) -> float:
        return 1.0 if self.max_weight is None else step_under(self.max_weight, _WEIGHT_BITS)

    @property
    def names_keys(self) -> bool:
        return bool(self.name_sample or self.listed)

    @property
    def has_counts(self) -> bool:
        return self.shares is None or self.shares["counts"] > 0

    @property
    def has_level_sets(self) -> bool:
        return self.shares is None or self.shares["level_sets"] > 0

    @property
    def universe_shares(self) -> list[float]:
        """The part of all keys that each universe holds."""
        return universe_shares(self.universes or 0)

    @property
    def counter_rows(self) -> int:
        """A limit bounds the universes together with the other rows, so there they share noise."""
        return self.rows + ((self.universes or 0) if self.limit_step else 0)

    @property
    def least_steps(self) -> float:
        """The smallest recorded total, other than 0, that a key can have."""
        return 1 / self.step if self.max_weight is None else 1

    @property
    def max_steps(self) -> int:
        """The most counts that one event adds or takes."""
        return 1 if self.max_weight is None else math.ceil(self.max_weight / self.step)
