"""The `nearest` sketch: each vector votes for its nearest public candidates.

Source. With one vote it is the histogram of Private Evolution (Lin, Gopi, Kulkarni, Nori and
Yekhanin 2024). Topics are a weighted k-means of the candidates that stand clear of the noise.

State. One counter for each class and candidate. An event adds the same amount to k of its class's
counters, so it moves them by sqrt(k) times that, while the votes for its topic move by k times.

Guarantee. Which k they are depends on the event and the public candidates alone (`search.py`).
Under a `limit`, a unit's totals by counter are scaled to it, like those of any keyed sketch.

The paper is cited second-hand.
"""

from hushsketch.core.registry import SketchType

_CANDIDATES = [{"label": f"{x} by {y}", "vector": [x, y]} for x in (-1, 0, 1) for y in (-1, 0, 1)]
_POINTS = {"vector": "x", "dimension": 2, "candidates": _CANDIDATES}

TYPE = SketchType(
    "nearest",
    config=f"{__name__}.config:NearestConfig",
    sketch=f"{__name__}.sketch:empty_sketch",
    reader=f"{__name__}.reader:NearestReader",
    exact=f"{__name__}.exact:NearestOracle",
    forecast=f"{__name__}.forecast:forecast",
    report=f"{__name__}.report:NearestSection",
    probes=f"{__name__}.probes:probes",
    nonlinear=(),
    examples={
        "nearest": _POINTS,
        "shared_votes": {**_POINTS, "votes": 3, "label": {"field": "kind", "values": ["a", "b"]}},
    },
)
