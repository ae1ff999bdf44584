import json

import pytest

import hushsketch as hs
from hushsketch.jobs.run import run_job
from hushsketch.runtime.java import java_tool
from tests.jobs.standalone import free_port
from tests.jobs.support import (
    NOISELESS,
    assert_same_state,
    events,
    hourly,
    hushsketch,
    in_process,
    job_file,
    total,
    write_lines,
)
from tests.pipeline.support import EVERY_TYPE

LOCAL = ("--engine", "local")


@pytest.fixture
def job(tmp_path):
    data = write_lines(tmp_path / "data.jsonl", events(2000, 3))
    return job_file(tmp_path / "job.yaml", data, tmp_path / "out", time=hourly(3))


@pytest.mark.flink
def test_flink_in_parallel_and_the_local_engine_build_the_same_sketches(tmp_path, private_state):
    records = [{**record, "padding": "-" * 100} for record in events(90_000, 3)]  # several chunks
    data = write_lines(tmp_path / "a b's data.jsonl", [*records[:50], [1], *records[50:]])
    time = hourly(4, rollups=["2h"])
    job = job_file(tmp_path / "job.yaml", data, tmp_path / "a sink", time=time, sketches=EVERY_TYPE)
    local = in_process("run", job, *LOCAL, "--sink", tmp_path / "local")
    # The virtual environment isn't activated: no `python` on this PATH has hushsketch.
    path = f"{java_tool('javac').parent}:/usr/bin:/bin"
    flink = hushsketch("run", job, "--parallelism", 2, env={"PATH": path})
    assert_same_state(tmp_path / "a sink", tmp_path / "local")
    for result in (local, flink):
        assert "90,001 read, 1 skipped" in result.stdout and "6 published" in result.stdout
    (warning,) = flink.stderr.splitlines()
    assert warning.startswith("hushsketch: ") and "from number 51" in warning
    assert not list(private_state.iterdir())


def test_a_file_without_time_gives_one_undated_summary(tmp_path):
    data = write_lines(tmp_path / "data.jsonl", events(500, 3))
    in_process("run", job_file(tmp_path / "job.yaml", data, tmp_path / "out"), *LOCAL)
    (summary,) = hs.read(tmp_path / "out")
    assert (summary.start, summary.end, total(summary)) == (None, None, 500)


def test_a_rerun_publishes_nothing_even_after_the_summaries_are_deleted(job, tmp_path):
    in_process("run", job, *LOCAL)
    for path in (tmp_path / "out").glob("*.hush"):
        path.unlink()
    assert "skipped 3 already published" in in_process("run", job).stderr
    assert not list((tmp_path / "out").glob("*.hush"))


def test_a_later_end_publishes_only_the_new_windows(job, tmp_path):
    in_process("run", job, *LOCAL)
    before = {path: path.read_bytes() for path in (tmp_path / "out").glob("*.hush")}
    job_file(job, tmp_path / "data.jsonl", tmp_path / "out", time=hourly(4))
    assert "1 published, 3 skipped (already" in in_process("run", job, *LOCAL).stdout
    assert all(path.read_bytes() == payload for path, payload in before.items())


def test_a_changed_job_is_refused_with_the_way_forward(job, tmp_path):
    in_process("run", job, *LOCAL)
    privacy = {**NOISELESS, "epsilon": 2}
    job_file(job, tmp_path / "data.jsonl", tmp_path / "out", time=hourly(3), privacy=privacy)
    error = in_process("run", job, status=2).stderr
    assert "`privacy`" in error and "new sink" in error


def test_no_exact_count_or_key_is_written_to_the_sink(tmp_path):
    data = write_lines(tmp_path / "data.jsonl", [{"k": "needle-in-the-data"}] * 7919)
    privacy = {"epsilon": 1, "delta": 1e-6, "unit": "event"}
    run_job(
        hs.load_job(job_file(tmp_path / "job", data, tmp_path / "out", privacy=privacy)), "local"
    )
    summary = next((tmp_path / "out").glob("*.hush")).read_bytes()
    header = json.loads(summary[10 : 10 + int.from_bytes(summary[6:10], "little")])
    assert set(header) == {"job", "start", "end", "tier", "guarantee", "sketches", "arrays"}
    assert all(b"needle" not in path.read_bytes() for path in (tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("flags", "env", "expected"),
    [
        ((), {"JAVA_HOME": "/nonexistent"}, "install a JDK"),
        (("--source", "missing.csv"), {}, "missing.csv"),
        (("--source", f"kafka://127.0.0.1:{free_port()}/t", "--backfill"), {}, "can't reach Kafka"),
        (("--parallelism", "0"), {}, "parallelism"),
        (("--from-savepoint", "."), {}, "not a savepoint"),
    ],
    ids=["no-java", "no-file", "closed-port", "no-workers", "no-savepoint"],
)
def test_what_is_wrong_is_said_before_anything_starts(job, tmp_path, flags, env, expected):
    assert expected in in_process("run", job, *flags, env=env, status=2).stderr
    assert not (tmp_path / "out").exists()
