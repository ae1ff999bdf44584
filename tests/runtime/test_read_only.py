"""An install that its user can't write to, as in a container."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hushsketch
from hushsketch.operators.build import core_jar
from tests.jobs.support import NOISELESS, events, hourly, in_process, job_file, write_lines

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
SCRIPT = """
import os, sys
from numba.core import event
from hushsketch.cli.main import main
from hushsketch.operators.build import core_jar

with event.install_recorder("numba:compile") as compiles:
    assert main(["run", sys.argv[1], "--engine", "local"]) == 0
print("compiled:", *{each.data["dispatcher"].__name__ for _, each in compiles.buffer})
print(core_jar())
os.environ["HUSHSKETCH_CACHE"] = os.environ["HOME"]
assert main(["prepare", "kernels"]) == 2
try:
    core_jar()
except Exception as error:
    print(type(error).__name__, error)
"""


def heed_permissions():
    """Root would write anywhere."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0


@pytest.mark.flink
def test_a_prepared_install_compiles_only_what_it_lacks_and_needs_no_javac(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert "kernels: ready" in in_process("prepare", "kernels").stdout
    image = tmp_path / "image"
    unwanted = shutil.ignore_patterns("key_loops.occupied_*", "*.tmp.*")
    shutil.copytree(Path(hushsketch.__file__).parent, image / "hushsketch", ignore=unwanted)
    (image / "cache").mkdir()
    jar = shutil.copy(core_jar(), image / "cache")
    data = write_lines(tmp_path / "data.jsonl", events(100, 1))
    privacy = {**NOISELESS, "unit": {"field": "user", "max_events": 3}}
    job = job_file(tmp_path / "job.yaml", data, tmp_path / "out", time=hourly(1), privacy=privacy)
    env = {"HOME": image, "HUSHSKETCH_CACHE": image / "cache", "PYTHONPATH": image, "PATH": image}
    subprocess.run(["chmod", "-R", "a-w", image], check=True)
    for kernels in image.rglob("__pycache__"):  # numba reads only a folder that it can write to
        kernels.chmod(0o755)
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-c", SCRIPT, job],
            env=env | {"HUSHSKETCH_STATE": tmp_path / "state"},
            preexec_fn=heed_permissions,
            capture_output=True,
            text=True,
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", image], check=True)
    assert result.returncode == 0, result.stderr
    *ran, compiled, found, refusal = result.stdout.splitlines()
    assert "1 published" in "".join(ran)
    assert (compiled, found) == ("compiled: occupied", jar)
    assert refusal.startswith("SetupError") and "HUSHSKETCH_CACHE" in refusal
    assert "NUMBA_CACHE_DIR" in result.stderr


def test_with_no_writable_folder_kernels_are_compiled_in_memory(tmp_path):
    loop = "from hushsketch.core.compiled import kernel\nprint(kernel(lambda: 7)())"
    (tmp_path / "loop.py").write_text(loop)
    tmp_path.chmod(0o555)
    try:
        output = subprocess.check_output(
            [sys.executable, tmp_path / "loop.py"],
            env={"HOME": tmp_path},
            preexec_fn=heed_permissions,
        )
    finally:
        tmp_path.chmod(0o755)
    assert output == b"7\n" and not list(tmp_path.rglob("*.nbi"))
