"""`hushsketch audit`: attack a job with made-up neighbouring streams."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING

from hushsketch.cli.terminal import print_json, print_table, progress, remark
from hushsketch.support.errors import JobError

if TYPE_CHECKING:
    from hushsketch.tools.audit.attack import Finding

_FEWEST_RUNS, _MOST_RUNS = 8, 10**7


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job",
        metavar="JOB",
        nargs="?",
        help="a job file, whose source and sink aren't touched; default: one job of every kind",
    )
    parser.add_argument(
        "--runs",
        type=int,
        default=200,
        metavar="N",
        help="releases of each of two neighbouring streams (default: %(default)s)",
    )
    parser.add_argument(
        "--false-alarm",
        type=float,
        default=1e-3,
        metavar="P",
        help="the most chance that a sound job fails the audit (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per finding")


def run(args: argparse.Namespace) -> int:
    from hushsketch.config.loading import load_job
    from hushsketch.tools.audit.attack import audit
    from hushsketch.tools.audit.jobs import SHARED, standard_jobs, types_without_examples

    if not _FEWEST_RUNS <= args.runs <= _MOST_RUNS:
        raise JobError(f"--runs must lie between {_FEWEST_RUNS} and {_MOST_RUNS:,}, such as 1000")
    if not 0 < args.false_alarm < 1:
        raise JobError("--false-alarm must lie between 0 and 1, such as 0.001")
    jobs = list(standard_jobs()) if args.job is None else [load_job(args.job, unconfirmed=())]
    findings = []
    with progress("Auditing", len(jobs)) as advance:
        for job in jobs:
            # Readers don't depend on the budget, so each example meets their attacks once.
            once = job.guarantee.limits == "none" and job.name != SHARED
            once &= job.privacy.unit is not None and job.privacy.delta > 0
            readers, alarm = once or args.job is not None, args.false_alarm / len(jobs)
            findings += audit(job, args.runs, alarm, advance, readers=readers)
    if args.json:
        for finding in findings:
            print_json(asdict(finding) | {"violation": finding.violation})
    else:
        _tabulate(findings)
    for name in sorted({name for finding in findings for name in finding.unreached}):
        remark(
            f"no made-up record reached the sketch {name}; audit it in a job of its own, or give "
            "its type `probes`"
        )
    for kind in types_without_examples() if args.job is None else ():
        remark(f"the sketch type {kind} has no `examples` hook; audit a job file that uses it")
    for deed in dict.fromkeys(deed for each in findings for deed in each.interference or ()):
        remark(f"one record reaches others: {deed}")
    if any(finding.violation for finding in findings):
        remark("the claimed guarantee does not hold: publish nothing with this code, and report it")
        return 1
    if any(finding.highest_bound <= finding.epsilon for finding in findings):
        remark(
            "so few runs can't show more than the claimed epsilon, so only the other checks "
            "count; raise --runs, or audit the job at a smaller epsilon"
        )
    return 0


def _tabulate(findings: list["Finding"]) -> None:
    headers = ["job", "neighbours", "delta", "epsilon", "at least", "budget used", "verdict"]
    rows = [
        [
            finding.job,
            finding.neighbours,
            finding.delta,
            finding.epsilon,
            f"{finding.lower_bound:.2f}",
            f"{finding.spent:.0%}",
            _verdict(finding),
        ]
        for finding in findings
    ]
    print_table(headers, rows, right=["at least", "budget used"])
    highest = min(finding.highest_bound for finding in findings)
    print(f"`at least` is the epsilon that the attack proved, of a possible {highest:.2f}.")


def _verdict(finding: "Finding") -> str:
    if finding.past_sensitivity:
        return f"VIOLATION: past the sensitivity of {', '.join(finding.past_sensitivity)}"
    if finding.thin_noise:
        return f"VIOLATION: too little noise on {', '.join(finding.thin_noise)}"
    if finding.interference:
        return "VIOLATION: one record reaches others"
    if finding.violation and round(finding.declared, 2) > 1:
        return f"VIOLATION: the declared noise costs {finding.declared:.0%} of the budget"
    if finding.violation:
        return "VIOLATION"
    return f"untested: {', '.join(finding.unreached)}" if finding.unreached else "ok"
