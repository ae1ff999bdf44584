"""hushsketch run JOB"""

import argparse
from pathlib import Path

from hushsketch.cli.job_arguments import add_job_arguments, job_of
from hushsketch.cli.watching import watching
from hushsketch.jobs.run import run_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument(
        "--engine",
        choices=("flink", "local"),
        default="flink",
        help="an embedded Flink (the default), or a loop in this process that needs no Java",
    )
    parser.add_argument("--fresh", action="store_true", help="don't resume an unfinished run")


def run(args: argparse.Namespace) -> int:
    job = job_of(args)
    savepoint = Path(args.from_savepoint.removeprefix("file:")) if args.from_savepoint else None
    with watching(job) as observer:
        run_job(
            job,
            args.engine,
            observer,
            backfill=args.backfill,
            savepoint=savepoint,
            fresh=args.fresh,
            skip_until=args.skip_until,
        )
    return 0
