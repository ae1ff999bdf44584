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

from hushsketch.config.terms import END_TERM, state_terms_of, upgrade_advice
from hushsketch.jobs.failures import NO_ROOM
from hushsketch.jobs.local_state import LocalState
from hushsketch.operators.launch import Launch
from hushsketch.privacy.publication.ledger import changed_terms
from hushsketch.support.errors import JobError, SetupError, os_errors_as
from hushsketch.support.files import replacing
from hushsketch.support.instants import BEGINNING, FOREVER

_MOVING = ", move a topic with `source_cutover`"


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def is_copy(self) -> bool:
        return self.folder.name.startswith("copy-")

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

    @property
    def ledger(self) -> str | None:
        """The identity of its sink. Versions 1 and 2 have that only in the folder's name."""
        path = self.folder / "ledger"
        return path.read_text() if path.exists() else None

    @property
    def note(self) -> tuple[dict[str, str], str | None]:
        """The terms, and the identity of the source, that the state was saved under."""
        path = self.folder / "run.json"
        terms, source = json.loads(path.read_text()) if path.exists() else ({}, None)
        return terms, source

    def holds_state(self) -> bool:
        if self.latest_checkpoint() or (self.folder / "outbox").exists():
            return True
        with self.local_state() as state:
            return bool(state.position or next(state.pending(), None))

    def changed_terms(self, launch: Launch, until: int = BEGINNING) -> list[str]:
        saved, terms = self.note[0], state_terms_of(launch.design.written)
        changed = changed_terms(saved, terms, until) if saved else []
        return [name for name in changed if name != END_TERM]

    def require_same_job(self, launch: Launch, on_flink: bool) -> None:
        """Refuses what only the note shows. The engines check `time.end` and a topic's edits."""
        # A topic's saved state takes edits that are still to come. A file has been read whole.
        until = FOREVER if isinstance(launch.source.address, Path) else BEGINNING
        if changed := self.changed_terms(launch, until):
            raise JobError(
                f"an unfinished run of this sink has a different `{'`, `'.join(changed)}`; resume "
                "it with its own job file, or give it up with --fresh"
                f"{upgrade_advice(launch.design.written, changed)}"
            )
        saved, source = _unplaced(self.note[1]), _unplaced(launch.source.identity)
        # Flink's offsets know their topic, unless an old release saved them.
        known = on_flink and (self.ledger or launch.design.job.source_cutover)
        if self.note[1] and saved != source and not (known and len(saved) == len(source) == 1):
            raise JobError(
                "an unfinished run of this sink read another source, or one that has since been "
                f"changed or made again; resume it with that source{_MOVING * on_flink}, or give "
                "it up with --fresh"
            )

    def take_for(self, launch: Launch) -> None:
        note = [state_terms_of(launch.design.written), launch.source.identity]
        _write_durably(self.folder / "run.json", json.dumps(note).encode())
        _write_durably(self.folder / "ledger", launch.ledger.encode())

    def keep_only(self, checkpoint: Path | None) -> None:
        """Removes the checkpoints of earlier Flink jobs, other than this one's."""
        for job in self.checkpoints.glob("*"):
            if checkpoint is None or job.resolve() not in checkpoint.resolve().parents:
                shutil.rmtree(job)

    def empty_scratch(self) -> None:
        """Leaves only Flink's logs, which errors point to."""
        self.scratch.mkdir(exist_ok=True)
        for path in [*self.scratch.iterdir(), *self.folder.glob("*.draft")]:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif path.suffix != ".log":
                path.unlink(missing_ok=True)


def _unplaced(source: str | None) -> list[str]:
    """A topic's id, or a file's size and time without its path, which has many spellings."""
    return (source or "").split(" ")[-2:]


def _write_durably(path: Path, data: bytes) -> None:
    with replacing(path, draft=path.with_suffix(".draft")) as draft:
        draft.write_bytes(data)


def state_dir() -> Path:
    chosen = os.environ.get("HUSHSKETCH_STATE") or platformdirs.user_state_dir("hushsketch")
    folder = Path(chosen).expanduser().absolute()
    cure = "set HUSHSKETCH_STATE to a private folder that you can write to"
    with os_errors_as(SetupError, f"can't write to the state folder {folder}", cure):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    return folder


@contextmanager
def open_workspace(launch: Launch, fresh: bool) -> Iterator[Workspace]:
    """It holds exact state, so only its owner can enter, and it goes once the run has finished."""
    root = state_dir()
    try:
        with _occupied(_folder_of(launch, root, fresh)) as workspace:
            workspace.empty_scratch()
            yield workspace
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise SetupError(
            f"the state folder {root} is full ({os.strerror(error.errno)}); make room there, "
            "or move it whole and set HUSHSKETCH_STATE, then run again to resume"
        ) from None


def _folder_of(launch: Launch, root: Path, fresh: bool) -> Path:
    """A sink has one, however its source is spelt. Checkpoints hold paths, so none is renamed."""
    identity = f"{launch.ledger} {launch.design.job.source}"
    named = root / hashlib.sha256(identity.encode()).hexdigest()[:16]
    ledgers: dict[str, Path] = {}
    unknown: list[Path] = []  # this job's state, as an earlier release saved it for some sink
    for note in root.glob("[0-9a-f]" * 16 + "/run.json"):
        other = Workspace(note.parent)
        with suppress(FileNotFoundError):  # its run has just finished
            if other.ledger:
                ledgers[other.ledger] = other.folder
            elif not other.changed_terms(launch) and other.holds_state():
                unknown.append(other.folder)
    if named in unknown or launch.ledger in ledgers:
        return named if named in unknown else ledgers[launch.ledger]
    if unknown and not fresh:
        raise JobError(
            f"an earlier release left an unfinished run of this job in {unknown[0]}; to resume "
            "it, spell `source` as it was then. If that run had another sink, --fresh starts "
            "this one and leaves it alone"
        )
    return named


@contextmanager
def _occupied(folder: Path) -> Iterator[Workspace]:
    _remove_dead_copies(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    lock = _lock(folder)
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
            shutil.rmtree(folder) if finished or workspace.is_copy else workspace.empty_scratch()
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
