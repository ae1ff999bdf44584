from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from hushsketch.core.summary import encode
from hushsketch.shuffle import messages as wire
from hushsketch.shuffle import run_in_process
from hushsketch.shuffle import shuffler as shuffling
from hushsketch.shuffle.analyzer import MessageCounter, Tally, summarise
from hushsketch.shuffle.chunk import Chunk
from hushsketch.shuffle.shuffler import Shuffler
from hushsketch.summary.codec import decode
from hushsketch.support.errors import FormatError
from tests.shuffle.rounds import DEVIATIONS, keys_in, offer_clients, small_round, tally_of

SURE = 1 - 1e-10


def test_every_cell_carries_the_noise_that_the_summary_states():
    """All clients are in class 0, so the other rows are noise alone. More come than needed."""
    round = small_round(dimension=14, labels=list(range(200)), epsilon=20, min_clients=10)
    summary = run_in_process(round, np.ones((25, 14)), [0] * 25)
    noisy = summary.sketches["density"].statistics["features"]
    noise = noisy.values[1:].ravel()
    assert noisy.variance == pytest.approx(25 * round.noise_mean / round.cells)
    assert abs(noise.mean()) < 0.5 + DEVIATIONS * (noisy.variance / noise.size) ** 0.5
    low, high = stats.chi2.ppf([1e-11, 1 - 1e-11], noise.size) / noise.size
    assert 1 / 1.3 < low < noise.var() / noisy.variance < high < 1.3


@pytest.mark.parametrize("kernel", ["gaussian", "inner-product"])
def test_densities_and_classes_come_back_through_the_format(kernel):
    generator = np.random.default_rng(0)
    centres = np.eye(8)[:2] * 0.8
    labels = np.arange(1500) % 3 // 2
    points = centres[labels] + generator.normal(0, 0.05, (1500, 8))
    round = small_round(kernel=kernel, dimension=8, labels=["a", "b"], min_clients=1500)
    summary = decode(encode(run_in_process(round, points, np.array(["a", "b"])[labels])))
    assert summary.guarantee.model == "shuffle"

    squared = np.square(centres[:, None] - points).sum(axis=2)
    truth = (np.exp(-squared) if kernel == "gaussian" else centres @ points.T).mean(axis=1)
    found = summary["density"].density(centres, confidence=SURE)
    assert ((found.low <= truth) & (truth <= found.high)).all()
    assert found.value == pytest.approx(truth, abs=0.3)
    assert found.value[0] > found.value[1]
    assert summary["density"].classify(centres).tolist() == ["a", "b"]


def test_chunks_count_once_in_any_order(monkeypatch):
    monkeypatch.setattr(shuffling, "CHUNK_BYTES", 400)
    round, outputs = small_round(), []
    for _ in range(2):
        shuffler = Shuffler(round)
        offer_clients(shuffler, 6)
        outputs.append([Chunk.from_bytes(chunk.to_bytes()) for chunk in shuffler.close()])
    chunks, foreign = outputs
    jumbled = Tally.from_bytes(tally_of(round, [chunks[-1], *foreign, *chunks * 2]).to_bytes())
    assert encode(summarise(round, jumbled)) == encode(summarise(round, tally_of(round, chunks)))
    with pytest.raises(FormatError, match="run the shuffler again"):
        summarise(round, tally_of(round, chunks[1:]))
    with pytest.raises(FormatError, match="another round"):
        MessageCounter(small_round(seed=1)).count(chunks[0])
    with pytest.raises(FormatError, match="out of range"):
        Chunk.from_bytes(replace(chunks[0], index=len(chunks)).to_bytes())


def test_a_dishonest_client_adds_at_most_its_slots_and_its_junk_is_counted(tmp_path):
    round = small_round(min_clients=3, **keys_in(tmp_path))
    contents = {
        b"stuffer": wire.write_messages(round, np.full(round.slots, 2)),
        b"no such cell": wire.write_messages(round, np.full(round.slots, round.cells)),
        b"no ciphertext": np.zeros((round.slots, wire.message_bytes(round)), np.uint8),
    }
    shuffler = Shuffler(round, tmp_path / "shuffler")
    for name, messages in contents.items():
        shuffler.offer(name, wire.seal(round, name, messages))
    tally = tally_of(round, shuffler.close(), tmp_path / "analyzer")
    assert tally.counts.tolist() == [0, 0, round.slots, 0]
    assert tally.unreadable == 2 * round.slots
