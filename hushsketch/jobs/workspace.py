"""A run's private folder. What a crash leaves there lets the next run go on where it stopped."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from hushsketch.config.terms import state_terms_of
from hushsketch.errors import SetupError
from hushsketch.instants import BEGINNING, FOREVER
from hushsketch.jobs.failures import NO_ROOM
from hushsketch.jobs.local_state import LocalState
from hushsketch.operators.launch import Launch
from hushsketch.privacy.ledger import changed_terms, unedited


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def log(self) -> Path:
        return self.scratch / "flink.log"

    @contextmanager
    def local_state(self) -> Iterator[LocalState]:
        with LocalState.open(self.folder / "local.sqlite") as state:
            # Version 1 of this folder has a file for the one release that may be unwritten.
            if (outbox := self.folder / "outbox").exists():
                state.commit([outbox.read_bytes()], state.position)
                outbox.unlink()
            yield state

    def latest_checkpoint(self) -> Path | None:
        complete = self.checkpoints.glob("*/chk-*/_metadata")
        latest = max(complete, key=lambda path: path.stat().st_mtime_ns, default=None)
        return latest.parent if latest else None

    def follow(self, launch: Launch) -> None:
        """Drops what was saved for another job file, or for a source that has been replaced."""
        note = self.folder / "run.json"
        terms, source = state_terms_of(launch.design.written), launch.source.identity
        if note.exists():
            saved_terms, saved_source = json.loads(note.read_text())
            moving = launch.design.job.source_cutover  # the checkpoint is what it moves
            # A topic's saved state takes edits that are still to come. A file has been read whole.
            until = FOREVER if isinstance(launch.source.address, Path) else BEGINNING
            if changed_terms(saved_terms, terms, until) or not (
                moving or saved_source in (None, source)
            ):
                self.keep_only(None)
                with self.local_state() as state:
                    # The publisher withholds any release that an edit has outdated.
                    is_same_job = unedited(launch.terms).items() <= saved_terms.items()
                    state.forget(outbox_too=not is_same_job)
        _write_durably(note, json.dumps([terms, source]).encode())

    def keep_only(self, checkpoint: Path | None) -> None:
        """Removes the checkpoints of earlier Flink jobs, other than this one's."""
        for job in self.checkpoints.glob("*"):
            if checkpoint is None or job not in checkpoint.absolute().parents:
                shutil.rmtree(job)

    def empty_scratch(self) -> None:
        """Leaves only Flink's logs, which errors point to."""
        self.scratch.mkdir(exist_ok=True)
        for path in [*self.scratch.iterdir(), *self.folder.glob("*.draft")]:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif path.suffix != ".log":
                path.unlink(missing_ok=True)


def _write_durably(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def state_dir() -> Path:
    chosen = os.environ.get("HUSHSKETCH_STATE") or platformdirs.user_state_dir("hushsketch")
    folder = Path(chosen).expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SetupError(
            f"can't write to the state folder {folder} ({error.strerror}); "
            "set HUSHSKETCH_STATE to a private folder that you can write to"
        ) from None
    return folder


@contextmanager
def open_workspace(launch: Launch) -> Iterator[Workspace]:
    """It holds exact state, so only its owner can enter, and it goes once the run has finished."""
    root = state_dir()
    identity = f"{launch.ledger} {launch.design.job.source}"
    try:
        with _occupied(root / hashlib.sha256(identity.encode()).hexdigest()[:16]) as workspace:
            workspace.empty_scratch()
            workspace.follow(launch)
            yield workspace
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise SetupError(
            f"the state folder {root} is full ({os.strerror(error.errno)}); make room there, "
            "or move it whole and set HUSHSKETCH_STATE, then run again to resume"
        ) from None


@contextmanager
def _occupied(folder: Path) -> Iterator[Workspace]:
    _remove_dead_copies(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    lock = _lock(folder)
    is_copy = lock is None
    if lock is None:
        # Another copy is running. The ledger keeps the two from publishing a window twice.
        folder = Path(tempfile.mkdtemp(prefix="copy-", dir=folder.parent))
        lock = FileLock(folder / "lock")
        lock.acquire()
    workspace, finished = Workspace(folder), False
    try:
        yield workspace
        finished = True
    finally:
        with suppress(OSError):
            shutil.rmtree(folder) if finished or is_copy else workspace.empty_scratch()
        lock.release()


def _remove_dead_copies(root: Path) -> None:
    """Nothing resumes a second copy that was killed. One that has no note yet is starting."""
    for note in root.glob("copy-*/run.json"):
        if (note.parent / "lock").exists() and (lock := _lock(note.parent)):
            shutil.rmtree(note.parent, ignore_errors=True)
            lock.release()


def _lock(folder: Path) -> FileLock | None:
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock
