import json
import math

import pytest

from hushsketch.shuffle import Round, create_key
from hushsketch.shuffle.shuffler import Shuffler
from hushsketch.support.errors import FormatError, JobError, SetupError
from tests.shuffle.rounds import keys_in, small_round

SPAN = {"opens": "2030-01-01T00:00:00Z", "closes": "2030-01-02T01:00:00.0004+01:00"}


def test_a_round_survives_its_file(tmp_path):
    round = small_round(labels=["é", 2, 2.5], **SPAN, **keys_in(tmp_path))
    loaded = Round.from_json(round.to_json())
    assert (loaded.id, loaded.to_json()) == (round.id, round.to_json())
    assert loaded.id != small_round(labels=["é", 2, 2.5]).id


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        *(({"epsilon": bad}, "epsilon") for bad in (0, -1, math.nan, math.inf, 1e-5)),
        *(({"delta": bad}, "delta") for bad in (0, -1, 1, math.nan, math.inf)),
        ({"min_clients": 0}, "min_clients"),
        ({"colluders": 5}, "colluders"),
        ({"kernel": "cosine"}, "kernel"),
        ({"dimension": 0}, "dimension"),
        ({"features": 64}, "features"),
        ({"kernel": "gaussian", "features": 33}, "features"),
        ({"kernel": "gaussian", "bandwidth": 0}, "bandwidth"),
        ({"labels": [1, "1"]}, "labels"),
        ({"labels": "abc"}, "labels"),
        ({"shuffler_key": "abc"}, "shuffler_key"),
        ({"shuffler_key": "00" * 32}, "shuffler_key"),
        ({"analyzer_key": "09" * 32}, "shuffler_key"),
        ({"analyzer_key": "09" * 32, "shuffler_key": "09" * 32}, "a key of its own"),
        (SPAN | {"shuffler_key": "09" * 32}, "trust_shuffler"),
        (SPAN | {"trust_shuffler": True}, "shuffler_key"),
        ({"closes": "2001-01-01T00:00Z", "trust_shuffler": True}, "closes"),
    ],
)
def test_bad_settings_are_named(changes, named):
    with pytest.raises(JobError, match=named):
        small_round(**changes)


def test_an_envelope_too_large_for_kafka_is_refused(tmp_path):
    settings = {"dimension": 384, "epsilon": 3.2, **SPAN, **keys_in(tmp_path)}
    with pytest.raises(JobError, match=r"Kafka record.*more clients"):
        small_round(min_clients=10, **settings)
    assert small_round(min_clients=20, **settings).slots * 52 < 1_000_000


def test_colluders_noise_is_not_relied_on():
    assert small_round(min_clients=9, colluders=4).noise_mean == small_round().noise_mean


@pytest.mark.parametrize("setting", ["noise_mean", "noise_room", "min_clients", "epsilon"])
def test_a_client_refuses_a_round_with_too_little_noise(setting):
    fields = small_round().model_dump()
    weakened = Round.model_construct(**fields | {setting: fields[setting] // 2 - 1})
    with pytest.raises(FormatError, match="noise is too little"):
        Round.from_json(weakened.to_json())


def test_damaged_round_files_get_clear_errors():
    text = small_round().to_json()
    fields = json.loads(text)
    for bad in (b"", b"\xff", "[]", "{}", text[:-9], json.dumps(fields | {"density": {}})):
        with pytest.raises(FormatError, match="no valid round file"):
            Round.from_json(bad)
    with pytest.raises(FormatError, match="edited"):
        Round.from_json(json.dumps(fields | {"name": "other"}))
    with pytest.raises(FormatError, match="upgrade"):
        Round.from_json(json.dumps(fields | {"version": 2}))


def test_a_key_is_private_and_never_replaced(tmp_path):
    create_key(tmp_path / "key")
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
    with pytest.raises(SetupError, match="never replaced"):
        create_key(tmp_path / "key")


@pytest.mark.parametrize("name", [None, "analyzer", "absent", "junk"])
def test_a_wrong_key_is_refused_at_once(tmp_path, name):
    round = small_round(**keys_in(tmp_path))
    (tmp_path / "junk").write_text("junk")
    with pytest.raises(SetupError, match="shuffler"):
        Shuffler(round, name and tmp_path / name)
