"""The `density` sketch: the sum of a kernel between any point y and a window's points x.

Source. Noisy sums of random Fourier features are from Wagner, Naamad and Mishra (2023). Projecting
first, and writing smooth kernels as mixtures of exponentials, are from Backurs, Lin, Mahabadi,
Silwal and Tarnawski, "Efficiently Computing Similarities to Private Datasets" (2024).

With m frequencies w drawn from the kernel's spectrum, and F(x) the m pairs (cos w.x, sin w.x),

    sum_x k(x, y) is about (sum_x F(x)) . F(y) / m.

For `inner-product`, F(x) is x cut to unit length, m is 1, and the sum is exact. In up to
three dimensions, `grid/` may take the features' place.

Guarantee. The release is private by the sensitivities in `sketch.py`, for any input and seed. A
density's error of approximation is of order 1 / sqrt(m), and its noise of order 1 / n.

The papers are cited second-hand.
"""

from hushsketch.core.registry import SketchType
from hushsketch.sketches.points import EXAMPLE_POINTS

TYPE = SketchType(
    "density",
    config=f"{__name__}.config:DensityConfig",
    sketch=f"{__name__}.sketch:density_sketch",
    reader=f"{__name__}.reader:DensityReader",
    exact=f"{__name__}.exact:DensityOracle",
    forecast=f"{__name__}.forecast:forecast",
    report=f"{__name__}.report:DensitySection",
    nonlinear=(),
    examples={
        "density": {"kernel": "gaussian", "features": 64, **EXAMPLE_POINTS},
        "grid": {"method": "grid", "bandwidth": 30, **EXAMPLE_POINTS},
        "map": {
            "method": "grid",
            "kernel": "exponential",
            "geographic": True,
            "bandwidth": 1500,
            "fields": ["lon", "lat"],
            "bounds": [[-10, 30], [35, 65]],
            "label": {"field": "kind", "values": ["a", "b"]},
        },
        "inner-product": {
            "kernel": "inner-product",
            "label": {"field": "kind", "values": ["a", "b"]},
            **EXAMPLE_POINTS,
        },
    },
)
