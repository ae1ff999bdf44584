"""The local engine: the same stages as on Flink, in a loop."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hushsketch.ingest.batch import Records
from hushsketch.ingest.files import read_chunks
from hushsketch.ingest.folders import files_of
from hushsketch.jobs.local_state import LocalState, Position
from hushsketch.jobs.observer import Observer
from hushsketch.jobs.topic_feed import read_sealed
from hushsketch.operators.launch import Launch
from hushsketch.pipeline.bounding import LOCAL_SHARDS
from hushsketch.pipeline.inline import InlinePipeline
from hushsketch.pipeline.outlook import Lookout
from hushsketch.pipeline.resuming import take_over
from hushsketch.pipeline.seals import Bound, PartitionSeals, Start, TopicSeals
from hushsketch.privacy.publication.claims import Release
from hushsketch.support.instants import BEGINNING, FOREVER
from hushsketch.transport.publisher import Publisher

_WINDOWS_PER_COMMIT = 16
_SHARD_BYTES, _SHARD_WINDOW_BYTES = 64 << 20, 1 << 20  # of a file


def run_local(launch: Launch, state: LocalState, observer: Observer) -> None:
    """A release is published only once it is committed, with the state that it leaves behind."""
    design, saved, closed = launch.design, state.position, BEGINNING
    counts = saved["counts"] if saved else {}
    take_over(design, state, launch.clock, counts, saved["sealed"] if saved else None)
    # What a unit has spent is saved in its shard, so a resumed run keeps their number.
    shards = saved.get("shards", len(LOCAL_SHARDS)) if saved else _shards_for(launch)
    pipeline = InlinePipeline(design, launch.clock, state, LOCAL_SHARDS[:shards])
    pipeline.counts.update(counts)
    observer.counted(pipeline.counts)  # it goes on changing
    seals, lookout = _seals(launch, saved), Lookout(launch.outlook)
    is_file = isinstance(launch.source.address, Path)
    # Otherwise a rerun releases the rest from the file alone.
    resumable = not is_file or design.job.privacy.unit or design.schedule.running
    # A live run's start is saved too, or a stop in its first window would lose that window.
    start_is_unsaved = launch.clock.live and not saved
    with launch.open_publisher() as publisher:
        publish_pending(state, publisher, observer, lookout)
        for batch, sealed in _feed(launch, saved, seals):
            if batch is not None:
                pipeline.add(batch, sealed)
            elif sealed > closed:
                closed = sealed
                position = _position(sealed, seals, pipeline.counts, shards) if resumable else None
                while (due := _due(pipeline, sealed)) or start_is_unsaved:
                    start_is_unsaved = False
                    if position:
                        pipeline.save()
                    state.commit(due, position)
                    publish_pending(state, publisher, observer, lookout)


def _shards_for(launch: Launch) -> int:
    """Each costs milliseconds in each window, however few events it has.

    Their number may depend on the data only because it leaves no trace in what is published.
    """
    if not isinstance(address := launch.source.address, Path):
        return len(LOCAL_SHARDS)
    schedule, size = launch.design.schedule, sum(file.stat().st_size for file in files_of(address))
    windows = schedule.window_at(schedule.end - 1) - schedule.window_at(schedule.start) + 1
    per_shard = min(_SHARD_BYTES, windows * _SHARD_WINDOW_BYTES)
    # Rounded at random, so that no known size lets one record lengthen the whole run.
    return min(max((size + secrets.randbelow(per_shard)) // per_shard, 1), len(LOCAL_SHARDS))


def _due(pipeline: InlinePipeline, sealed: int) -> list[bytes]:
    return [release.to_bytes() for release in pipeline.seal(sealed, _WINDOWS_PER_COMMIT)]


def publish_pending(
    state: LocalState, publisher: Publisher, observer: Observer, lookout: Lookout | None = None
) -> None:
    for pending in state.pending():
        release = Release.from_bytes(pending)
        outcome, claim = publisher.publish(release), release.claim
        observer.released(claim.tier, claim.start, claim.end, outcome.name)
        if lookout and (remark := lookout.remark(claim, outcome, publisher.claims)):
            observer.remark(remark)


def _position(sealed: int, seals: TopicSeals, counts: Mapping[str, int], shards: int) -> Position:
    places = [
        [number, each.offset, each.sealed, *each.pending]
        for number, each in seals.partitions.items()
    ]
    history = {str(number): each.start[1:] for number, each in seals.partitions.items()}
    topic = {"topic": seals.topic_id, "partitions": places, "history": history}
    return {"sealed": sealed, "counts": counts, "shards": shards, **topic}


def _seals(launch: Launch, saved: Position | None) -> TopicSeals:
    if not saved:
        return TopicSeals(launch.clock, launch.source.starts)
    seals = TopicSeals(replace(launch.clock, first=saved["sealed"]), {})
    seals.topic_id = saved.get("topic")
    for number, offset, sealed, *pending in saved.get("partitions", ()):
        start = Start(offset, *saved.get("history", {}).get(str(number), ()))
        seals.partitions[number] = PartitionSeals(start, sealed)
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
        yield from read_sealed(address, launch.source, launch.design.job, seals)
