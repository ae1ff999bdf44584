"""What the audit shows of sound code and of planted bugs. Every job claims epsilon 1."""

import argparse
from collections.abc import Sequence
from functools import partial

import pytest

from hushsketch.cli.terminal import print_table
from hushsketch.tools.audit.attack import audit
from hushsketch.tools.audit.jobs import standard_job
from tests.audit import bugs

# The bug, how to plant it, and the job: its sketch, whether it is pure, and whether it has a unit.
CASES = [
    ("none", lambda patch: None, "workload", True, False),
    ("a thousandth of the noise", bugs.small_noise, "frequency", False, False),
    ("a tenth of the noise", partial(bugs.small_noise, divisor=10), "distance-l1", True, False),
    ("noise 20% too small, Gaussian", bugs.thin_noise, "density", False, False),
    ("noise 20% too small, Laplace", bugs.thin_noise, "distance-l2-squared", True, False),
    ("naming noise 20% too small", bugs.thin_naming_noise, "top_keys", False, False),
    ("rho four times too large", bugs.large_rho, "workload", False, False),
    ("no clamp on weights", bugs.no_clamp, "frequency", False, False),
    ("no cap", bugs.no_cap, "density", False, True),
    ("a cap that restarts each window", bugs.limit_per_window, "shared", True, True),
    ("a sensitivity 5% too low", bugs.low_sensitivity, "frequency", True, False),
    ("each tier spends the whole budget", bugs.budget_per_tier, "shared", True, False),
    ("names chosen without noise", bugs.no_naming_noise, "top_keys", False, False),
    ("names without a threshold", bugs.no_naming_threshold, "top_keys", False, True),
    ("a first record picks the encoding", bugs.encoding_by_first_record, "workload", True, False),
    ("a quoted cell poses as rows", bugs.cells_pose_as_rows, "workload", True, False),
    ("keys take quadratic time", bugs.quadratic_keys, "frequency", True, False),
    ("a record poses as a seal", bugs.seals_from_the_log, "workload", True, False),
]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs, rows = parser.parse_args(argv).runs, []
    for bug, plant, name, pure, unit in CASES:
        with pytest.MonkeyPatch.context() as patch:
            plant(patch)
            findings = audit(standard_job(name, pure=pure, unit=unit), runs, 1e-3)
        first = findings[0]
        checks = {
            "sensitivity": any(finding.past_sensitivity for finding in findings),
            "residuals": first.thin_noise,
            "readers": first.interference,
        }
        rows.append(
            [
                bug,
                name,
                max(finding.lower_bound for finding in findings),
                max(finding.spent for finding in findings),
                first.declared,
                ", ".join(check for check, failed in checks.items() if failed),
                any(finding.violation for finding in findings),
            ]
        )
    headers = ["bug", "job", "epsilon at least", "budgets used", "declared", "fails", "violation"]
    print_table(headers, rows)


if __name__ == "__main__":
    main()
