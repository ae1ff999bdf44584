"""The Flink engine on this machine: a one-process cluster, watched until the job ends."""

import errno
import os
import shutil
import time
from pathlib import Path
from typing import BinaryIO

from pyflink.common import JobClient

from hushsketch.jobs import settings
from hushsketch.jobs.failures import FlinkDied, explained
from hushsketch.jobs.flink_log import FlinkLog
from hushsketch.jobs.jvm import flink_jvm
from hushsketch.jobs.observer import Observer
from hushsketch.jobs.workspace import Workspace
from hushsketch.operators.assembly import assemble
from hushsketch.operators.journal import Journal
from hushsketch.operators.launch import Launch
from hushsketch.support.errors import SetupError

_POLL_SECONDS = 0.1
_DEATHS_IN_A_ROW = 3
_BYTES_TO_START = 64 << 20  # Flink unpacks its libraries
_BYTES_TO_LOG = 1 << 16


def run_embedded(
    launch: Launch, workspace: Workspace, observer: Observer, restore: Path | None
) -> None:
    """Flink restarts failed tasks. This restarts Flink, for as long as that makes progress."""
    deaths = 0
    while True:
        try:
            _run_once(launch, workspace, observer, restore)
            return
        except FlinkDied as death:
            _require_room(workspace.folder, _BYTES_TO_LOG)
            latest = workspace.latest_checkpoint() or restore
            deaths = deaths + 1 if latest == restore else 1
            if deaths == _DEATHS_IN_A_ROW:
                raise SetupError(
                    f"Flink keeps dying: {death}; see {workspace.log}, then run it again to resume"
                ) from None
            observer.remark(f"Flink died, and is restarting from its last checkpoint: {death}")
        except SetupError:
            _require_room(workspace.folder, _BYTES_TO_START)
            raise
        restore = latest
        workspace.keep_only(restore)
        workspace.empty_scratch()


def _run_once(
    launch: Launch, workspace: Workspace, observer: Observer, restore: Path | None
) -> None:
    job, journal = launch.design.job, Journal(workspace.scratch)
    chosen = {
        **settings.for_job(job, restore.absolute().as_uri() if restore else None),
        **settings.embedded(workspace.checkpoints, job.flink.parallelism),
        **job.flink.options,
    }
    with (
        flink_jvm(workspace.scratch) as log,
        log.open("rb") as log_file,
        explained("the Flink job failed", f"see {log}, then run it again to resume"),
    ):
        env = settings.environment(chosen)
        assemble(env, launch, journal=journal)
        watch(env.execute_async(job.name), journal, log_file, observer)


def watch(client: JobClient, journal: Journal, log: BinaryIO, observer: Observer) -> None:
    result, offset, followed = client.get_job_execution_result(), 0, FlinkLog(log)
    while True:
        try:
            done = result.done()
        finally:  # what a dead JVM did last still counts
            outcomes, offset = journal.outcomes(offset)
            observer.counted(journal.counts())
            for outcome in outcomes:
                observer.released(*outcome)
        for remark in followed.remarks():
            observer.remark(remark)
        if done:
            result.result()
            return
        _require_room(journal.folder, _BYTES_TO_LOG)
        time.sleep(_POLL_SECONDS)


def _require_room(folder: Path, least: int) -> None:
    """On a full disk, Flink can't even log that it is full."""
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < least:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
