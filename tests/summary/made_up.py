"""Summaries of known content, for tests that need no real sketch."""

import hashlib
import json
import struct
from datetime import UTC, datetime, timedelta

import numpy as np

from hushsketch.core.released import Noise, Noisy, Released
from hushsketch.core.sketch import Blueprint
from hushsketch.core.summary import Guarantee, Summary, encode


def day(number):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number)


def payload(first, last, tier=0, *, job="shop", scale=2.0, seed=0, epsilon=1.0, value=1):
    """Counter d holds `value` if the span includes day d, so a sum shows what went into it."""
    days = np.zeros(64, np.int64)
    days[first:last] = value
    blueprint = Blueprint("days", {"seed": seed}, {"weights": np.array([[0.5, -2.0]])})
    released = Released(blueprint, {"days": Noisy(days, (Noise("gaussian", scale),))}, ("é",))
    start, end = (None, None) if first is None else (day(first), day(last))
    return encode(Summary(job, start, end, tier, Guarantee(epsilon, 1e-6), {"s": released}))


def opened(data):
    """The header, and the bytes of the arrays."""
    end = 10 + struct.unpack_from("<I", data, 6)[0]
    return json.loads(data[10:end]), data[end:-32]


def sealed(header, blocks, version=1):
    """Anything at all, with a valid checksum."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    body = struct.pack("<4sHI", b"HUSH", version, len(text)) + text + blocks
    return body + hashlib.sha256(body).digest()


def places(value, place=()):
    """The path to every value inside a header."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


REMOVED = object()


def edited(data, place, value):
    header, blocks = opened(data)
    parent = header
    for key in place[:-1]:
        parent = parent[key]
    if value is REMOVED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return sealed(header, blocks)
