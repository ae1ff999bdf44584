"""Wires the operators together: read, mark, ingest, cap, release, publish."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from pyflink.common import Types
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.table import Table

from hushsketch.config.job import Job
from hushsketch.config.loading import load_fed_job, load_job
from hushsketch.operators.bridge import Bridge, is_restoring, java
from hushsketch.operators.downstream import Summarized
from hushsketch.operators.functions import (
    CAP_SHARDS,
    CapFunction,
    IngestFunction,
    ReleaseFunction,
)
from hushsketch.operators.internals import is_takeover, java_peer
from hushsketch.operators.journal import Journal
from hushsketch.operators.launch import Launch, Source
from hushsketch.operators.messages import target_of
from hushsketch.operators.public_files import send_public_files
from hushsketch.operators.row_input import as_records
from hushsketch.operators.sources import read_records, read_source
from hushsketch.operators.worker import byte_arrays
from hushsketch.privacy.publication.design import Design
from hushsketch.support.errors import JobError


def summarize(
    env: StreamExecutionEnvironment,
    job: Job | str | Path | Mapping[str, Any],
    records: DataStream | Table | None = None,
    *,
    backfill: bool = False,
    skip_until: datetime | None = None,
) -> Summarized:
    """Adds a hushsketch job to your own PyFlink job, which must have checkpoints on.

    Args:
        env: The environment to add it to.
        job: A job file's path, a mapping of the same settings, or the result of `hs.load_job`.
        records: An insert-only Table, a stream of typed rows, or a stream of JSON records as
            strings or bytes. The job's fields name columns, and it needs no `source`.
        backfill: Whether to release windows that are already over, as `--backfill` does.
        skip_until: Leaves the unpublished windows before it as a gap, as `--skip-until` does.

    Returns:
        A handle, which gives the published summaries and their answers to the rest of your job.

    Raises:
        JobError: The job, a column, a type or a Flink setting is wrong. Nothing has been written.

    Example:
        pages = summarize(env, "pages.yaml", t_env.sql_query("SELECT * FROM visits WHERE human"))
        pages.answers(t_env, "pages", "top:10").execute_insert("dashboard")
    """
    load = load_job if records is None else load_fed_job
    design = Design.of(job if isinstance(job, Job) else load(job))
    bridge = Bridge(env, design.job.name)
    bridge.take_firewalled(design.job.flink.options)
    if records is None:
        source = Source.check(design, backfill, skip_until)
    else:
        source = Source.own(design, backfill, is_restoring(env), skip_until)
        records = as_records(design.job, records)
        if not java_peer(records).getExecutionEnvironment().equals(java_peer(env)):
            raise JobError("records: they belong to another environment; build them from `env`")
    # The first step that writes: it creates the ledger.
    launch = Launch.check(design, source, is_takeover(env))
    return Summarized(env, launch, _wire(bridge, launch, records))


def assemble(
    env: StreamExecutionEnvironment, launch: Launch, journal: Journal | None = None
) -> None:
    _wire(Bridge(env, launch.design.job.name), launch, journal=journal)


def _wire(
    bridge: Bridge,
    launch: Launch,
    records: DataStream | None = None,
    journal: Journal | None = None,
) -> DataStream:
    design, clock, workers = launch.design, launch.clock, bridge.env.get_parallelism()
    send_public_files(bridge.env, design)
    if design.job.text_columns:
        bridge.allow_slow_checkpoints()
    if records is None:
        batches = read_source(bridge, launch, workers)
    else:
        batches = read_records(records, clock)
    dealt = isinstance(launch.source.address, Path)
    parsers = workers if dealt else java_peer(batches).getParallelism()
    stream = bridge.mark(batches, parsers).process(IngestFunction(design, clock), byte_arrays())
    stream.name("ingest").set_parallelism(parsers)
    if design.job.privacy.unit:
        keys = list(java().Streams.keyOfEachGroup(CAP_SHARDS))
        sharded = stream.key_by(lambda message: keys[target_of(message)], Types.INT())
        stream = sharded.process(CapFunction(design), byte_arrays())
        stream.name("cap").uid(f"{bridge.id}/cap")
        stream.set_parallelism(min(workers, CAP_SHARDS)).set_max_parallelism(CAP_SHARDS)
    merged = stream.key_by(lambda message: 0, Types.INT())
    releases = merged.process(ReleaseFunction(design, clock, journal), byte_arrays())
    releases.name("release").uid(f"{bridge.id}/release").set_parallelism(1)
    return bridge.publish(
        releases, launch.sink, launch.terms, journal, launch.holding, launch.outlook
    )
