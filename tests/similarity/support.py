"""Sketches, releases and exact answers for the similarity tests."""

import numpy as np
from scipy.spatial.distance import cdist

from hushsketch.config.loading import load_job
from hushsketch.core.events import Events
from hushsketch.core.registry import open_reader
from hushsketch.core.released import Noisy, Released
from hushsketch.privacy.publication.design import Design

METRICS = ["l1", "l2", "l2-squared", "lp:1.5", "lp:3"]
FOURIER = ["gaussian", "exponential", "laplacian", "inverse-l2", "inverse-l1", "cauchy"]
KERNELS = [*FOURIER, "inner-product"]


def settings_of(function, **more):
    if function in KERNELS:
        return {"type": "density", "kernel": function, **more}
    return {"type": "distance", "metric": function, "bounds": [0, 1], **more}


def job_of(sketch, epsilon=1, delta=1e-6, **more):
    privacy = {"epsilon": epsilon, "delta": delta}
    job = {"name": "test", "source": "in.csv", "sink": "out", "privacy": privacy, **more}
    return load_job({**job, "sketches": {"s": sketch}})


def design_of(function, dimension, epsilon=1, delta=1e-6, classes=None, **more):
    sketch = settings_of(function, vector="x", dimension=dimension, **more)
    if classes:
        sketch["label"] = {"field": "class", "values": list(classes)}
    return Design.of(job_of(sketch, epsilon, delta))


def sketch_of(design, points, labels=None):
    sketch = design.empty_sketches()["s"]
    sketch.update(Events({"vector": points} | ({} if labels is None else {"label": labels})))
    return sketch


def seeded_release(design, sketch, rng):
    """Noise of the declared scales from a seeded generator, so that no accuracy test can flake."""
    noises = design.allowances["s"].noises(sketch.sensitivity())
    statistics = {}
    for name, exact in sketch.statistics().items():
        draw = rng.laplace if noises[name].distribution == "laplace" else rng.normal
        noise = np.rint(draw(0, noises[name].scale, exact.shape)).astype(np.int64)
        statistics[name] = Noisy(exact + noise, (noises[name],))
    return Released(sketch.blueprint, statistics)


def reader_of(design, points, labels=None):
    sketch = sketch_of(design, points, labels)
    return open_reader(seeded_release(design, sketch, np.random.default_rng(1)))


def sums_of(reader, queries, **options):
    method = getattr(reader, "distance_sum", None) or reader.kernel_sum
    return method(queries, **options)


def exact_sums(function, points, queries, bandwidth=1.0):
    if function.startswith("lp:"):
        power = float(function[3:])
        return (cdist(queries, points, "minkowski", p=power) ** power).sum(axis=1)
    if function == "inner-product":
        x, y = (v / np.linalg.norm(v, axis=1)[:, None].clip(min=1) for v in (points, queries))
        return y @ x.sum(axis=0)
    l1, l2 = (cdist(queries, points, name) / bandwidth for name in ("cityblock", "euclidean"))
    pairs = {
        "l1": lambda: l1,
        "l2": lambda: l2,
        "l2-squared": lambda: l2**2,
        "gaussian": lambda: np.exp(-(l2**2)),
        "exponential": lambda: np.exp(-l2),
        "laplacian": lambda: np.exp(-l1),
        "inverse-l2": lambda: 1 / (1 + l2),
        "inverse-l1": lambda: 1 / (1 + l1),
        "cauchy": lambda: 1 / (1 + l2**2),
    }
    return pairs[function]().sum(axis=1)


def covered(estimate, truth):
    return (estimate.low <= truth) & (truth <= estimate.high)


def clusters(count, dimension, classes=3, spread=0.08, seed=0):
    """Points in the unit cube, and their classes."""
    rng = np.random.default_rng(seed)
    centres, labels = rng.uniform(0.1, 0.9, (classes, dimension)), rng.integers(0, classes, count)
    return np.clip(rng.normal(centres[labels], spread), 0, 1), labels
