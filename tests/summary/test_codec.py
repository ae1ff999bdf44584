import contextlib
import pickle
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from hushsketch.core.summary import encode
from hushsketch.summary.codec import decode, peek
from hushsketch.support.errors import FormatError
from hushsketch.support.packing import Container
from tests.summary.made_up import REMOVED, day, edited, opened, payload, places, sealed

GOOD = payload(0, 3)
ODD_VALUES = [
    REMOVED,
    None,
    True,
    -1,
    0,
    1.5,
    10**30,
    10**400,
    "",
    "x",
    [],
    [[]],
    [-1],
    {},
    {"a": 1},
]


def test_a_summary_round_trips_to_the_same_bytes():
    summary = decode(GOOD)
    assert (summary.job, summary.start, summary.end) == ("shop", day(0), day(3))
    assert summary.sketches["s"].names == ("é",)
    assert encode(summary) == GOOD
    assert encode(pickle.loads(pickle.dumps(summary))) == GOOD
    assert decode(payload(None, None)).start is None


@given(
    arrays.arrays(
        st.sampled_from(["<i8", ">i8", "<i4", "<i1", "<u1", "<u8", "<f4", ">f8"]).map(np.dtype),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.booleans(),
)
def test_any_array_round_trips(array, compress):
    container = Container(b"TEST", 1, "test", compress)
    header, read = container.unpack(container.pack({"k": "\ud800"}, {"a": array.T}))
    assert header == {"k": "\ud800"}
    np.testing.assert_array_equal(read["a"], array.T)
    assert read["a"].shape == array.T.shape


@pytest.mark.parametrize("edge", [2**7, 2**15, 2**31, 2**63 - 1])
def test_narrowing_never_wraps(edge):
    container = Container(b"TEST", 1, "test")
    for value in (edge - 1, edge, -edge, -edge - 1):
        assert container.unpack(container.pack({}, {"a": np.array([value])}))[1]["a"][0] == value


def test_a_summary_cut_anywhere_says_so():
    for length in range(len(GOOD)):
        with pytest.raises(FormatError, match="cut short"):
            decode(GOOD[:length])


def test_any_damaged_byte_is_noticed():
    for position in range(len(GOOD)):
        damaged = bytearray(GOOD)
        damaged[position] ^= 1
        for read in (decode, peek):
            with pytest.raises(FormatError):
                read(bytes(damaged))


def test_newer_and_foreign_bytes_name_the_cure():
    with pytest.raises(FormatError, match=r"version 2.*upgrade"):
        decode(sealed(*opened(GOOD), version=2))
    with pytest.raises(FormatError, match="not a hushsketch summary"):
        decode(b'{"user": 1}')


def test_unknown_fields_and_arrays_are_ignored():
    header, blocks = opened(GOOD)
    sketch = header["sketches"][0]
    for part in (
        header,
        header["guarantee"],
        sketch,
        sketch["noise"]["days"][0],
        *header["arrays"],
    ):
        part["from_the_future"] = [1]
    header["arrays"].append(
        {"name": "x", "dtype": "int8", "shape": [1], "codec": "raw", "bytes": 1}
    )
    assert encode(decode(sealed(header, blocks + b"\1"))) == GOOD


def test_any_one_wrong_field_is_refused_or_harmless():
    refused = 0
    for place in places(opened(GOOD)[0]):
        for value in ODD_VALUES:
            try:
                summary = decode(edited(GOOD, place, value))
            except FormatError:
                refused += 1
                continue
            again = encode(summary)
            assert encode(decode(again)) == again
            assert repr(summary).isprintable()
            assert 0 <= peek(again).variance < np.inf
    assert refused > 400


@given(st.binary(max_size=60), st.integers(0, len(GOOD)))
def test_spliced_bytes_under_a_valid_checksum_raise_only_format_errors(noise, position):
    body = GOOD[10:-32]
    spliced = body[:position] + noise + body[position + len(noise) :]
    length = len(body) - len(opened(GOOD)[1])
    with contextlib.suppress(FormatError):
        assert decode(sealed(spliced[:length], spliced[length:])).tier >= 0


@pytest.mark.parametrize(
    "header", [b"", b"[]", b"\xff", b"[" * 100_000, b'{"arrays":[],"x":NaN}', b'{"arrays":[1e999]}']
)
def test_a_header_that_is_no_json_object_is_refused(header):
    with pytest.raises(FormatError, match="doesn't follow the format"):
        decode(sealed(header, b""))


@pytest.mark.parametrize(
    ("shape", "block"),
    [
        ([1], zlib.compress(bytes(10**7))),
        ([2**31, 2**31], zlib.compress(b"")),
        ([-1], zlib.compress(b"a")),
        ([1], zlib.compress(b"a") + b"more"),
        ([1], zlib.compress(b"a")[:-2]),
    ],
    ids=["bomb", "huge", "negative", "trailing", "unfinished"],
)
def test_an_array_must_be_just_what_its_entry_says(shape, block):
    header, blocks = opened(GOOD)
    entry = {"name": "x", "dtype": "int8", "shape": shape, "codec": "zlib", "bytes": len(block)}
    header["arrays"].append(entry)
    with pytest.raises(FormatError):
        decode(sealed(header, blocks + block))


def test_only_compressed_arrays_have_a_largest_size(monkeypatch):
    monkeypatch.setattr("hushsketch.support.packing._MAX_INFLATED_BYTES", 1000)
    state, ones = Container(b"TEST", 1, "state"), np.ones(1000, np.int64)
    assert state.unpack(state.pack({}, {"x": ones}))[1]["x"].tolist() == ones.tolist()
    compressed = Container(b"TEST", 1, "state", compress=True)
    for reader in (state, compressed):
        with pytest.raises(FormatError, match="exceed"):
            reader.unpack(compressed.pack({}, {"x": ones}))


def test_an_unknown_sketch_type_asks_for_an_upgrade_only_when_it_is_used():
    summary = decode(GOOD)
    with pytest.raises(FormatError, match="upgrade"):
        summary["s"]
