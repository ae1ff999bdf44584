"""Opens the counts of each unit's admitted records, which version 0.1.0 kept for `max_events`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.spec import Spec
from hushsketch.core.tokens import Integers
from hushsketch.ingest.fields import Fields
from hushsketch.support.delta_log import DeltaLog
from hushsketch.support.errors import JobError
from hushsketch.support.instants import BEGINNING
from hushsketch.support.packing import MALFORMED, Container
from hushsketch.support.store import Store

_KEY = "caps"
_INDEX = Container(b"HSCI", 2, "index of caps")
_COUNTS = Container(b"HSUC", 1, "unit cap")


class Admitted(NamedTuple):
    """Records that units already have in a period's sketches. A unit may be in several."""

    period: int
    units: NDArray[np.uint64]
    counts: Integers


def take_caps(store: Store, job: Spec) -> tuple[int, Iterator[Admitted]] | None:
    """The time before which counts were forgotten, and the rest. Reading them removes them."""
    if not (saved := store.get(_KEY)):
        return None
    index = _INDEX.header(saved)
    if _INDEX.version_of(saved) == 1 and index.get("periods"):
        _refuse_respelt_keys(job)
    return index.get("horizon", BEGINNING), _taken(store, index.get("periods", []))


def _refuse_respelt_keys(job: Spec) -> None:
    """Version 1 of the index is the first release's. A file's reader refuses its own savepoints."""
    if job.input.avro_schema is None:
        return
    from hushsketch.ingest.respelt import respelt_in_avro  # only Avro jobs import Arrow

    if respelt := respelt_in_avro(job.input.avro_schema, Fields.of(job)):
        raise JobError(
            f"this state is from the first release, which spelt {respelt[0]!r} otherwise, so a "
            "unit could get its bound twice, or a key's count be split. Let that release finish "
            "the budget period, then start this one without the state (--fresh, or no savepoint); "
            "under `per: forever`, that needs a new sink"
        )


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
