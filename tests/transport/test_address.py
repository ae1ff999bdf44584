from pathlib import Path

import pytest

from hushsketch.support.errors import JobError
from hushsketch.transport.address import KafkaAddress, parse_address


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("kafka://localhost:9092/orders", KafkaAddress("localhost:9092", "orders")),
        ("KAFKA://a, b:1/x.Y_z-1/", KafkaAddress("a:9092,b:1", "x.Y_z-1")),
        ("kafka://[::1]:19092/t", KafkaAddress("[::1]:19092", "t")),
        ("out/kafka", Path("out/kafka")),
        ("out/a@b?c", Path("out/a@b?c")),
        ("~/out", Path.home() / "out"),
        ("file:///data/my%20sink", Path("/data/my sink")),
        (Path("out"), Path("out")),
    ],
)
def test_addresses(uri, expected):
    assert parse_address(uri) == expected
    assert parse_address(str(expected)) == expected


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("", "not an address"),
        ("s3://bucket/sink", "s3:// addresses aren't supported"),
        ("kafka://host:9092", "names no topic"),
        ("kafka:///topic", "host and port"),
        (Path("kafka://host:9092/topic"), "host and port"),
        ("kafka://host:99999/topic", "host and port"),
        ("kafka://host:9092/a/b", "invalid topic"),
        ("kafka://host:9092/..", "invalid topic"),
        ("kafka://host:9092/" + "x" * 250, "invalid topic"),
    ],
)
def test_bad_addresses(uri, message):
    with pytest.raises(JobError, match=message):
        parse_address(uri)


@pytest.mark.parametrize(
    "uri",
    [
        "kafka://user:hunter2@host:9092/t",
        "kafka://user:1/hunter2@host/t",
        "kafka://host/t?password=hunter2",
        "kafka+ssl://user:hunter2@host/t",
    ],
)
def test_credentials_are_refused_and_not_repeated(uri):
    with pytest.raises(JobError) as refusal:
        parse_address(uri)
    assert "hunter2" not in str(refusal.value)
