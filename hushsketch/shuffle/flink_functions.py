"""The shuffle model's analyzer on Flink: decrypt and count in parallel, add up, publish."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pyflink.common import Types
from pyflink.datastream import (
    KeyedProcessFunction,
    ProcessFunction,
    RuntimeContext,
    StreamExecutionEnvironment,
)

from hushsketch.core.summary import encode
from hushsketch.operators import messages
from hushsketch.operators.bridge import Bridge
from hushsketch.operators.journal import Journal
from hushsketch.operators.sources import read_kafka
from hushsketch.operators.worker import byte_arrays, keyed_store
from hushsketch.pipeline.clock import Clock
from hushsketch.privacy.publication.claims import Release
from hushsketch.shuffle.analyzer import MessageCounter, Tally, sink_terms, summarise
from hushsketch.shuffle.chunk import Manifest
from hushsketch.shuffle.round import Round
from hushsketch.shuffle.service import chunk_of, claim_for, window
from hushsketch.transport.address import KafkaAddress


def analyze(
    env: StreamExecutionEnvironment,
    round: Round,
    manifest: Manifest,
    source: KafkaAddress,
    sink: str,
    key_file: Path | None,
    journal: Journal | None = None,
) -> None:
    """`source` already holds the whole output that `manifest` describes."""
    bridge, workers = Bridge(env, round.name), env.get_parallelism()
    opens, closes = window(round)
    # A live clock whose end has passed reads up to the topic's present end, and stops.
    clock = Clock(live=True, first=opens, end=closes, origin=opens, tick=closes - opens)
    batches = bridge.mark(read_kafka(bridge, source, clock, readers=1), workers)
    tallies = batches.process(CountFunction(round, manifest, key_file), byte_arrays()).name("count")
    merged = tallies.key_by(lambda tally: 0, Types.INT())
    releases = merged.process(SummariseFunction(round, journal), byte_arrays())
    releases.name("summarise").uid(f"{bridge.id}/summarise").set_parallelism(1)
    bridge.publish(releases, sink, sink_terms(round), journal)


class CountFunction(ProcessFunction):
    """Has no state. The key is read on the worker, so it never enters the job graph."""

    def __init__(self, round: Round, manifest: Manifest, key_file: Path | None) -> None:
        self._round = round
        self._manifest = manifest
        self._key_file = key_file

    def open(self, runtime_context: RuntimeContext) -> None:
        self._counter = MessageCounter(self._round, self._key_file)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[bytes]:
        kind, _, body = messages.unpack(value)
        if kind is not messages.Kind.RECORDS:
            return
        records = messages.records_of(body)
        for start, end in pairwise([0, *records.lengths.cumsum()]):
            chunk = chunk_of(self._round, records.data[start:end].tobytes())
            if chunk and chunk.manifest == self._manifest:
                yield self._counter.count(chunk).to_bytes()


class SummariseFunction(KeyedProcessFunction):
    """Has one key. Emits the release when the last missing chunk has been counted."""

    def __init__(self, round: Round, journal: Journal | None) -> None:
        self._round = round
        self._journal = journal

    def open(self, runtime_context: RuntimeContext) -> None:
        self._store = keyed_store(runtime_context)

    def process_element(self, value: bytes, ctx: Any) -> Iterator[bytes]:
        total = Tally.from_bytes(value)
        if saved := self._store.get("tally"):
            before = Tally.from_bytes(saved)
            if before.complete:
                return
            total = before.plus(total)
        self._store.put("tally", total.to_bytes())
        if total.complete:
            if self._journal:
                self._journal.record_counts({"unreadable": total.unreadable})
            summary = encode(summarise(self._round, total))
            yield Release(claim_for(self._round, total.manifest), summary).to_bytes()
