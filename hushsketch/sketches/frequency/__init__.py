"""The `frequency` sketch: any symmetric norm of the keys' totals, from one summary.

Source. Braverman, Manning, Wu and Zhou, "Private Data Stream Analysis for Universal Symmetric Norm
Estimation" (2023): release the large totals one by one and the level sets of the others by size,
and every symmetric norm follows. Here one CountSketch serves for the first, and for the second a
sample of the keys of least hash takes the place of the paper's subsampled streams, which
`universes` adds on request.

State. A `CountSketch` and `LevelSetCounters`, from `sketches/parts`, and a sample of names. Each
may stand alone through `shares`.

Guarantee. The release is private by the sensitivities in `sketch.py`, for any keys and seed. The
paper's (1 + alpha) bound isn't claimed: intervals rest on normal approximations, and are measured.

Reading. `estimators/` puts a band round the excess curve E(t) = sum_k max(|f_k| - t, 0), which
bounds every symmetric norm at once.

The paper is cited second-hand, from the slides of a talk on it.
"""

from hushsketch.core.registry import SketchType

_SMALL = {"key": "item", "width": 1024, "sample": 1024}

TYPE = SketchType(
    "frequency",
    config=f"{__name__}.config:FrequencyConfig",
    sketch=f"{__name__}.sketch:empty_sketch",
    reader=f"{__name__}.reader:FrequencyReader",
    exact=f"{__name__}.exact:FrequencyOracle",
    forecast=f"{__name__}.forecast:forecast",
    report=f"{__name__}.report:FrequencySection",
    probes=f"{__name__}.probes:probes",
    nonlinear=("level_sets", "depths", "holders", "change"),
    examples={
        "frequency": {**_SMALL, "weight": "amount", "max_weight": 3},
        "top_keys": {**_SMALL, "top_keys": True, "name_sample": 1024},
        "level_sets": {**_SMALL, "weight": "amount", "max_weight": 3, "shares": {"level_sets": 1}},
        "segments": {
            **_SMALL,
            "key": ["item", "size"],
            "label": {"field": "shop", "values": [1, 2]},
        },
    },
)
