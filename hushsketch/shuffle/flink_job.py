"""Runs the shuffle model's analyzer for one round, on a one-process Flink cluster."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hushsketch.jobs import settings
from hushsketch.jobs.embedded import watch
from hushsketch.jobs.failures import explained
from hushsketch.jobs.jvm import flink_jvm
from hushsketch.jobs.observer import Observer
from hushsketch.operators.journal import Journal
from hushsketch.runtime.java import java_tool
from hushsketch.shuffle.analyzer import sink_terms
from hushsketch.shuffle.encryption import load_key
from hushsketch.shuffle.flink_functions import analyze
from hushsketch.shuffle.round import Round
from hushsketch.shuffle.service import await_output, claim_for, kafka_address
from hushsketch.support.errors import JobError, TransportError
from hushsketch.transport.address import Location, parse_address
from hushsketch.transport.publisher import open_publisher

_CHECKPOINT_MILLIS = 1000
_MOST_WORKERS = 128


@dataclass(frozen=True)
class AnalyzerReport:
    clients: int
    unreadable: int  # messages that didn't decrypt to a cell or a blank


def run_analyzer(
    round: Round,
    source: Location,
    sink: Location,
    key_file: str | os.PathLike[str] | None = None,
    parallelism: int = 1,
    patience: float = 3600,
) -> AnalyzerReport:
    """Waits for the shuffler, and publishes. A rerun needs no state: it gives the same bytes."""
    if not 1 <= parallelism <= _MOST_WORKERS or not patience >= 0:
        raise JobError(f"--parallelism must be 1 to {_MOST_WORKERS}, and --wait at least 0")
    topic, target = kafka_address(source), parse_address(sink)
    target = target.absolute() if isinstance(target, Path) else target
    load_key(key_file, round.analyzer_key, "analyzer")
    key = Path(key_file).absolute() if key_file else None
    java_tool("java")
    open_publisher(target, sink_terms(round)).close()  # fail before the wait, if at all

    manifest = await_output(round, topic, patience)
    chosen = settings.checkpointed(_CHECKPOINT_MILLIS, parallelism)
    scratch = Path(tempfile.mkdtemp(prefix="hushsketch-analyzer-"))
    chosen |= settings.embedded(scratch / "checkpoints", parallelism)
    journal = Journal(scratch)
    with (
        flink_jvm(scratch) as log,
        log.open("rb") as log_file,
        explained("the analyzer failed", f"see {log}, then run it again"),
    ):
        env = settings.environment(chosen)
        analyze(env, round, manifest, topic, str(target), key, journal)
        watch(env.execute_async(round.name), journal, log_file, Observer())
    counts = journal.counts()
    shutil.rmtree(scratch, ignore_errors=True)

    if "unreadable" not in counts:
        raise TransportError(f"{topic} lost messages while they were counted; raise its retention")
    with open_publisher(target, sink_terms(round)) as publisher:
        if claim_for(round, manifest) not in publisher.claims():
            raise JobError(
                f"{target} already holds another summary that starts when this round opens; "
                "give this round a sink of its own"
            )
    return AnalyzerReport(manifest.clients, counts["unreadable"])
