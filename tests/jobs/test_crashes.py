"""Publishing once on an embedded Flink. benchmarks/soak injects many more faults."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hushsketch.cli import main
from tests.jobs.support import (
    COMMAND,
    assert_same_as_a_file_run,
    events,
    hourly,
    in_process,
    job_file,
    published,
    running,
    uncommitted_payloads,
    wait_for,
    with_argument,
    write_lines,
)
from tests.jobs.windowed_log import WindowedLog

HOURS = 6


@pytest.mark.flink
def test_a_killed_job_a_dead_jvm_a_broker_restart_and_a_second_copy_publish_each_window_once(
    broker, topic, tmp_path
):
    source, sink = broker.uri(topic), broker.uri(f"{topic}-private")
    records = events(12_000, HOURS)
    job = job_file(tmp_path / "job.yaml", source, sink, time=hourly(HOURS, clock="replay"))
    log = WindowedLog(source, records, partitions=2)

    log.advance_to(2.5)
    with running("run", job) as process:
        assert "published" in process.stdout.readline()
        process.kill()  # while the second window is going out
    assert "--fresh" in in_process("run", job, "--engine", "local", status=2).stderr
    with running("run", job) as resumed:
        assert "resuming" in resumed.stderr.readline()
        log.advance_to(3.5)
        wait_for(lambda: len(published(sink)) == 3, "the job to resume", pause=1)
        broker.kill()
        broker.start()
        (jvm,) = with_argument(psutil.Process(resumed.pid).children(), "PythonGatewayServer")
        jvm.kill()
        with running("run", job, "--engine", "local") as copy:
            assert "already published" in copy.stdout.readline()
            log.advance_to(HOURS)
            assert copy.wait(240) == 0
        assert resumed.wait(240) == 0
        assert "12,000 read" in resumed.stdout.read()
        remarks = resumed.stderr.read()
        assert "Flink died, and is restarting" in remarks and "Traceback" not in remarks

    assert_same_as_a_file_run(sink, job, records, tmp_path)
    payloads = uncommitted_payloads(sink)
    assert len(payloads) == HOURS and all(len(each) == 1 for each in payloads.values())


@pytest.mark.flink
def test_a_dead_worker_fails_its_task_and_cancelling_in_mid_bundle_harms_nothing(tmp_path):
    script = Path(__file__).with_name("broken_bundles.py")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, timeout=300)
    assert "the Python worker died" in (tmp_path / "failure").read_text()
    assert "the task has been cancelled" in (tmp_path / "refusal").read_text()
    assert (tmp_path / "no references").exists()
    assert "FATAL" not in (tmp_path / "flink.log").read_text()


@pytest.mark.flink
@pytest.mark.parametrize(
    ("number", "moment", "status"),
    [(signal.SIGINT, "flink-rpc-*", 130), (signal.SIGTERM, "port", -signal.SIGTERM)],
)
def test_a_signal_while_flink_starts_stops_it_quietly(
    number, moment, status, tmp_path, private_state
):
    data = write_lines(tmp_path / "data.jsonl", events(100, 1))
    with running("run", job_file(tmp_path / "job.yaml", data, tmp_path / "out")) as process:
        wait_for(lambda: list(private_state.glob(f"*/scratch/{moment}")), moment, pause=0.01)
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (status, "hushsketch: stopped\n")
    assert [path.name for path in private_state.glob("*/scratch/*")] == ["flink.log"]


@pytest.mark.flink
def test_a_state_folder_with_no_room_for_flink_is_named(tmp_path, private_state):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    data = write_lines(tmp_path / "data.jsonl", events(100, 1))
    command = [*COMMAND, "run", job_file(tmp_path / "job.yaml", data, tmp_path / "out")]
    full = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert full.returncode == 2
    assert full.stderr.startswith(f"hushsketch: the state folder {private_state} is full")


def test_running_out_of_memory_is_said_in_words(monkeypatch, capsys):
    monkeypatch.setattr("hushsketch.cli.schema.run", lambda args: bytearray(1 << 60))
    assert main.main(["schema"]) == 2
    assert "out of memory" in capsys.readouterr().err
