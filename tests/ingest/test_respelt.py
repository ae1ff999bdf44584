"""State of the first release is refused where its units or keys are now spelt otherwise."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushsketch import load_job
from hushsketch.ingest.cutting import is_cut_as_in_version_1
from hushsketch.ingest.fields import Fields
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import JobError
from hushsketch.support.packing import Container
from hushsketch.support.store import MemoryStore
from tests.ingest.reading import make_job
from tests.ingest.writing import record_of

COUNTS = (Path(__file__).parents[1] / "golden" / "unit-cap-v1.bin").read_bytes()
RESPELT = [
    "bytes",
    ["null", "float"],
    {"type": "fixed", "name": "Id", "size": 16},
    {"type": "string", "logicalType": "uuid"},
    {"type": "long", "logicalType": "timestamp-nanos"},
]
ALIKE = [
    "string",
    "long",
    "double",
    {"type": "long", "logicalType": "timestamp-millis"},
    {"type": "bytes", "logicalType": "decimal", "precision": 9},
]


def restore(version=1, periods=(0,), **types):
    schema = record_of(**{"user": "string", "k": "string", "unread": "bytes", **types})
    job = make_job(time={"start": "2025-01-01", "end": "2025-02-01"}, avro_schema=schema)
    privacy = {"epsilon": 1, "delta": 0, "unit": {"field": "user", "max_events": 2}}
    job = load_job(dict(job), privacy=privacy)
    store = MemoryStore()
    store.put("caps", Container(b"HSCI", version, "").pack({"periods": list(periods)}))
    store.put("cap-0", COUNTS)
    InlinePipeline(Design.of(job), store=store)


@pytest.mark.parametrize("kind", RESPELT)
@pytest.mark.parametrize("field", ["user", "k"])
def test_an_open_period_of_a_respelt_avro_field_is_refused(field, kind):
    with pytest.raises(JobError, match=f"spelt '{field}' otherwise"):
        restore(**{field: kind})
    restore(periods=(), **{field: kind})
    restore(version=2, **{field: kind})


@pytest.mark.parametrize("kind", ALIKE)
def test_other_avro_fields_are_restored(kind):
    restore(user=kind)


@pytest.mark.parametrize(
    ("kind", "resumes"),
    [
        *((kind, False) for kind in (pa.binary(), pa.binary(16), pa.float32(), pa.time64("us"))),
        (pa.timestamp("ms"), False),
        *((kind, True) for kind in (pa.string(), pa.int64(), pa.float64(), pa.date32())),
    ],
)
def test_a_parquet_file_with_a_respelt_unit_isnt_resumed(tmp_path, kind, resumes):
    table = pa.table({"User": pa.nulls(1, kind), "k": ["a"], "ts": pa.nulls(1, pa.timestamp("s"))})
    pq.write_table(table, path := tmp_path / "a.parquet")
    job = make_job(unit="user", time={})
    assert is_cut_as_in_version_1(path, job.input, Fields.of(job)) == resumes
