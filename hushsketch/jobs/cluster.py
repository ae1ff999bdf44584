"""A Flink cluster's REST interface: starting a job, what is running there, and stopping it."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from hushsketch.jobs.failures import raise_if_lasting, root_cause
from hushsketch.jobs.rest import RestClient
from hushsketch.support.errors import JobError, SetupError

_METRIC = re.compile(r".*\.hushsketch\.(\w+)")
_ENDED = ("FINISHED", "CANCELED", "FAILED")
_SAVEPOINT_FOLDER_KEYS = ("execution.checkpointing.savepoint-dir", "state.savepoints.dir")


@dataclass(frozen=True)
class ClusterJob:
    id: str
    name: str
    state: str

    @property
    def ended(self) -> bool:
        return self.state in _ENDED


class Cluster(RestClient):
    def start(self, plan: Path, jars: Sequence[Path], artifacts: Mapping[str, Path]) -> str:
        """Uploads a job graph as Flink's own client would, and returns the job's id."""
        request = {
            "executionPlanFileName": plan.name,
            "jobJarFileNames": [jar.name for jar in jars],
            "jobArtifactFileNames": [
                {"entryName": name, "fileName": path.name} for name, path in artifacts.items()
            ],
        }
        paths = (plan, *jars, *artifacts.values())
        files = [(f"file_{n}", (path.name, path.read_bytes())) for n, path in enumerate(paths)]
        taken = self.call("/jobs", files=[("request", (None, json.dumps(request))), *files])
        job = taken["jobUrl"]
        while (state := self.call(f"{job}/status")["status"]) == "INITIALIZING":
            time.sleep(0.2)
        if state == "FAILED":
            trace = self.call(f"{job}/exceptions")["exceptionHistory"]["entries"][0]["stacktrace"]
            raise_if_lasting(trace)
            raise SetupError(
                f"the cluster didn't take the job: {root_cause(trace)}; see the JobManager's log"
            )
        return job.rpartition("/")[2]

    def jobs(self, wanted: str | None = None) -> list[ClusterJob]:
        """Oldest first, and only those with the wanted name or id."""
        listed = sorted(self.call("/jobs/overview")["jobs"], key=lambda job: job["start-time"])
        jobs = [ClusterJob(job["jid"], job["name"], job["state"]) for job in listed]
        return [job for job in jobs if wanted in (None, job.id, job.name)]

    def setting(self, *keys: str) -> str | None:
        """Under the first of its names that the cluster uses."""
        found = {entry["key"]: entry["value"] for entry in self.call("/jobmanager/config")}
        return next((found[key] for key in keys if found.get(key)), None)

    def last_checkpoint(self, job: ClusterJob) -> str | None:
        try:
            latest = self.call(f"/jobs/{job.id}/checkpoints")["latest"]
        except SetupError:  # the job is still starting, or takes no checkpoints
            return None
        return (latest.get("completed") or {}).get("external_path")

    def last_failure(self, job: ClusterJob) -> str | None:
        entries = self.call(f"/jobs/{job.id}/exceptions")["exceptionHistory"]["entries"]
        return entries[0]["stacktrace"] if entries else None

    def counts(self, job: ClusterJob) -> dict[str, int]:
        """The job's metrics, summed over subtasks. Flink resets them when a task restarts."""
        counts: dict[str, int] = {}
        for vertex in self.call(f"/jobs/{job.id}")["vertices"]:
            path = f"/jobs/{job.id}/vertices/{vertex['id']}/subtasks/metrics"
            names = {m["id"]: ours[1] for m in self.call(path) if (ours := _METRIC.match(m["id"]))}
            for name, short in names.items():
                for metric in self.call(f"{path}?agg=sum&get={quote(name)}"):
                    counts[short] = counts.get(short, 0) + int(metric["sum"])
        return dict(sorted(counts.items()))

    def stop(self, job: ClusterJob, folder: str | None = None) -> str:
        """Open windows stay open, in the savepoint whose path this returns."""
        folder = folder or self.setting(*_SAVEPOINT_FOLDER_KEYS)
        if not folder:
            checkpoint = self.last_checkpoint(job)
            if checkpoint is None:
                raise JobError("the job has no checkpoint yet; wait for one, or give --savepoints")
            folder = f"{checkpoint.rsplit('/', 2)[0]}/savepoints"
        body = {"targetDirectory": folder, "drain": False}
        request = self.call(f"/jobs/{job.id}/stop", body)["request-id"]
        while not (outcome := self.call(f"/jobs/{job.id}/savepoints/{request}").get("operation")):
            time.sleep(0.3)
        if "location" not in outcome:
            cause = root_cause(outcome["failure-cause"]["stack-trace"])
            raise SetupError(
                f"no savepoint was taken ({cause}); see `hushsketch status`, and retry"
            )
        return outcome["location"]
