"""Real summaries of a small job, with so large an epsilon that the answers are known."""

import json
from functools import cache

from hushsketch import load_job
from hushsketch.ingest.batch import Records
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design
from hushsketch.support.instants import to_millis
from tests.seeding import seeded
from tests.summary.made_up import day

ODD_KEY = "[red]\x1b[2J:smile:"
SKETCHES = {
    "items": {"type": "frequency", "key": "item", "top_keys": True, "width": 1024, "sample": 1024},
    "sizes": {"type": "workload", "attributes": {"size": {"values": [1, 2]}}, "queries": "cells"},
    "shapes": {
        "type": "density",
        "fields": ["size"],
        "features": 32,
        "label": {"field": "size", "values": [1, 2]},
    },
    "spread": {"type": "distance", "fields": ["size"], "bounds": [0, 4], "cells": 4},
}


@cache
@seeded("payloads")
def payloads(dated=True):
    """On day d of four, key "a" comes 30 (d + 1) times with size 1, and ODD_KEY 40 with size 2."""
    time = {"start": day(0), "end": day(4), "window": "1d", "rollups": ["2d"]} if dated else None
    privacy = {"epsilon": 1e6, "delta": 1e-6, "unit": "event"}
    job = {"name": "shop", "source": "-", "sink": "-", "time": time, "privacy": privacy}
    pipeline = InlinePipeline(Design.of(load_job(job, sketches=SKETCHES)))
    for number in range(4):
        events = [{"item": "a", "size": 1}] * 30 * (number + 1) + [
            {"item": ODD_KEY, "size": 2}
        ] * 40
        values = [json.dumps(event).encode() for event in events]
        pipeline.add(Records.of(values, [to_millis(day(number))] * len(values)))
    return [release.summary for release in pipeline.seal()]


def write(folder, summaries, first=0):
    for number, summary in enumerate(summaries, first):
        (folder / "partial").write_bytes(summary)
        (folder / "partial").rename(folder / f"{number}.hush")
    return str(folder)
