"""Runs a job on this machine, with either engine."""

from pathlib import Path

from hushsketch.config.design import Design
from hushsketch.config.job import Job
from hushsketch.errors import JobError
from hushsketch.instants import from_millis, iso
from hushsketch.jobs.local import publish_pending, run_local
from hushsketch.jobs.observer import Observer
from hushsketch.jobs.workspace import Workspace, open_workspace
from hushsketch.operators.launch import Launch, Source
from hushsketch.runtime.java import java_tool


def run_job(
    job: Job,
    engine: str = "flink",
    observer: Observer | None = None,
    *,
    backfill: bool = False,
    savepoint: Path | None = None,
    fresh: bool = False,
) -> None:
    """Returns when the last window is published. An interrupted run resumes, unless `fresh`."""
    observer = observer or Observer()
    if savepoint and engine != "flink":
        raise JobError("--from-savepoint needs the Flink engine; drop --engine local")
    if savepoint and not (savepoint / "_metadata").is_file():
        raise JobError(f"{savepoint} is not a savepoint; give the folder that holds `_metadata`")
    if engine == "flink":
        java_tool("java")
    design = Design.of(job)
    launch = Launch.check(design, Source.check(design, backfill))
    with open_workspace(launch) as workspace:
        restore = savepoint or (None if fresh else workspace.latest_checkpoint())
        if restore and engine == "local":
            raise JobError(
                "an unfinished run on Flink may hold windows that it has yet to write; resume it "
                "without --engine local, or give it up with --fresh"
            )
        resuming = _recover_local_run(launch, workspace, engine, fresh or bool(savepoint))
        resuming |= restore is not None
        if not resuming and launch.is_complete():
            observer.remark(f"nothing to do: skipped {len(launch.claims)} already published")
            return
        if launch.source.identity is None:
            observer.remark(f"waiting for {job.source}, which doesn't exist yet")
        if launch.clock.live and not (resuming or backfill):
            observer.remark(_first_window(launch))
        observer.started(launch.releases())
        workspace.keep_only(restore)
        if resuming and not savepoint:
            observer.remark("resuming an unfinished run from its checkpoint (--fresh starts over)")
        if engine == "local":
            with workspace.local_state() as state:
                run_local(launch, state, observer)
            return
        from hushsketch.jobs.embedded import run_embedded

        run_embedded(launch, workspace, observer, restore)


def _first_window(launch: Launch) -> str:
    schedule = launch.design.schedule
    start, end = map(from_millis, schedule.span(schedule.window_at(launch.clock.first)))
    return f"the first window runs from {iso(start)} to {iso(end)}; earlier records don't count"


def _recover_local_run(launch: Launch, workspace: Workspace, engine: str, fresh: bool) -> bool:
    """True if the local engine left state to go on from. Otherwise publishes what it released."""
    with workspace.local_state() as state:
        if state.position and engine != "local" and not fresh:
            raise JobError(
                "an unfinished run on the local engine holds a period's caps or running totals; "
                "resume it with --engine local, or give up the rest of that period with --fresh"
            )
        if state.position and not fresh:
            return True
        state.forget()
        if next(state.pending(), None):
            with launch.open_publisher() as publisher:
                publish_pending(state, publisher, Observer())
        return False
