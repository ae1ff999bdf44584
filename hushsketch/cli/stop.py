"""hushsketch stop JOB --cluster HOST:PORT"""

import argparse

from hushsketch.cli.cluster_arguments import JOB_HELP, add_cluster_argument, jobs_named
from hushsketch.cli.terminal import progress, remark
from hushsketch.jobs.cluster import Cluster
from hushsketch.support.errors import JobError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help=JOB_HELP)
    add_cluster_argument(parser)
    parser.add_argument(
        "--savepoints",
        metavar="URI",
        help="the folder for the savepoint (default: the cluster's, or beside the checkpoints)",
    )


def run(args: argparse.Namespace) -> int:
    cluster = Cluster(args.cluster)
    running = [job for job in jobs_named(cluster, args.job) if not job.ended]
    if not running:
        raise JobError("that job has already ended; `hushsketch status` shows how")
    if len(running) > 1:
        ids = ", ".join(job.id for job in running)
        raise JobError(f"several running jobs have that name; give one of their ids: {ids}")
    with progress("Taking a savepoint"):
        savepoint = cluster.stop(running[0], args.savepoints)
    print(savepoint)
    remark("stopped; go on with `hushsketch submit JOB --from-savepoint` and that path")
    return 0
