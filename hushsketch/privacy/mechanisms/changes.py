"""Lets a window publish noisy statistics of its difference from the window before.

Why the budget covers them:

1. An event is in two differences: its own window's and the next one's. A sketch declares, as an
   event's sensitivity, the sum over both: twice one difference's L1 bound b, and twice its b^2.
2. A unit with c_i events in window i moves difference i by at most (c_i + c_(i-1)) b. If the c_i
   add up to C, those moves add up to 2 C b, and their squares to at most 2 C^2 b^2. So the usual
   multiplicity covers it. Under a `limit` the same holds of a unit's sampled keys, whose account
   is then of their sum, and not of their squares (`bounding/series.py`).
3. Under `limit: auto` each window is taken at the candidate that it was published with. Those
   choices are already paid for, and the bound is the same for every candidate.
4. Only windows have changes, and the first of a run, or after an edit, has none. That budget is
   left unspent. Whichever runs publish, each window's difference is published at most once.
5. Another run may have kept other events of a unit in the window before. So a claim on the ledger
   holds that window's budget periods too (`accounting/periods.py`).

Two periods of one unit meet in a difference, which `spending.py` allows for. Releases are
linked by random ids, which tell nothing.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.sketch import Sensitivity, Sketch
from hushsketch.core.window_changes import CHANGE, WindowDifferences
from hushsketch.support.packing import Arrays, Container

_PREDECESSOR = Container(b"HSPW", 1, "previous window")


def change_share(bounds: Mapping[str, Sensitivity]) -> float:
    """The part of a sketch's budget that pays for its changes."""
    paid = sum(bound.share for name, bound in bounds.items() if name.startswith(f"{CHANGE}/"))
    return paid / sum(bound.share for bound in bounds.values())


@dataclass
class Predecessor:
    """What is kept of the latest window that was released, by sketch. It is as secret as state."""

    ids: dict[str, str] = field(default_factory=dict)
    kept: dict[str, Arrays] = field(default_factory=dict)

    def replace_with(
        self, name: str, sketch: Sketch
    ) -> tuple[dict[str, NDArray[np.int64]], dict[str, Any]]:
        """The exact statistics of a sketch's change, and its facts. Call it once a window."""
        if not change_share(sketch.sensitivity()):
            return {}, {}
        whole = cast(WindowDifferences, sketch.whole())
        since = self.ids.get(name)
        statistics = {} if since is None else whole.changes_since(self.kept[name])
        self.ids[name], self.kept[name] = secrets.token_hex(16), whole.kept_for_next()
        return statistics, {CHANGE: {"id": self.ids[name], "since": since}}

    def to_bytes(self) -> bytes:
        arrays = {
            f"{place}/{label}": array
            for place, name in enumerate(self.ids)
            for label, array in self.kept[name].items()
        }
        return _PREDECESSOR.pack({"ids": list(self.ids.items())}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Predecessor":
        header, arrays = _PREDECESSOR.unpack(data)
        ids = dict(header["ids"])
        kept: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in ids}
        for path, array in arrays.items():
            place, _, label = path.partition("/")
            kept[list(ids)[int(place)]][label] = array
        return cls(ids, dict(kept))
