"""The `workload` sketch: a batch of count queries W x over a histogram x.

Source. The matrix mechanism, with strategies from Huang Dong's talk "Orthogonal Mechanism for
Answering Batch Queries with Differential Privacy" (2015), and from HDMM (McKenna, Miklau, Hay and
Machanavajjhala 2018). The integer strategy A is chosen from the job file alone (`planning/`).
Where x would be too large, `tables/` keeps only the tables that the queries read.

    release  y = A x + z, for independent noise z of variance v
    answer   w . x is estimated by w (A'A)^+ A' y, with variance v w (A'A)^+ w'

Guarantee. An event adds 1 to one cell, so the sensitivity is the largest norm of a column of A. An
answer is unbiased wherever the rows of A span w, and its error doesn't depend on the data.

The papers are cited second-hand.
"""

from hushsketch.core.registry import SketchType

TYPE = SketchType(
    "workload",
    config=f"{__name__}.config:WorkloadConfig",
    sketch=f"{__name__}.sketch:workload_sketch",
    reader=f"{__name__}.reader:WorkloadReader",
    exact=f"{__name__}.exact:WorkloadOracle",
    forecast=f"{__name__}.forecast:forecast",
    report=f"{__name__}.report:WorkloadSection",
    nonlinear=(),
    examples={
        "workload": {"attributes": {"amount": {"range": [0, 16], "bins": 16}}, "queries": "ranges"},
        "residual": {
            "attributes": {
                "amount": {"range": [0, 16], "bins": 16},
                "side": {"values": ["a", "b", "c"]},
                "grade": {"edges": [0, 1, 5]},
            },
            "queries": {"marginals": 2, "prefixes": ["amount"]},
            "strategy": "residual",
        },
    },
)
