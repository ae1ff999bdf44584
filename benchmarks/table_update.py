"""A count, a sum and a mean with a filter, in process, beside PipelineDP's local backend.

Both protect users and find the keys privately. hushsketch starts from an Arrow table, and
PipelineDP from tuples.
"""

import argparse

import numpy as np
import pyarrow as pa
from pipeline_dp import Metrics

import hushsketch as hs
from benchmarks import people
from benchmarks.metering import print_rates
from benchmarks.streams import Stream

_MEASURES = {
    "lines": {"count": "events"},
    "total": {"sum": "n", "limit": 30},
    "usual": {"mean": "n", "bounds": [0, 9]},
}
_SPEC = {
    "where": "n > 0",
    "privacy": {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user"}},
    "sketches": {"items": {"type": "table", "by": "item", "limit": 4, "measures": _MEASURES}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    events, rng = parser.parse_args().events, np.random.default_rng(2)
    keys = [f"product-{key}" for key in np.concatenate(list(Stream(events).key_numbers()))]
    users, values = rng.integers(0, events // 10, events), rng.integers(0, 10, events)
    table = pa.table({"user": users, "item": keys, "n": values})
    rows = list(zip(users.tolist(), keys, values.tolist(), strict=True))

    def ours() -> object:
        return hs.Summarizer(_SPEC).update(table).release()

    def theirs() -> object:
        return people.pipeline_dp_answers(
            [row for row in rows if row[2] > 0],
            None,
            metrics=[Metrics.COUNT, Metrics.SUM, Metrics.MEAN],
            max_partitions_contributed=10,
            max_contributions_per_partition=2,
            min_value=0,
            max_value=9,
        )

    ours()  # loads the kernels
    print_rates(events, {"hushsketch": ours, "PipelineDP": theirs})


if __name__ == "__main__":
    main()
