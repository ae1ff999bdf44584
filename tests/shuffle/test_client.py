import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from hushsketch.shuffle import Round, make_envelope, randomness
from hushsketch.shuffle import messages as wire
from hushsketch.shuffle.encryption import load_key
from hushsketch.support.errors import InputError
from tests.shuffle.rounds import VECTOR, keys_in, small_round

GOLDEN = Path(__file__).parents[1] / "golden"
# VECTOR in class "y", with its noise. The private keys are 32 bytes of 1, and of 2.
GOLDEN_CELLS = [4, 4, 6, 6, 8, 8, 9]
GOLDEN_CHANCES = [0.0, 0.896, 0.653, 0.0]


def cells_in(round, envelope):
    return wire.read_messages(round, wire.unseal(round, b"a", envelope, None))


@pytest.mark.parametrize("kernel", ["gaussian", "inner-product"])
@pytest.mark.parametrize("vector", [VECTOR, (0, 0, 0), (1e308, -1e308, 1e308), (1e-320, 0, 0)])
def test_any_vector_sets_distinct_cells_of_its_own_row(monkeypatch, kernel, vector):
    round = small_round(kernel=kernel, labels=["x", "y", "z"])
    monkeypatch.setattr(randomness, "poisson", lambda mean: 0)
    cells = cells_in(round, make_envelope(round, "a", vector, "y"))
    cells = cells[cells != wire.BLANK]
    width = round.layout.bits
    assert len(set(cells)) == len(cells)
    assert set(cells // width) == {1}
    assert 2 * width - 1 in cells


def test_noise_is_cut_at_its_own_room_whatever_the_bits(monkeypatch):
    round = small_round()
    monkeypatch.setattr(randomness, "poisson", lambda mean: 10**6)
    for bit in (False, True):
        monkeypatch.setattr(randomness, "coins", lambda chances, b=bit: np.full(chances.shape, b))
        cells = cells_in(round, make_envelope(round, "a", VECTOR))
        assert len(cells) == round.slots
        assert (cells != wire.BLANK).sum() == round.noise_room + bit * round.layout.bits


def test_envelopes_have_one_size_and_messages_share_nothing(tmp_path):
    round = small_round(**keys_in(tmp_path))
    key = load_key(tmp_path / "shuffler", round.shuffler_key, "shuffler")
    names = ["a", "b" * 300, "ü"]
    envelopes = {name: make_envelope(round, name, np.full(3, len(name) - 1)) for name in names}
    assert {len(envelope) for envelope in envelopes.values()} == {wire.envelope_bytes(round)}
    messages = np.vstack([wire.unseal(round, n.encode(), e, key) for n, e in envelopes.items()])
    for part in (messages[:, :32], messages[:, 32:]):
        assert len(np.unique(part, axis=0)) == 3 * round.slots


def test_neither_key_alone_reads_an_envelope(tmp_path):
    round = small_round(**keys_in(tmp_path))
    shuffler = load_key(tmp_path / "shuffler", round.shuffler_key, "shuffler")
    analyzer = load_key(tmp_path / "analyzer", round.analyzer_key, "analyzer")
    envelope = make_envelope(round, "a", VECTOR)
    assert wire.unseal(round, b"a", envelope, analyzer) is None
    messages = wire.unseal(round, b"a", envelope, shuffler)
    assert (wire.read_messages(round, messages, shuffler) == wire.UNREADABLE).all()
    assert (wire.read_messages(round, messages, analyzer) != wire.UNREADABLE).all()


@pytest.mark.parametrize(
    "vector", [(1, 2), [VECTOR], (math.nan, 0, 0), (math.inf, 0, 0), "secret", None, (10**400,) * 3]
)
def test_a_bad_vector_is_refused_without_being_repeated(vector):
    with pytest.raises(InputError, match=r"^this round takes a vector of 3 finite numbers$"):
        make_envelope(small_round(), "a", vector)


def test_labels_are_keys_from_the_public_list():
    round = small_round(labels=[1, "b"])
    assert all(make_envelope(round, "a", VECTOR, label) for label in (1, 1.0, "1", np.int8(1)))
    for label in ("secret", None, [1]):
        with pytest.raises(InputError, match=r"labels 1, b$"):
            make_envelope(round, "a", VECTOR, label)
    with pytest.raises(InputError, match="no classes"):
        make_envelope(small_round(), "a", VECTOR, 1)


def test_the_golden_envelope_opens_to_its_cells():
    round = Round.load(GOLDEN / "shuffle-round-v1.json")
    shuffler, analyzer = (X25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2))
    envelope = (GOLDEN / "shuffle-envelope-v1.bin").read_bytes()
    cells = wire.read_messages(round, wire.unseal(round, b"golden", envelope, shuffler), analyzer)
    assert cells.tolist() == [*GOLDEN_CELLS, *[wire.BLANK] * (round.slots - len(GOLDEN_CELLS))]
    assert round.layout.chances(np.array(VECTOR)) == pytest.approx(GOLDEN_CHANCES, abs=1e-4)


def test_a_client_loads_no_flink_kafka_numba_or_text_model():
    script = (
        "import sys; from hushsketch.shuffle import Round, make_envelope;"
        f"make_envelope(Round.load(sys.argv[1]), 'a', {VECTOR}, 'y');"
        "print(*{'pyflink', 'kafka', 'numba', 'onnxruntime', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, GOLDEN / "shuffle-round-v1.json"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.split() == []
