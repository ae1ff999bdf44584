import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hushsketch.ingest.files import check_file, read_chunks
from hushsketch.support.errors import InputError
from tests.ingest.reading import KEY, NUMBER, VECTOR, column, make_job, read

NOON = datetime(2024, 7, 1, 12, tzinfo=UTC)
MILLIS = 1_719_835_200_000


@pytest.fixture
def stored(tmp_path):
    def stored(**columns):
        pq.write_table(pa.table(columns), tmp_path / "data.parquet")
        return tmp_path / "data.parquet"

    return stored


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        (pa.array(["a", None, "", "1.0"]), ["a", "1"]),
        (pa.array(["a", "b", None, "a"]).dictionary_encode(), ["a", "b", "a"]),
        (pa.array([2**64 - 1, None], pa.uint64()), [str(2**64 - 1)]),
        (pa.array([1.0, 2.5, np.nan, 1e15]), ["1", "2.5", "1000000000000000"]),
        (pa.array(np.array([1, 2.5], np.float16)), ["1", "2.5"]),
        (pa.array([Decimal("7.00"), Decimal("0.00")]), ["7", "0"]),
        (pa.array([True, False]), ["true", "false"]),
        (pa.array([b"text", b"\xff"]), ["text", "0xff"]),
        (pa.array([date(2024, 7, 1)]), ["2024-07-01"]),
        (pa.nulls(2), []),
    ],
)
def test_keys(stored, values, keys):
    assert column(read(stored(K=values), make_job())) == keys


@pytest.mark.parametrize(
    ("values", "millis"),
    [
        (pa.array([NOON, None], pa.timestamp("ns", "Asia/Tokyo")), MILLIS),
        (pa.array([MILLIS, 2**63 - 1, -(2**63)], pa.timestamp("ms", "UTC")), MILLIS),
        (pa.array([MILLIS * 1000, 2**63 - 1], pa.timestamp("us")), MILLIS - 7_200_000),
        (pa.array([19_905, 2**31 - 1], pa.date32()), MILLIS - 14 * 3_600_000),
        (pa.array([MILLIS / 1]), MILLIS),
    ],
)
def test_times(stored, values, millis):
    path = stored(ts=values, k=["a"] * len(values))
    assert column(read(path, make_job(time={"zone": "Europe/Paris"})), "time") == [millis]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([None, [1, 2.5], [1], [1, None], [1, np.inf], []], pa.list_(pa.float32())),
        pa.array([[1, 2.5], None], pa.large_list(pa.float64())),
        pa.array([[1, 2.5]], pa.list_(pa.float64(), 2)),
        pa.array([struct.pack("<2f", 1, 2.5), b"?", None]),
    ],
)
def test_vectors(stored, values):
    assert column(read(stored(x=values), make_job(VECTOR))) == [[1, 2.5]]


def test_numbers_are_exact_and_ignore_the_decimal_setting(stored):
    numbers = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    assert column(read(stored(n=numbers), make_job(NUMBER, decimal=","))) == numbers.tolist()


def test_struct_members_have_dotted_names(stored):
    path = stored(o=[{"p": {"k": "a"}, "z": 1}, None, {"p": None}], m=[[["x"]]] * 3)
    assert column(read(path, make_job({**KEY, "key": "o.p.k"}))) == ["a"]
    with pytest.raises(InputError, match=r"columns are: o\.p\.k, o\.z, m"):
        check_file(path, make_job())
    with pytest.raises(InputError, match="which no sketch reads"):
        check_file(path, make_job({**KEY, "key": "m"}))


def test_a_large_file_comes_in_bounded_chunks(stored, monkeypatch):
    monkeypatch.setattr("hushsketch.ingest.formats.parquet.BLOCK_BYTES", 2000)
    points = np.arange(4000.0).reshape(-1, 2).tolist()
    path, job = stored(x=points), make_job(VECTOR)
    assert max(map(len, read_chunks(path, job))) < 4000
    assert column(read(path, job)) == points


def test_int96_is_an_instant_that_cant_wrap_round(tmp_path):
    times = pa.array(
        [NOON, datetime(2609, 1, 20, tzinfo=UTC), datetime(1, 1, 1)], pa.timestamp("us")
    )
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"ts": times, "k": [*"abc"]}), tmp_path / "a.parquet", **options)
    job = make_job(time={"zone": "Asia/Tokyo", "format": "%d/%m/%Y"})
    assert column(read(tmp_path / "a.parquet", job), "time") == [MILLIS]


def test_a_wide_zero_survives_a_replay(stored):
    path = stored(n=pa.array([Decimal(0), Decimal("1e-18")], pa.decimal128(38, 18)))
    assert column(read(path, make_job(NUMBER))) == [0, 1e-18]


def test_maps_of_structs_and_json_text(stored):
    kind = pa.map_(pa.string(), pa.struct({"n": pa.int8()}))
    maps = pa.array([[("a", {"n": 1}), ("a", {"n": 2})], None, [("b", {"n": 3})]], kind)
    path = stored(m=maps, j=['{"k": "x"}', '{"k": "y"}', "?"])
    job = make_job({**KEY, "key": "m.a.n"}, {**KEY, "key": "j.k"})
    assert [(row["a"], row["b"]) for row in read(path, job)[0]] == [("2", "x"), (None, "y")]


def test_a_folder_as_spark_writes_it(tmp_path):
    parts = {
        "shop=a%2Fb/part-0": {"k": ["x"]},
        "shop=__HIVE_DEFAULT_PARTITION__/part-0": {"k": ["y"]},
    }
    parts |= {
        "shop=c/part-0": {"old": [1]},
        "_temporary/part-0": {"k": ["no"]},
        ".part": {"k": ["no"]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    in_parquet = partial(make_job, format="parquet")  # which these names don't say
    job = in_parquet(KEY, {**KEY, "key": "shop"})
    events = [(row["a"], row["b"]) for row in read(tmp_path, job)[0]]
    assert events == [("y", None), ("x", "a/b"), (None, "c")]
    assert column(read(tmp_path / "shop=[ac]*" / "part-?", job), "b") == ["a/b", "c"]
    assert column(read(tmp_path, in_parquet({**KEY, "key": "shop"}))) == ["a/b", "c"]
    with pytest.raises(InputError, match="no column 'kk'"):
        check_file(tmp_path, in_parquet({**KEY, "key": "kk"}))
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="a Delta table"):
        check_file(tmp_path, job)


@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}]
)
def test_a_repeated_long_value_is_decoded_a_few_at_a_time(tmp_path, monkeypatch, options):
    monkeypatch.setattr("hushsketch.ingest.formats.parquet._BATCH_BYTES", 8 << 20)
    values = pa.chunked_array([pa.array(["x" * 100_000] * 100)] * 20)
    pq.write_table(pa.table({"k": values}), tmp_path / "a.parquet", **options)
    before = pa.total_allocated_bytes()
    held = [
        pa.total_allocated_bytes() - before for _ in read_chunks(tmp_path / "a.parquet", make_job())
    ]
    assert max(held) < values.nbytes / 3 and len(held) > 40


def test_a_newer_file_isnt_called_damaged(stored):
    path = stored(k=pa.array([1], pa.uint8()))
    as_integer = b"\xac\x13\x08\x12\0\0"  # the footer's LogicalType, member 10
    assert path.read_bytes().count(as_integer) == 1
    path.write_bytes(path.read_bytes().replace(as_integer, b"\x0c\x22\x15\x02\0\0"))
    with pytest.raises(InputError, match="newer than pyarrow") as refusal:
        check_file(path, make_job())
    assert "damaged" not in str(refusal.value)
