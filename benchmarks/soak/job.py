"""One job's life: its input, what its operator does to it, and the check of what it published."""

import contextlib
import io
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.soak.clean_run import run_choosing_as
from benchmarks.soak.servers import AvailableCluster, Brokers
from hushsketch.support.errors import SetupError
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address
from tests.jobs import support
from tests.jobs.windowed_log import WindowedLog

FIRST_RELEASE = "b6ce081"
HOURS_A_ROUND = 4  # a span of running totals, so that a second copy can be cancelled after any

_EVENTS_AN_HOUR = 1000
_SLIDING_TIER, _SLIDING_HOURS = 2, 3
_CAPPED = {"field": "user", "max_events": 2, "per": "2h"}
_FLINK = {
    "checkpoint_interval": "500ms",
    "options": {"restart-strategy.exponential-delay.max-backoff": "1 s"},
}

T = TypeVar("T")


class SoakedJob:
    """An `old` one starts on the first release's code, and so has only that release's features."""

    def __init__(
        self, folder: Path, brokers: Brokers, cluster: AvailableCluster, hours: int, old: bool
    ) -> None:
        folder.mkdir()
        self.folder, self.brokers, self.cluster, self.hours = folder, brokers, cluster, hours
        self.source, self.sink = (brokers.uri(f"{folder.name}-{end}") for end in ("in", "out"))
        records = support.events(_EVENTS_AN_HOUR * hours, hours)
        self._records = [_with_one_key_an_hour(record) for record in records]
        self.log = WindowedLog(self.source, self._records, partitions=3)
        spans = {} if old else {"sliding": [f"{_SLIDING_HOURS}h"], "running": "4h"}
        self._sections = {
            "name": folder.name,
            "time": support.hourly(
                hours + 2 * HOURS_A_ROUND, rollups=["2h"], clock="replay", **spans
            ),
            "privacy": {**support.NOISELESS, "unit": _CAPPED if old else {"field": "user"}},
            "flink": _FLINK,
        }
        if not old:
            budget = {name: support.NOISELESS[name] for name in ("epsilon", "delta")}
            self._sections["account"] = {"at": brokers.uri("account"), **budget}
        self._python = _first_release(folder / "first-release") if old else sys.executable
        self._parallelism, self._savepoints, self._copy = 1, [], None
        self._handovers: list[int] = []  # the hours at which a copy began and ended
        self._ends = [hours, hours + HOURS_A_ROUND, hours]  # earlier, later, and the true one
        self._gap = range(0)  # the hours that have lost records
        self._period_hours = 2 if old else HOURS_A_ROUND
        self._names_read: set[bytes] = set()
        self._offset = 0

    def start(self) -> None:
        self._id = self._submit()

    def rescale(self) -> None:
        self._restart_with(lambda: None)

    def upgrade(self) -> None:
        self._restart_with(lambda: setattr(self, "_python", sys.executable))

    def edit(self) -> None:
        """Adds a sketch under a limit, or replaces it, a little ahead of what has been written."""
        hour = int(self.log.hours) + self._period_hours
        sketch = {**support.SKETCHES["keys"], "limit": 100 + hour}
        start = (support.START + timedelta(hours=hour)).isoformat()
        edits = self._sections.setdefault("edits", [])
        self._restart_with(lambda: edits.append({"start": start, "sketches": {"added": sketch}}))

    def move_end(self) -> None:
        end = support.hourly(self._ends.pop(0))["end"]
        self._restart_with(lambda: self._sections["time"].update(end=end))

    def lose_records(self) -> None:
        """While it is stopped. It must refuse to go on until it is told to leave a gap."""
        self._stop()
        self._gap = range(int(self.log.hours), int(self.log.hours) + HOURS_A_ROUND)
        self.patiently(lambda: self.log.advance_to(self._gap.stop - 0.5) or True, "Kafka")
        self.patiently(lambda: self.log.drop_all() or True, "Kafka to drop records")
        self.patiently(lambda: self.log.advance_to(self._gap.stop) or True, "Kafka")
        restore = ("--from-savepoint", self._savepoints[-1])
        refused = self._submit(*restore)
        refusal = self.patiently(lambda: self._failure(refused), "a refusal")
        since, until = (support.hourly(hour)["end"] for hour in (self._gap.start, self._gap.stop))
        assert f"the windows from {since} to {until}" in refusal, refusal
        self._id = self._submit(*restore, "--skip-until", until)

    def start_copy(self) -> None:
        """From the oldest savepoint, so that it makes many published windows again."""
        self._copy = self._submit("--from-savepoint", self._savepoints[0])
        self._handovers.append(int(self.log.hours))

    def cancel_copy(self) -> None:
        """Only between budget periods: the copy may have won the one that is under way."""
        if self._copy:
            self.patiently(lambda: self._cancel(self._copy), "the copy to end")
            self._copy = None
            self._handovers.append(int(self.log.hours))

    def await_checkpoint(self) -> None:
        """Of every copy, so that each fault meets a job that is running."""
        for job in filter(None, (self._id, self._copy)):
            self._await_checkpoint(job)

    def await_claim(self, hours: float) -> None:
        """Writes the records up to that hour, and returns as the first claim reaches the ledger."""
        ledger = parse_address(f"{self.sink}.ledger")
        with clients.consumer(ledger, "sink") as consumer:
            (partition,) = topics.find_topic(ledger, "sink").partitions
            consumer.assign([partition])
            consumer.seek(partition, consumer.end_offsets([partition])[partition])
            self.log.advance_to(hours)
            support.wait_for(lambda: consumer.poll(timeout_ms=50), "a claim", pause=0)

    def await_windows(self) -> None:
        """Until the last one written is in the sink."""
        end = support.START + timedelta(hours=int(self.log.hours))
        name = f"{end - timedelta(hours=1):%Y%m%dT%H%M%SZ}-{end:%Y%m%dT%H%M%SZ}".encode()
        self.patiently(lambda: name in self._published(), f"the window that ends at {end}")

    def finish(self) -> int:
        """Returns the number of summaries, once they have passed every check."""
        self.move_end()
        self.log.advance_to(self.hours)
        self.patiently(lambda: self._state(self._id) == "FINISHED", "the job to end")
        data = support.write_lines(self.folder / "data.jsonl", self._records)
        self._sections.pop("account", None)  # it has no room for a second job
        published, clean = support.published(self.sink), self.folder / "clean"
        run_choosing_as(published, self._write_job(), data, clean)
        refused = self._spans_across_handovers() - published.keys()
        lacking = refused | self._spans_in_the_gap(clean)
        support.assert_same_state(self.sink, clean, lacking, unlike=None)
        payloads = support.uncommitted_payloads(self.sink)
        assert len(payloads) + len(lacking) == len(list(clean.glob("*.hush")))
        assert all(len(each) == 1 for each in payloads.values())
        print(
            f"{self.folder.name}: {len(refused)} sliding spans refused between two copies, "
            f"{len(lacking - refused)} summaries left out for lost records"
        )
        return len(payloads)

    def patiently(self, condition: Callable[[], T], what: str) -> T:
        """Servers may be dead or electing a leader meanwhile."""

        def attempt() -> T | None:
            self.cluster.mend_the_election()
            self.cluster.start_the_dead()
            self.brokers.start_the_dead()
            with contextlib.suppress(SetupError, clients.Unreachable):
                return condition()

        return support.wait_for(attempt, what, pause=0.5)

    def _spans_across_handovers(self) -> set[tuple[int, datetime]]:
        """The ledger refuses these if the copy won, since they would mix two runs' periods."""
        if "sliding" not in self._sections["time"]:
            return set()
        starts = (hour - back for hour in self._handovers for back in range(1, _SLIDING_HOURS))
        return {(_SLIDING_TIER, support.START + timedelta(hours=hour)) for hour in starts}

    def _spans_in_the_gap(self, clean: Path) -> set[tuple[int, datetime]]:
        start, end = (support.START + timedelta(hours=h) for h in (self._gap.start, self._gap.stop))
        spans = support.published(clean).items()
        return {name for name, each in spans if each.start < end and each.end > start}

    def _stop(self) -> None:
        def stop() -> str:
            rest = self.cluster.follow_the_leader()
            return rest.stop(*rest.jobs(self._id))

        # The last round's faults can restart the job even after its windows are out.
        self._savepoints.append(self.patiently(stop, "a savepoint"))

    def _restart_with(self, change: Callable[[], object]) -> None:
        self._stop()
        change()
        self._parallelism = 3 - self._parallelism
        self._id = self._submit("--from-savepoint", self._savepoints[-1])

    def _submit(self, *flags: object) -> str:
        self.patiently(self._has_slots, "TaskManagers")
        at = ("--cluster", self.cluster.address, "--parallelism", self._parallelism)
        command = (self._python, "-P", "-m", "hushsketch", "submit", self._write_job(), *at, *flags)
        result = subprocess.run(
            [*map(str, command), "--python", self._python], capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def _write_job(self) -> Path:
        return support.job_file(self.folder / "job.yaml", self.source, self.sink, **self._sections)

    def _has_slots(self) -> bool:
        return self.cluster.follow_the_leader().call("/overview")["slots-total"] >= 2

    def _state(self, job: str) -> str | None:
        state = next((each.state for each in self.cluster.follow_the_leader().jobs(job)), None)
        assert state != "FAILED", self.cluster.rest.last_failure(*self.cluster.rest.jobs(job))
        return state

    def _failure(self, job: str) -> str | None:
        failed = [
            each for each in self.cluster.follow_the_leader().jobs(job) if each.state == "FAILED"
        ]
        return self.cluster.rest.last_failure(*failed) if failed else None

    def _cancel(self, job: str) -> bool:
        if self._state(job) in ("CANCELED", None):
            return True
        self.cluster.rest.call(f"/jobs/{job}/yarn-cancel")
        return False

    def _await_checkpoint(self, job: str) -> None:
        seen = set()

        def has_another() -> bool:
            if self._state(job) == "RUNNING":
                seen.add(self.cluster.rest.last_checkpoint(*self.cluster.rest.jobs(job)))
            return len(seen) > 1

        self.patiently(has_another, "a checkpoint")

    def _published(self) -> set[bytes]:
        address = parse_address(self.sink)
        with clients.consumer(address, "sink") as consumer:
            consumer.assign([partition := topics.TopicPartition(address.topic, 0)])
            consumer.seek(partition, self._offset)
            for record in topics.read_until(consumer, consumer.end_offsets([partition])):
                self._names_read.add(record.key)
                self._offset = record.offset + 1
        return self._names_read


def _with_one_key_an_hour(record: dict[str, Any]) -> dict[str, Any]:
    """Bounds sample at random, and so only then do two runs keep the same."""
    user = record["user"] % 700
    return {**record, "user": user, "k": f"key{user * (record['ts'] // support.HOUR) % 211}"}


def _first_release(folder: Path) -> str:
    """Returns a Python that imports hushsketch as it was then."""
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "hushsketch"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    code, interpreter = shlex.quote(str(folder)), shlex.quote(sys.executable)
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={code}:$PYTHONPATH exec {interpreter} -P "$@"\n')
    python.chmod(0o755)
    return str(python)
