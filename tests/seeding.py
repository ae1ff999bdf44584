"""Makes the noise that a test draws in its own process the same on every run.

The real samplers run, on bytes from a seeded generator in place of the operating system's. So such
a test has no false alarms. `--noise-seed` tries it on other noise, to show that it isn't lucky.

Tests marked `system_noise`, and every command that a test starts, draw true noise. Each of those
says why its chance of a false alarm is under 1e-9.
"""

import hashlib
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from hushsketch.privacy.mechanisms import noise
from hushsketch.shuffle import randomness
from hushsketch.sketches.frequency import name_sample

DRAWING = (noise, randomness, name_sample)
settings = SimpleNamespace(seed=0)


class _Source:
    """The bytes of `Generator.bytes`, drawn in blocks, since a call costs more than its bytes."""

    def __init__(self, digest):
        self._digest, self._left = digest, memoryview(b"")

    @cached_property
    def _generator(self):
        return np.random.PCG64(list(self._digest))

    def urandom(self, count):
        taken = max(-(-count // 4), 1) * 4
        if len(self._left) < taken:
            more = self._generator.random_raw(taken // 8 + 4096)
            self._left = memoryview(b"".join([self._left, more]))
        drawn, self._left = self._left[:count], self._left[taken:]
        return bytes(drawn)


@contextmanager
def seeded(name):
    """Also a decorator, for cached results that any test may be the first to ask for."""
    digest = hashlib.sha256(f"{settings.seed} {name}".encode()).digest()
    source = _Source(digest)
    before = noise.os
    for module in DRAWING:
        module.os = source
    try:
        yield
    finally:
        for module in DRAWING:
            module.os = before
