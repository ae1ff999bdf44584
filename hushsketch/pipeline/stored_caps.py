"""Opens the counts of each unit's admitted records, which version 0.1.0 kept for `max_events`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.core.tokens import Integers
from hushsketch.delta_log import DeltaLog
from hushsketch.instants import BEGINNING
from hushsketch.packing import MALFORMED, Container
from hushsketch.store import Store

_KEY = "caps"
_INDEX = Container(b"HSCI", 2, "index of caps")
_COUNTS = Container(b"HSUC", 1, "unit cap")


class Admitted(NamedTuple):
    """Records that units already have in a period's sketches. A unit may be in several."""

    period: int
    units: NDArray[np.uint64]
    counts: Integers


def take_caps(store: Store) -> tuple[int, Iterator[Admitted]] | None:
    """The time before which counts were forgotten, and the rest. Reading them removes them."""
    if not (saved := store.get(_KEY)):
        return None
    index = _INDEX.header(saved)
    return index.get("horizon", BEGINNING), _taken(store, index.get("periods", []))


def _taken(store: Store, periods: list[int]) -> Iterator[Admitted]:
    for period in periods:
        log = DeltaLog(store, f"cap-{period}", b"".join)
        for entry in log.read():
            arrays = _COUNTS.unpack(entry)[1]
            try:
                counts = arrays["counts"].ravel()
                units = arrays["units"].astype(np.uint64).reshape(len(counts), 2)
            except MALFORMED as error:
                raise _COUNTS.malformed(error) from error
            yield Admitted(period, units, counts)
        log.clear()
    store.remove(_KEY)
