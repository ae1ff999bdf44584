import numpy as np
import pytest


@pytest.fixture
def seeded_noise(monkeypatch):
    """Noise of the right distribution from a fixed seed, so that accuracy tests can't flake."""
    rng = np.random.default_rng(0)

    def draw(noise, count):
        if noise.distribution == "gaussian":
            return np.rint(rng.normal(0, noise.scale, count)).astype(np.int64)
        chance = -np.expm1(-1 / noise.scale)
        return rng.geometric(chance, count) - rng.geometric(chance, count)

    monkeypatch.setattr("hushsketch.privacy.mechanisms.noise.sample_noise", draw)
