"""hushsketch submit JOB --cluster HOST:PORT | --application"""

import argparse
from pathlib import Path

from hushsketch.cli.cluster_arguments import add_cluster_argument
from hushsketch.cli.job_arguments import add_job_arguments, job_of
from hushsketch.cli.terminal import progress, remark
from hushsketch.jobs.cluster import Cluster


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    target = parser.add_mutually_exclusive_group(required=True)
    add_cluster_argument(target, required=False)
    target.add_argument(
        "--application",
        action="store_true",
        help="Flink runs this command itself, in application mode or with `flink run`",
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the TaskManagers' Python, with hushsketch installed (default: the path of this one)",
    )


def run(args: argparse.Namespace) -> int:
    from hushsketch.jobs.application import start_application
    from hushsketch.jobs.submit import submit

    job, savepoint = job_of(args), args.from_savepoint
    if savepoint and Path(savepoint).exists():
        savepoint = Path(savepoint).absolute().as_uri()
    options = {"backfill": args.backfill, "savepoint": savepoint, "python": args.python}
    options["skip_until"] = args.skip_until
    if args.application:
        print(start_application(job, **options))
        return 0
    cluster = Cluster(args.cluster)
    if any(not other.ended for other in cluster.jobs(job.name)):
        remark(f"a job named {job.name} is already there; only one will publish each window")
    with progress(f"Submitting {job.name}"):
        job_id = submit(job, cluster, **options)
    if job_id is None:
        remark("nothing to do: skipped every window, as all are already published")
    else:
        print(job_id)
        remark(f"submitted; follow it with `hushsketch status --cluster {args.cluster}`")
    return 0
