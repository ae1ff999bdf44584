import json
import warnings
from dataclasses import replace

from hushsketch import BoundingWarning
from hushsketch.config.loading import load_job
from hushsketch.ingest.batch import Records
from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design
from hushsketch.summary.codec import decode
from hushsketch.summary.summaries import Summaries
from hushsketch.support.instants import to_millis
from tests.jobs.support import HOUR, NOISELESS, SKETCHES, START

EVERY_TYPE = {
    **SKETCHES,
    "spread": {"type": "distance", "metric": "l1", "fields": ["x"], "bounds": [0, 16]},
    "shape": {"type": "density", "kernel": "gaussian", "fields": ["x"], "features": 64},
    "cells": {
        "type": "workload",
        "attributes": {"x": {"range": [0, 16], "bins": 8}},
        "queries": "ranges",
    },
}
SMALL = {"keys": {"type": "frequency", "key": "k", "width": 1024, "rows": 3, "sample": 1024}}


def design_of(time=None, unit=None, sketches=SKETCHES, **privacy):
    privacy = {**NOISELESS, "unit": unit or "event", **privacy}
    job = {"name": "test", "source": "in", "sink": "out", "time": time, "privacy": privacy}
    return Design.of(load_job({**job, "sketches": sketches}))


def batch(records):
    return Records.of([json.dumps(record).encode() for record in records])


def at(hours):
    return to_millis(START) + int(hours * HOUR * 1000)


def event(hours, key="a", user=1):
    return {"ts": at(hours), "k": key, "user": user, "x": 1}


def totals(releases):
    """(tier, starting hour, events that were kept) of each release of a noiseless job."""
    return [
        (r.claim.tier, (r.claim.start - at(0)) // (HOUR * 1000), _events_in(r)) for r in releases
    ]


def _events_in(release):
    with warnings.catch_warnings(action="ignore", category=BoundingWarning):
        return round(decode(release.summary)["keys"].total().bounded.value)


def counters(summary):
    return summary.sketches["keys"].statistics["counters"]


def verdicts_of_a_run(design, ledger, start, until):
    """Of a fresh run over these hours, whose claims go into the ledger."""
    clock = replace(Clock.recorded(design), first=at(start))
    for release in InlinePipeline(design, clock).seal(at(until)):
        ledger.add(release.claim)
        yield ledger.verdict(release.claim)


def summaries_of(design, records=()):
    pipeline = InlinePipeline(design)
    pipeline.add(batch(records))
    return Summaries.from_payloads(release.summary for release in pipeline.seal())
