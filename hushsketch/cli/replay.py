"""hushsketch replay JOB FILE"""

import argparse
import math
from pathlib import Path

from hushsketch.cli.terminal import progress, remark
from hushsketch.config.loading import load_job
from hushsketch.jobs.replay import replay
from hushsketch.support.errors import JobError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job file")
    parser.add_argument("file", metavar="FILE", type=Path, help="CSV, JSON Lines or Parquet")
    parser.add_argument("--source", metavar="URI", help="write to this topic instead")
    parser.add_argument(
        "--speed", metavar="X", type=float, help="X times real time (default: as fast as possible)"
    )
    parser.add_argument(
        "--partitions", metavar="N", type=int, default=1, help="for a topic that must be created"
    )


def run(args: argparse.Namespace) -> int:
    if args.speed is not None and not 0 < args.speed < math.inf:
        raise JobError("--speed must be a number above 0, such as 3600 for an hour each second")
    if args.partitions < 1:
        raise JobError("--partitions must be at least 1")
    job = load_job(args.job, source=args.source)
    with progress(f"Replaying {args.file.name}", total=1) as advance:
        written = replay(job, args.file, args.speed, args.partitions, advance)
    print(f"Wrote {written:,} records to {job.source}.")
    if job.time and job.time.clock == "live" and job.time.field:
        remark("this job follows the wall clock: run it with --backfill to count the past")
    return 0
