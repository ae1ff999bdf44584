"""Starts the JVM behind PyFlink: quiet, on loopback, and gone when this process is."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyflink import pyflink_gateway_server

from hushsketch.jobs.failures import FlinkDied
from hushsketch.jobs.flink_log import LAYOUT
from hushsketch.operators import internals
from hushsketch.operators.build import core_jar, flink_home
from hushsketch.runtime.java import java_tool
from hushsketch.support.errors import SetupError

_START_SECONDS = 120
_DYING_SECONDS = 2
_LOGGING = f"""
rootLogger.level = ${{env:HUSHSKETCH_LOG_LEVEL:-WARN}}
rootLogger.appenderRef.out.ref = out
# Flink 2.2 warns of a clash of its own metrics at every checkpoint.
logger.metrics.name = org.apache.flink.metrics.MetricGroup
logger.metrics.level = ERROR
appender.out.name = out
appender.out.type = Console
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = {LAYOUT}
"""
# Ten times the usual counts, or compiling Flink's start-up code takes a core for several seconds.
_LATER_OPTIMISING = (
    "-XX:Tier4InvocationThreshold=50000",
    "-XX:Tier4MinInvocationThreshold=6000",
    "-XX:Tier4CompileThreshold=150000",
    "-XX:Tier4BackEdgeThreshold=400000",
)
# Or glibc gives each batch's memory back to the system, and the next batch faults it in again.
_REUSING_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# As in runtime/broker.py: once this process's pipe closes, a watcher kills the JVM and its workers.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-'


@contextlib.contextmanager
def flink_jvm(scratch: Path) -> Iterator[Path]:
    """PyFlink uses this JVM inside the block. Yields the path of its log."""
    log, port_file, log4j = (scratch / name for name in ("flink.log", "port", "log4j.properties"))
    log4j.write_text(_LOGGING)
    env = {**_REUSING_MEMORY, **os.environ}
    env |= {"FLINK_HOME": str(flink_home()), "FLINK_LOG_DIR": str(scratch)}
    env[internals.PORT_FILE_VARIABLE] = str(port_file)
    pyflink_gateway_server.prepare_environment_variables(env)
    command = [
        str(java_tool("java")),
        f"-javaagent:{core_jar()}",
        *("-XX:+UseParallelGC", "-XX:-UsePerfData", "-Xmn192m", "-Xms384m"),
        *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
        *_LATER_OPTIMISING,
        *os.environ.get("JVM_ARGS", "").split(),
        *pyflink_gateway_server.get_jvm_opts(env),
        f"-XX:ErrorFile={scratch / 'crash.log'}",  # it holds memory, so not where `run` was started
        f"-Djava.io.tmpdir={scratch}",
        f"-Dlog4j.configurationFile={log4j.as_uri()}",
        *("-cp", pyflink_gateway_server.construct_flink_classpath(env)),
        "org.apache.flink.client.python.PythonGatewayServer",
    ]
    if log.exists():
        log.replace(log.with_suffix(".earlier.log"))
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=env,
            start_new_session=True,
        )
    settings = dict(internals.SEPARATE_WORKERS)
    with _stopping_first(process), _py4j_silenced():
        try:
            settings["PYFLINK_GATEWAY_PORT"] = str(_await_port(process, port_file, log))
            os.environ.update(settings)
            yield log
        except Exception as error:
            if _is_lost(process, error) and port_file.exists():
                raise FlinkDied(_cause_of_death(process.returncode)) from None
            raise
        finally:
            for name in settings:
                os.environ.pop(name, None)
            internals.forget_gateway()
            _kill(process)
            process.communicate()


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _is_lost(process: subprocess.Popen[bytes], error: Exception) -> bool:
    # The connection breaks a moment before the process can be reaped.
    if isinstance(error, SetupError | ConnectionError) and not isinstance(error, FlinkDied):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_DYING_SECONDS)
    return process.poll() is not None


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its JVM was killed, perhaps for want of memory"
    return f"its JVM ended with {signal.strsignal(-status) if status < 0 else f'status {status}'}"


@contextlib.contextmanager
def _stopping_first(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """py4j garbles or swallows an interrupt, so a signal kills the JVM and is handled later."""
    received: list[int] = []
    handlers: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        restore()
        _kill(process)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                handlers[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        restore()
        if received:
            signal.raise_signal(received[0])


@contextlib.contextmanager
def _py4j_silenced() -> Iterator[None]:
    """It logs a traceback through the root logger for each call that a dead JVM fails."""
    root, quiet = logging.getLogger(), logging.NullHandler()
    root.addHandler(quiet)
    try:
        yield
    finally:
        root.removeHandler(quiet)


def _await_port(process: subprocess.Popen[bytes], port_file: Path, log: Path) -> int:
    deadline = time.monotonic() + _START_SECONDS
    while not port_file.exists():
        if process.poll() is not None or time.monotonic() > deadline:
            raise SetupError(f"Flink's JVM didn't start:\n{log.read_text(errors='replace')[-800:]}")
        time.sleep(0.02)
    return int.from_bytes(port_file.read_bytes()[:4])
