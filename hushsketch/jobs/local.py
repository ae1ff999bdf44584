"""The local engine: the same stages as on Flink, in a loop."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hushsketch.ingest.batch import Records
from hushsketch.ingest.files import read_chunks
from hushsketch.instants import BEGINNING, FOREVER
from hushsketch.jobs.local_state import LocalState, Position
from hushsketch.jobs.observer import Observer
from hushsketch.jobs.topic_feed import read_sealed
from hushsketch.operators.launch import Launch
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.pipeline.limiter import LOCAL_SHARDS
from hushsketch.pipeline.seals import Bound, PartitionSeals, Start, TopicSeals
from hushsketch.privacy.claims import Release
from hushsketch.transport.publisher import Publisher

_WINDOWS_PER_COMMIT = 16


def run_local(launch: Launch, state: LocalState, observer: Observer) -> None:
    """A release is published only once it is committed, with the state that it leaves behind."""
    pipeline = InlinePipeline(launch.design, launch.clock, state, LOCAL_SHARDS)
    saved, closed = state.position, BEGINNING
    pipeline.counts.update(saved["counts"] if saved else {})
    observer.counted(pipeline.counts)  # it goes on changing
    seals = _seals(launch, saved)
    with launch.open_publisher() as publisher:
        publish_pending(state, publisher, observer)
        for batch, sealed in _feed(launch, saved, seals):
            if batch is not None:
                pipeline.add(batch, sealed)
            elif sealed > closed:
                closed = sealed
                # Otherwise a rerun can release the rest from the source alone.
                held = launch.design.job.privacy.unit or launch.design.schedule.running
                position = _position(sealed, seals, pipeline.counts) if held else None
                while due := [r.to_bytes() for r in pipeline.seal(sealed, _WINDOWS_PER_COMMIT)]:
                    if position:
                        pipeline.save()
                    state.commit(due, position)
                    publish_pending(state, publisher, observer)


def publish_pending(state: LocalState, publisher: Publisher, observer: Observer) -> None:
    for pending in state.pending():
        release = Release.from_bytes(pending)
        outcome, claim = publisher.publish(release), release.claim
        observer.released(claim.tier, claim.start, claim.end, outcome.name)


def _position(sealed: int, seals: TopicSeals, counts: Mapping[str, int]) -> Position:
    places = [
        [number, each.offset, each.sealed, *each.pending]
        for number, each in seals.partitions.items()
    ]
    return {"sealed": sealed, "counts": counts, "topic": seals.topic_id, "partitions": places}


def _seals(launch: Launch, saved: Position | None) -> TopicSeals:
    if not saved:
        return TopicSeals(launch.clock, launch.source.starts)
    seals = TopicSeals(replace(launch.clock, first=saved["sealed"]), {})
    seals.topic_id = saved.get("topic")
    for number, offset, sealed, *pending in saved.get("partitions", ()):
        seals.partitions[number] = PartitionSeals(Start(offset), sealed)
        seals.partitions[number].pending.extend(Bound(*bound) for bound in pending)
    return seals


def _feed(
    launch: Launch, saved: Position | None, seals: TopicSeals
) -> Iterator[tuple[Records | bytes | None, int]]:
    address = launch.source.address
    assert address is not None
    if saved:
        yield None, saved["sealed"]
        if saved["sealed"] >= launch.clock.end:
            return
    if isinstance(address, Path):
        yield from ((chunk, BEGINNING) for chunk in read_chunks(address, launch.design.job))
        yield None, FOREVER
    else:
        yield from read_sealed(address, launch.source, seals, launch.design.job.input)
