from collections import Counter

import numpy as np

from hushsketch.core.events import Events, Keys
from hushsketch.ingest.batch import Parsed
from hushsketch.pipeline.bounding import LOCAL_SHARDS, BoundingStage
from hushsketch.support.instants import FOREVER
from hushsketch.support.store import MemoryStore
from tests.jobs.support import hourly
from tests.pipeline.support import EVERY_TYPE, at, design_of

COUNTS = {"type": "frequency", "key": "k", "width": 1024, "sample": 1024}
WEIGHTS = {**COUNTS, "weight": "x", "max_weight": 1e4}
SKETCHES = {**EVERY_TYPE, "keys": {**COUNTS, "top_keys": True}, "weights": WEIGHTS}


def limited(sketches, limit, hours=None, per=None, spans=None, **privacy):
    sketches = {name: {**each, "limit": limit} for name, each in sketches.items()}
    time = hourly(hours, **spans or {}) if hours else None
    return design_of(time, {"field": "user", "per": per}, sketches, **privacy)


def parsed(design, users, keys, values=1.0, hours=0.0):
    """As the parser would give them, without the cost of JSON."""
    count = len(users)
    values = np.broadcast_to(np.asarray(values, float), count)
    distinct, places = np.unique(keys, return_inverse=True)
    columns = {"key": Keys.of(map(str, distinct))[places], "weight": values}
    columns["by0"] = columns["key"]
    events = {}
    for name, config in design.job.sketches.items():
        roles = config.columns()
        shaped = {r: values[:, None] if hasattr(roles[r], "dimension") else values for r in roles}
        events[name] = Events({role: columns.get(role, shaped[role]) for role in roles})
    mixed = np.asarray(users, np.uint64)[:, None] * np.array([2**64 - 59, 2**63 - 25], np.uint64)
    times = (at(0) + np.broadcast_to(hours, count) * 3_600_000).astype(np.int64)
    usable = dict.fromkeys(events, np.ones(count, bool))
    return Parsed(times * design.schedule.dated, mixed ^ mixed >> 29, events, usable)


def windows(design, *batches, shards=1):
    """Each window's exact sketches."""
    return {
        n: each for (tier, n), each in spans(design, *batches, shards=shards).items() if not tier
    }


def spans(design, *batches, shards=1):
    """By tier and number, in a job that has either limits or `max_events`."""
    limiters = BoundingStage(design, MemoryStore(), Counter(), LOCAL_SHARDS[:shards])
    for batch in batches:
        limiters.add(batch)
    return by_span(limiters.close(FOREVER))


def by_span(closed):
    return {(state.route.tier or 0, number): state.sketches for number, state in closed}


def plain(sketches):
    return {
        (name, label): array.tolist()
        for name, sketch in sketches.items()
        for label, array in sketch.state().items()
    }
