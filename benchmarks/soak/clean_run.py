"""The run without faults, which a soaked job must equal.

However slight it is, noise can tip `auto` between two limits, and then two right runs differ.
`auto` chooses from the statistic LENGTHS. So this run checks that its own is within noise of the
soaked job's, and then uses the soaked job's.
"""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

from hushsketch.core.limit_statistics import LENGTHS
from hushsketch.core.released import Noisy
from hushsketch.core.summary import Summary
from hushsketch.privacy.mechanisms.mechanism import Mechanism, Meter, Prepaid
from hushsketch.privacy.mechanisms.release import release
from tests.jobs import support

Published = Mapping[tuple[int, datetime], Summary]


def run_choosing_as(soaked: Published, job: Path, source: Path, sink: Path) -> None:
    measure = Meter.measure

    def release_alike(*arguments: Any) -> Summary:
        start, _, tier = arguments[4:7]
        if (twin := soaked.get((tier, start))) is None:
            return release(*arguments)
        lengths = (sketch.statistics.get(LENGTHS) for sketch in twin.sketches.values())
        theirs = (each for each in lengths if each is not None)

        def measure_alike(meter: Meter, mechanism: Mechanism | Prepaid, exact: Any) -> Noisy:
            own = measure(meter, mechanism, exact)
            if not isinstance(mechanism, Mechanism) or mechanism.statistic != LENGTHS:
                return own
            other = next(theirs)
            assert support.within_noise(own, other), (tier, start, LENGTHS)
            return other

        with mock.patch.object(Meter, "measure", measure_alike):
            return release(*arguments)

    with mock.patch("hushsketch.privacy.publication.issuer.release", release_alike):
        support.in_process("run", job, "--engine", "local", "--source", source, "--sink", sink)
