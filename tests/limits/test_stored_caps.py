"""The caps that version 0.1.0 stored become what units have spent."""

from pathlib import Path

import pytest

from hushsketch.core.events import Keys
from hushsketch.ingest.values.keys import fingerprints
from hushsketch.pipeline.bounding import LOCAL_SHARDS, ONE_SHARD
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.support.errors import FormatError
from hushsketch.support.packing import Container
from hushsketch.support.store import MemoryStore
from tests.jobs.support import hourly
from tests.pipeline.support import at, batch, design_of, event, totals

# It saw ann three times and bob once. This also pins the hash of units.
GOLDEN = (Path(__file__).parents[1] / "golden" / "unit-cap-v1.bin").read_bytes()
DESIGN = design_of(hourly(4), {"field": "user", "max_events": 2, "per": "2h"})


def stored(counts=GOLDEN, **index):
    store = MemoryStore()
    store.put("caps", Container(b"HSCI", 2, "").pack({"periods": [0], **index}))
    store.put("cap-0", counts)
    return store


@pytest.mark.parametrize("shards", [ONE_SHARD, LOCAL_SHARDS])
@pytest.mark.parametrize(("user", "left"), [("ann", 0), ("bob", 1), ("cy", 2)])
def test_a_unit_gets_only_what_its_stored_cap_left(user, left, shards):
    InlinePipeline(DESIGN, store=(store := stored()), shards=shards)
    assert not [key for key in store.entries if key.startswith("cap")]
    pipeline = InlinePipeline(DESIGN, store=store, shards=shards)  # which charges nothing again
    pipeline.add(batch([event(hour, user=user) for hour in (0.5, 2.5)] * 5))
    assert [count for *_, count in totals(pipeline.seal())] == [left, 0, 2, 0]


def test_a_period_whose_caps_were_forgotten_never_counts_again():
    pipeline = InlinePipeline(DESIGN, store=stored(horizon=at(2)))
    pipeline.add(batch([event(0.5), event(2.5)]))
    assert [count for *_, count in totals(pipeline.seal())] == [0, 0, 1, 0]


def test_a_damaged_cap_is_refused():
    with pytest.raises(FormatError, match="unit cap"):
        InlinePipeline(DESIGN, store=stored(GOLDEN[:-1]))


@pytest.mark.parametrize(
    ("length", "digest"),
    [
        (0, "a3817f04ba25a8e66df67214c7550293"),
        (7, "a1f1ebbed8dbc153c0b84aa61ff08239"),
        (8, "3b62a9ba6258f5610f83e264f31497b4"),
        (15, "5493e99933b0a8117e08ec0f97cfc3d9"),
        (63, "5150d1772f50834a503e069a973fbd7c"),
    ],
)
def test_units_are_hashed_as_openssl_computes_siphash(length, digest):
    hashes = fingerprints(Keys.of([bytes(range(length)).decode()]))
    assert hashes.astype("<u8").tobytes().hex() == digest
