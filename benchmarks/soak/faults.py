"""What can be done to a process, and to which. Only processes that the soak started are touched."""

import contextlib
import resource
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil

from benchmarks.soak.job import SoakedJob
from benchmarks.soak.servers import alive
from tests.jobs.support import with_argument

Harm = Callable[[psutil.Process], contextlib.AbstractContextManager[None]]


@dataclass(frozen=True)
class Fault:
    harm: str
    victim: str

    def __str__(self) -> str:
        return f"{self.harm} {self.victim}"

    @property
    def hurts_kafka(self) -> bool:
        return self.victim.endswith("'s leader")

    def inflict(self, process: psutil.Process) -> contextlib.AbstractContextManager[None]:
        return _HARMS[self.harm](process)


def victims(job: SoakedJob) -> dict[str, psutil.Process]:
    """Found beforehand, so that a fault can come the instant that a claim does."""
    cluster = job.cluster
    managers = (psutil.Process(each.pid) for each in alive(cluster.task_managers))
    families = {manager: manager.children(recursive=True) for manager in managers}
    busy = max(families, key=lambda manager: len(with_argument(families[manager], ".child")))
    leaders = {"ledger": f"{job.sink}.ledger", "sink": job.sink, "source": job.source}
    return {
        "worker": with_argument(families[busy], "beam_boot")[-1],
        "publisher": with_argument(families[busy], ".child")[-1],
        "TaskManager": busy,
        "JobManager": psutil.Process(cluster.leader().pid),
        "ZooKeeper": psutil.Process(cluster.zookeeper.pid),
    } | {
        f"{name}'s leader": psutil.Process(job.brokers.leader_of(uri).pid)
        for name, uri in leaders.items()
    }


def _for_family(process: psutil.Process, act: Callable[[psutil.Process], object]) -> None:
    """The parent comes first, so that no child is born unseen."""
    with contextlib.suppress(psutil.NoSuchProcess):
        act(process)
        for child in process.children():
            _for_family(child, act)


@contextlib.contextmanager
def _killed(process: psutil.Process) -> Iterator[None]:
    for member in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    yield


@contextlib.contextmanager
def _paused(process: psutil.Process) -> Iterator[None]:
    family = [process, *process.children(recursive=True)]
    _for_family(process, psutil.Process.suspend)
    try:
        yield
    finally:
        for member in family:  # also those whose parent has died meanwhile
            _for_family(member, psutil.Process.resume)


@contextlib.contextmanager
def _with_a_full_disk(process: psutil.Process) -> Iterator[None]:
    """No write to any file succeeds. A limit on their size does that without root."""

    def limit(size: int) -> Callable[[psutil.Process], object]:
        return lambda member: member.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    _for_family(process, limit(0))
    try:
        yield
    finally:
        _for_family(process, limit(resource.RLIM_INFINITY))


_HARMS: dict[str, Harm] = {"kill": _killed, "pause": _paused, "fill the disk of": _with_a_full_disk}
_SERVERS = ("TaskManager", "JobManager", "ledger's leader", "sink's leader", "source's leader")

FAULTS = (
    *(Fault(harm, victim) for harm in _HARMS for victim in _SERVERS),
    *(Fault(h, v) for h in ("kill", "pause") for v in ("worker", "publisher", "ZooKeeper")),
)
