"""A savepoint of format version 1 restores whole: offsets, caps, sketches and a pending release.

When a format changes, keep this savepoint, and write a new one beside it with:
python -m tests.jobs.test_golden_savepoint FOLDER
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from hushsketch import load_job
from hushsketch.jobs.run import run_job
from hushsketch.runtime.broker import LocalBroker
from tests.jobs.standalone import StandaloneCluster
from tests.jobs.support import (
    HOUR,
    NOISELESS,
    START,
    assert_same_state,
    hourly,
    hushsketch,
    job_file,
    wait_for,
    write_lines,
)
from tests.jobs.windowed_log import WindowedLog
from tests.pipeline.support import EVERY_TYPE

GOLDEN = Path(__file__).parents[1] / "golden" / "savepoint-v1"
SAVED_AT_HOURS = 1.5
RECORDS = [
    {"ts": int(START.timestamp()) + 12 * n, "k": n * n % 97, "user": n % 150, "x": n % 17}
    for n in range(2 * HOUR // 12)
]


def golden_job(folder, source, **flink):
    return job_file(
        folder / "job.yaml",
        source,
        folder / "sink",
        time=hourly(2, rollups=["2h"], clock="replay"),
        privacy={**NOISELESS, "unit": {"field": "user", "max_events": 3, "per": "2h"}},
        sketches=EVERY_TYPE,
        flink=flink,
    )


@pytest.mark.flink
def test_a_version_1_savepoint_goes_on_as_if_never_stopped(broker, topic, tmp_path):
    # The records that the savepoint has read are blanked, so only its state can supply them.
    cut = START.timestamp() + SAVED_AT_HOURS * HOUR
    blanked = [{**record, "k": "not read"} if record["ts"] < cut else record for record in RECORDS]
    WindowedLog(broker.uri(topic), blanked, partitions=2).advance_to(2)
    job = golden_job(tmp_path, broker.uri(topic))
    output = hushsketch("run", job, "--from-savepoint", GOLDEN, "--parallelism", 2).stdout
    assert "600 read, 150 over their unit's cap" in output

    # Each user had had its three events by then.
    kept = [record for record in RECORDS if record["ts"] < cut]
    data, reference = write_lines(tmp_path / "data.jsonl", kept), tmp_path / "reference"
    run_job(load_job(job, source=str(data), sink=str(reference)), "local")
    assert_same_state(tmp_path / "sink", reference, unlike="limit/")  # which it didn't count


def write_savepoint(target):
    with tempfile.TemporaryDirectory() as scratch, LocalBroker() as broker:
        folder = Path(scratch)
        WindowedLog(broker.uri("events"), RECORDS, partitions=2).advance_to(SAVED_AT_HOURS)
        # No checkpoint comes first, so the first window's release is pending in the savepoint.
        job = golden_job(folder, broker.uri("events"), checkpoint_interval="1h")
        with StandaloneCluster(folder / "cluster", task_managers=1) as cluster:
            at = ("--cluster", cluster.address)
            hushsketch("submit", job, *at)
            wait_for(lambda: cluster.logs().count("INITIALIZING to RUNNING") >= 6, "the tasks")
            time.sleep(10)
            saved = hushsketch("stop", job, *at, "--savepoints", folder.as_uri()).stdout
        shutil.copytree(saved.strip().removeprefix("file:"), target)


if __name__ == "__main__":
    write_savepoint(sys.argv[1])
