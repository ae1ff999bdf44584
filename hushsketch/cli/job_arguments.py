"""The arguments that `run` and `submit` share."""

import argparse
from datetime import datetime

from hushsketch.cli.terminal import remark
from hushsketch.config.job import Job
from hushsketch.config.loading import load_job
from hushsketch.privacy.publication.design import Design
from hushsketch.support.text import printable
from hushsketch.tools.plan.traps import traps


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job file")
    parser.add_argument("--source", metavar="URI", help="read this topic or file instead")
    parser.add_argument("--sink", metavar="URI", help="publish to this topic or folder instead")
    parser.add_argument("--parallelism", metavar="N", type=int, help="workers side by side")
    parser.add_argument(
        "--backfill", action="store_true", help="also release windows that have already ended"
    )
    parser.add_argument("--from-savepoint", metavar="PATH", help="go on from a stopped job's state")
    parser.add_argument(
        "--skip-until",
        metavar="TIME",
        type=_time,
        help="leave the unpublished windows before this time as a gap",
    )


def job_of(args: argparse.Namespace) -> Job:
    job = load_job(args.job, source=args.source, sink=args.sink)
    for trap in traps(Design.of(job).latest):
        remark(printable(f"warning: {trap.message}"))
    if args.parallelism is None:
        return job
    flink = job.flink.model_dump(mode="json") | {"parallelism": args.parallelism}
    return load_job(args.job, source=args.source, sink=args.sink, flink=flink)


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("write a time such as 2025-01-31T00:00:00Z") from None
