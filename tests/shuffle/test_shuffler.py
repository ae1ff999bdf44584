import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hushsketch.shuffle import make_envelope
from hushsketch.shuffle import messages as wire
from hushsketch.shuffle import shuffler as shuffling
from hushsketch.shuffle.analyzer import summarise
from hushsketch.shuffle.encryption import load_key
from hushsketch.shuffle.shuffler import Shuffler, Verdict
from hushsketch.support.errors import InputError
from hushsketch.support.instants import to_millis
from tests.shuffle.rounds import (
    DEVIATIONS,
    VECTOR,
    keys_in,
    offer_clients,
    rows_of,
    small_round,
    tally_of,
)

PLAIN = small_round()


@pytest.fixture
def sealed(tmp_path):
    return small_round(opens="2030-01-01T00:00Z", closes="2030-01-02T00:00Z", **keys_in(tmp_path))


def test_bad_envelopes_are_dropped_and_counted(sealed, tmp_path):
    shuffler, closes = Shuffler(sealed, tmp_path / "shuffler"), to_millis(sealed.closes)
    good = make_envelope(sealed, "a", VECTOR)
    cases = [
        (b"a", None, 0, Verdict.MALFORMED),
        (b"a", b"", 0, Verdict.MALFORMED),
        (b"a", good[:-1], 0, Verdict.MALFORMED),
        (b"a", good[:-1] + bytes([good[-1] ^ 1]), 0, Verdict.MALFORMED),
        (b"a", good[:22] + bytes(32) + good[54:], 0, Verdict.MALFORMED),
        (b"a", good[:4] + b"\2\0" + good[6:], 0, Verdict.MALFORMED),
        (None, good, 0, Verdict.MALFORMED),
        (b"copier", good, 0, Verdict.MALFORMED),
        (b"a", good + b"\0", 0, Verdict.OVERSIZED),
        (b"a", make_envelope(PLAIN, "a", VECTOR), 0, Verdict.OTHER_ROUND),
        (b"a", good, closes, Verdict.LATE),
        (b"a", good, closes - 1, Verdict.ACCEPTED),
        (b"a", good, 0, Verdict.REPEATED),
        (b"a", make_envelope(sealed, "a", VECTOR), 0, Verdict.REPEATED),
    ]
    verdicts = [case[3] for case in cases]
    assert [shuffler.offer(*case[:3]) for case in cases] == verdicts
    assert shuffler.verdicts == {verdict: verdicts.count(verdict) for verdict in Verdict}
    offer_clients(shuffler, 4)
    assert len(rows_of(shuffler.close())) == 5 * sealed.slots


@given(st.binary(max_size=40), st.integers(0, 400))
def test_no_envelope_raises_or_adds_more_than_its_slots(junk, place):
    envelope = make_envelope(PLAIN, "a", VECTOR)
    shuffler = Shuffler(PLAIN)
    offer_clients(shuffler, 5)
    verdict = shuffler.offer(b"a", envelope[:place] + junk + envelope[place + len(junk) :])
    chunks = list(shuffler.close())
    assert len(rows_of(chunks)) == (5 + (verdict is Verdict.ACCEPTED)) * PLAIN.slots
    assert tally_of(PLAIN, chunks).unreadable == 0


def test_a_plain_message_that_names_no_cell_spoils_its_envelope():
    messages = wire.write_messages(PLAIN, np.full(PLAIN.slots, PLAIN.cells))
    assert Shuffler(PLAIN).offer(b"a", wire.seal(PLAIN, b"a", messages)) is Verdict.MALFORMED


@pytest.mark.parametrize("encrypted", [False, True])
def test_output_is_the_sorted_multiset_whatever_the_senders_and_order(
    encrypted, sealed, tmp_path, monkeypatch
):
    monkeypatch.setattr(shuffling, "CHUNK_BYTES", 520)
    monkeypatch.setattr("hushsketch.shuffle.sorting._PIECE", 37)
    round = sealed if encrypted else PLAIN
    messages = wire.write_messages(round, np.arange(6 * round.slots) % 7 % round.cells)
    outputs = []
    for seed in range(2):
        shuffler = Shuffler(round, tmp_path / "shuffler")
        for number, part in enumerate(
            np.split(np.random.default_rng(seed).permutation(messages), 6)
        ):
            name = f"{seed}/{number}".encode()
            shuffler.offer(name, wire.seal(round, name, part), seed)
        chunks = list(shuffler.close())
        assert rows_of(chunks) == sorted(row.tobytes() for row in messages)
        assert [chunk.index for chunk in chunks] == list(range(chunks[0].manifest.chunks))
        outputs.append([chunk.messages.tobytes() for chunk in chunks])
    assert outputs[0] == outputs[1]


def test_one_clients_encrypted_messages_are_spread_through_the_output(sealed, tmp_path):
    shuffler = Shuffler(sealed, tmp_path / "shuffler")
    for number in range(5):
        messages = wire.write_messages(sealed, np.full(sealed.slots, int(number == 0)))
        shuffler.offer(bytes([number]), wire.seal(sealed, bytes([number]), messages))
    key = load_key(tmp_path / "analyzer", sealed.analyzer_key, "analyzer")
    cells = wire.read_messages(sealed, next(shuffler.close()).messages, key)
    assert stats.kstest(np.flatnonzero(cells) / len(cells), "uniform").pvalue > 1e-9


@pytest.mark.parametrize("clients", [0, 4])
def test_too_few_clients_release_no_message(clients):
    shuffler = Shuffler(PLAIN)
    offer_clients(shuffler, clients)
    chunks = list(shuffler.close())
    assert rows_of(chunks) == []
    with pytest.raises(InputError, match=f"withheld this round: {clients} clients"):
        summarise(PLAIN, tally_of(PLAIN, chunks))


@pytest.mark.parametrize("clients", [0, 3])
def test_a_top_up_gives_the_full_noise(clients):
    round = small_round(dimension=63, min_clients=20, top_up=True)
    shuffler = Shuffler(round)
    offer_clients(shuffler, clients, np.zeros(63))
    tally = tally_of(round, shuffler.close())
    noise = 20 * round.noise_mean
    assert abs(tally.counts.sum() - clients * 32 - noise) < DEVIATIONS * noise**0.5 + clients * 32
    assert summarise(round, tally)["density"].count().value == clients


def test_a_round_closes_once():
    shuffler = Shuffler(PLAIN)
    shuffler.close()
    assert shuffler.offer(b"a", make_envelope(PLAIN, "a", VECTOR)) is Verdict.LATE
    with pytest.raises(RuntimeError, match="once"):
        shuffler.close()
