"""Runs a job on this machine, with either engine."""

from datetime import datetime
from pathlib import Path

from hushsketch.config.job import Job
from hushsketch.jobs.local import publish_pending, run_local
from hushsketch.jobs.observer import Observer
from hushsketch.jobs.workspace import Workspace, open_workspace
from hushsketch.operators.launch import Launch
from hushsketch.runtime.java import java_tool
from hushsketch.support.errors import JobError
from hushsketch.support.instants import from_millis, iso


def run_job(
    job: Job,
    engine: str = "flink",
    observer: Observer | None = None,
    *,
    backfill: bool = False,
    savepoint: Path | None = None,
    fresh: bool = False,
    skip_until: datetime | None = None,
) -> None:
    """Returns when the last window is published. An interrupted run resumes, unless `fresh`."""
    observer = observer or Observer()
    if savepoint and engine != "flink":
        raise JobError("--from-savepoint needs the Flink engine; drop --engine local")
    if savepoint and not (savepoint / "_metadata").is_file():
        raise JobError(f"{savepoint} is not a savepoint; give the folder that holds `_metadata`")
    if engine == "flink":
        java_tool("java")
    launch = Launch.of(job, backfill, skip_until)
    with open_workspace(launch, fresh) as workspace:
        if workspace.is_copy:
            observer.remark("another run is using this sink's state, so this one starts without it")
        resuming = not fresh and _can_resume(launch, workspace, engine, savepoint)
        restore = savepoint or (workspace.latest_checkpoint() if resuming else None)
        if not resuming:
            _publish_leftovers(launch, workspace, fresh)
        if not (resuming or savepoint):
            if launch.is_complete():
                observer.remark(f"nothing to do: skipped {len(launch.claims)} already published")
                return
            # Before --fresh gives up the only state that could go on.
            if delay := launch.delay():
                observer.remark(delay)
            elif launch.clock.live and not backfill:
                observer.remark(_first_window(launch))
        if launch.source.identity is None:
            observer.remark(f"waiting for {job.source}, which doesn't exist yet")
        observer.started(launch.releases())
        workspace.keep_only(restore)
        if not resuming:
            with workspace.local_state() as state:
                state.forget()
        elif not savepoint:
            observer.remark("resuming an unfinished run from its checkpoint (--fresh starts over)")
        workspace.take_for(launch)
        if engine == "local":
            with workspace.local_state() as state:
                run_local(launch, state, observer)
            return
        from hushsketch.jobs.embedded import run_embedded

        run_embedded(launch, workspace, observer, restore)


def _first_window(launch: Launch) -> str:
    schedule = launch.design.schedule
    start, end = map(from_millis, schedule.span(schedule.window_at(launch.first)))
    return f"the first window runs from {iso(start)} to {iso(end)}; earlier records don't count"


def _can_resume(launch: Launch, workspace: Workspace, engine: str, savepoint: Path | None) -> bool:
    """Refuses saved state that this run would lose."""
    checkpoint = workspace.latest_checkpoint()
    with workspace.local_state() as state:
        position = state.position
    if checkpoint and engine == "local":
        raise JobError(
            "an unfinished run on Flink may hold windows that it has yet to write; resume it "
            "without --engine local, or give it up with --fresh"
        )
    if position and engine != "local":
        raise JobError(
            "an unfinished run on the local engine holds this sink's open windows; resume it "
            "with --engine local, or give it up with --fresh"
        )
    if checkpoint and savepoint and savepoint.resolve() != checkpoint.resolve():
        raise JobError(
            "an unfinished run of this sink has a checkpoint of its own; resume it without "
            "--from-savepoint, or add --fresh to replace it with the savepoint"
        )
    if checkpoint or position:
        workspace.require_same_job(launch, on_flink=engine != "local")
    return bool(checkpoint or position)


def _publish_leftovers(launch: Launch, workspace: Workspace, fresh: bool) -> None:
    """What the local engine released and didn't write. The publisher withholds what is outdated."""
    with workspace.local_state() as state:
        if next(state.pending(), None) is None:
            return
        if not workspace.changed_terms(launch):
            with launch.open_publisher() as publisher:
                publish_pending(state, publisher, Observer())
        elif not fresh:
            workspace.require_same_job(launch, on_flink=False)
