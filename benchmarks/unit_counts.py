"""Counts under a per-user cap, in process, beside PipelineDP's local backend.

hushsketch starts from JSON bytes, and PipelineDP from parsed tuples. PipelineDP asks for a `dill`
that PyFlink's Beam refuses, so install it with: pip install --no-deps pipeline-dp python-dp
"""

import argparse
from collections.abc import Callable, Sequence

import numpy as np
import pipeline_dp

from benchmarks.metering import print_rates
from benchmarks.streams import Stream
from hushsketch.config.loading import load_job
from hushsketch.ingest.batch import Records
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.privacy.publication.design import Design

_CAP = 5
_BATCH = 80_000
_JOB = {
    "name": "units",
    "source": "memory",
    "sink": "memory",
    "privacy": {"epsilon": 1, "delta": 1e-6, "unit": {"field": "user", "max_events": _CAP}},
    "sketches": {"items": {"type": "frequency", "key": "item", "top_keys": True}},
}


def _hushsketch(rows: list[tuple[int, str]]) -> Callable[[], object]:
    values = [f'{{"user":{user},"item":"{item}"}}'.encode() for user, item in rows]
    batches = [Records.of(values[at : at + _BATCH]) for at in range(0, len(values), _BATCH)]

    def count() -> object:
        pipeline = InlinePipeline(Design.of(load_job(_JOB)))
        for batch in batches:
            pipeline.add(batch)
        return list(pipeline.seal())

    count()  # loads the kernels
    return count


def _pipeline_dp(rows: list[tuple[int, str]]) -> Callable[[], object]:
    def count() -> object:
        accountant = pipeline_dp.NaiveBudgetAccountant(total_epsilon=1, total_delta=1e-6)
        params = pipeline_dp.AggregateParams(
            metrics=[pipeline_dp.Metrics.COUNT],
            noise_kind=pipeline_dp.NoiseKind.GAUSSIAN,
            max_partitions_contributed=_CAP,
            max_contributions_per_partition=1,
        )
        extractors = pipeline_dp.DataExtractors(
            privacy_id_extractor=lambda row: row[0],
            partition_extractor=lambda row: row[1],
            value_extractor=lambda row: 1,
        )
        engine = pipeline_dp.DPEngine(accountant, pipeline_dp.LocalBackend())
        counts = engine.aggregate(rows, params, extractors)
        accountant.compute_budgets()
        return list(counts)

    return count


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    events = parser.parse_args(argv).events
    keys = np.concatenate(list(Stream(events).key_numbers())).tolist()
    users = np.random.default_rng(2).integers(0, events // 10, events).tolist()
    rows = [(user, f"product-{key}") for user, key in zip(users, keys, strict=True)]
    print_rates(events, {"hushsketch": _hushsketch(rows), "PipelineDP": _pipeline_dp(rows)})


if __name__ == "__main__":
    main()
