from collections import Counter

import numpy as np

from hushsketch.config.loading import load_job
from hushsketch.core.events import Events, Keys
from hushsketch.privacy.mechanisms.release import release
from hushsketch.privacy.publication.design import Design


def design_of(epsilon=1.0, delta=1e-6, unit=None, **settings):
    privacy = {"epsilon": epsilon, "delta": delta, "unit": unit or "event"}
    sketches = {"f": {"type": "frequency", "key": "k", **settings}}
    job = {"name": "j", "source": "in.csv", "sink": "out", "privacy": privacy, "sketches": sketches}
    return Design.of(load_job(job))


def events_of(keys, weights=None, units=None):
    columns = {"key": keys if isinstance(keys, Keys) else Keys.of(keys)}
    if weights is not None:
        columns["weight"] = np.array(weights, float)
    hashed = None if units is None else np.array([units, units], np.uint64).T
    return Events(columns, hashed)


def repeated(counts, prefix="k"):
    """Key i, `counts[i]` times."""
    keys = Keys.of(f"{prefix}{i}" for i in range(len(counts)))
    return events_of(keys[np.repeat(np.arange(len(counts)), counts)])


def sketch_of(design, *batches):
    sketch = design.empty_sketches()["f"]
    for batch in batches:
        sketch.update(batch)
    return sketch


def summary_of(design, sketch):
    return release({"f": sketch}, design.allowances, design.job.guarantee, "j")


def reader_of(design, *batches):
    return summary_of(design, sketch_of(design, *batches))["f"]


def zipf_counts(exponent, events, keys, seed=0):
    chances = np.arange(1, keys + 1) ** -exponent
    return np.random.default_rng(seed).multinomial(events, chances / chances.sum())


def name_counts(sketch):
    keys, counts = sketch.candidates()
    return Counter(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
