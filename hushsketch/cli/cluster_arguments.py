"""The arguments that `submit`, `status` and `stop` share."""

from pathlib import Path
from typing import Any

from hushsketch.config.loading import load_job
from hushsketch.jobs.cluster import Cluster, ClusterJob
from hushsketch.support.errors import JobError

JOB_HELP = "a job file, a job's name or Flink's id for it"


def add_cluster_argument(parser: Any, required: bool = True) -> None:
    """To a parser, or a group of its arguments."""
    parser.add_argument(
        "--cluster",
        metavar="ADDRESS",
        required=required,
        help="the JobManager's REST address: HOST:PORT, or a URL",
    )


def jobs_named(cluster: Cluster, text: str) -> list[ClusterJob]:
    name = load_job(text).name if Path(text).is_file() else text
    jobs = cluster.jobs(name)
    if not jobs:
        raise JobError(f"the cluster has no job {name!r}; `hushsketch status` lists its jobs")
    return jobs
