"""Small jobs, and a generated file for them."""

import json

import numpy as np
import yaml

from hushsketch import load_job
from hushsketch.cli.main import main
from hushsketch.privacy.publication.design import Design

SKETCHES = {
    "items": {"type": "frequency", "key": "item", "top_keys": True, "width": 1024, "sample": 1024},
    "spread": {"type": "distance", "fields": ["size"], "bounds": [0, 10], "cells": 16},
    "shapes": {"type": "density", "fields": ["size"], "features": 256},
    "sizes": {
        "type": "workload",
        "attributes": {"size": {"range": [0, 10], "bins": 5}},
        "queries": "cells",
        "strategy": "per-cell",
    },
}
DAYS = {"field": "at", "start": "2025-01-01", "end": "2025-01-05", "window": "1d"}
COUNTS = {"sizes": SKETCHES["sizes"]}


def job_with(sketches=SKETCHES, epsilon=1.0, delta=1e-6, unit=None, **sections):
    privacy = {"epsilon": epsilon, "delta": delta, "unit": unit or "event"}
    job = {"name": "shop", "source": "absent.jsonl", "sink": "absent", "privacy": privacy}
    return job | {"sketches": sketches} | sections


def design_with(*args, **settings):
    return Design.of(load_job(job_with(*args, **settings)))


def orders(count=1200):
    """Over three days, by 100 users. A tenth of the sizes lie beyond 10."""
    random = np.random.default_rng(1)
    return [
        {
            "at": f"2025-01-0{1 + number % 3}T12:00:00Z",
            "user": int(random.integers(100)),
            "item": f"item {min(random.zipf(1.5), 40)}",
            "size": 15.0 if number % 10 == 0 else float(random.integers(10)),
        }
        for number in range(count)
    ]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def command(folder, capsys, name, job, *flags, status=0):
    """What the command prints: standard output and standard error."""
    (folder / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
    assert main([name, str(folder / "job.yaml"), *flags]) == status
    return capsys.readouterr()
