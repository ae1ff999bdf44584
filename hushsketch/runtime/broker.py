"""A real one-node Kafka broker on loopback, for trials and tests."""

import base64
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from hushsketch.runtime.jars import jars
from hushsketch.runtime.java import java_tool
from hushsketch.support.errors import SetupError

_HOST = "127.0.0.1"
_START_SECONDS = 180
_STARTED = "Kafka Server started"

_JVM_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)

# Limits that clients can see, such as message size and retention, keep Kafka's defaults.
_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "broker.heartbeat.interval.ms": "200",
    "broker.session.timeout.ms": "3000",  # after a crash, a restart has to wait this long
    "log.cleaner.dedupe.buffer.size": str(4 << 20),
    "num.network.threads": "2",
    "num.io.threads": "2",
}

# The shell becomes the JVM, and leaves behind a watcher on a pipe from this process. However this
# process ends, the pipe closes: the watcher then kills the JVM and removes its scratch folder.
_TETHER = """
scratch=$1; shift; exec 3<&0
(read -r _ <&3; kill -9 $$; sleep 1; rm -rf -- "$scratch") &
exec "$@" </dev/null 3<&-
"""


class LocalBroker:
    """Topics are kept in `data` if it is given, and otherwise vanish with the broker."""

    def __init__(
        self,
        port: int | None = None,
        *,
        data: Path | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self.port = port or _free_port()
        self._data = data
        self._settings = dict(settings or {})
        self._scratch: Path | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._data_lock: FileLock | None = None

    @property
    def bootstrap(self) -> str:
        """HOST:PORT, for a Kafka client's bootstrap servers."""
        return f"{_HOST}:{self.port}"

    def uri(self, topic: str) -> str:
        """The address of one of its topics, for a job's `source` or `sink`."""
        return f"kafka://{self.bootstrap}/{topic}"

    @property
    def running(self) -> bool:
        """Whether its process is alive."""
        return self._process is not None and self._process.poll() is None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Returns once the broker serves clients. After `kill`, it has the same data and port."""
        if self.running:
            return
        self.kill()
        _require_free(self.port)
        classpath = os.pathsep.join(map(str, jars("broker")))
        command = [str(java_tool("java")), *_JVM_OPTIONS, "-cp", classpath, "kafka.Kafka"]
        scratch = self._scratch = self._scratch or Path(tempfile.mkdtemp("", "hushsketch-kafka-"))
        with (scratch / "broker.log").open("wb") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", scratch, *command, self._configure(scratch)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=scratch,
                start_new_session=True,
            )
        self._await_start(scratch / "broker.log")

    def kill(self) -> None:
        """Stops the broker as a crash would. What it has acknowledged survives."""
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def close(self) -> None:
        """Stops the broker for good, as leaving a `with` block does."""
        self.kill()
        if self._data_lock is not None:
            self._data_lock.release()
        if self._scratch is not None:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch = self._data_lock = None

    def _configure(self, scratch: Path) -> Path:
        controller = f"{_HOST}:{_free_port()}"
        settings = _SETTINGS | {
            "listeners": f"CLIENT://{self.bootstrap},CONTROLLER://{controller}",
            "advertised.listeners": f"CLIENT://{self.bootstrap}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(self._prepare_storage(self._data or scratch)),
        }
        path = scratch / "server.properties"
        lines = (f"{key}={_escape(value)}\n" for key, value in (settings | self._settings).items())
        path.write_text("".join(lines))
        return path

    def _prepare_storage(self, folder: Path) -> Path:
        storage = folder.absolute() / "kafka-data"
        if "," in str(storage):
            raise SetupError(f"Kafka can't keep data under {folder}; choose a path with no comma")
        storage.mkdir(parents=True, exist_ok=True)
        if self._data_lock is None:
            lock = FileLock(folder / "kafka-data.lock", thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise SetupError(f"another broker is using {folder}; stop it first") from None
            self._data_lock = lock
        # With a fixed quorum this file is all the formatting needed, which saves starting a JVM.
        meta = storage / "meta.properties"
        if not meta.exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            meta.write_text(f"version=1\nnode.id=1\ncluster.id={cluster}\n")
        return storage

    def _await_start(self, log: Path) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while _STARTED not in log.read_text(errors="replace"):
            if not self.running or time.monotonic() > deadline:
                self.kill()
                lines = log.read_text(errors="replace").splitlines()
                ending = "\n".join([line for line in lines if not line.startswith("\t")][-3:])
                raise SetupError(f"the Kafka broker didn't start. Its log ends:\n{ending}")
            time.sleep(0.05)


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as server:
        return server.getsockname()[1]


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OverflowError:
        raise SetupError(f"{port} isn't a port; choose one from 1 to 65535") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise SetupError(f"can't listen on port {port} ({reason}); choose another") from None


def _escape(value: str) -> str:
    """Java reads a properties file as Latin-1, with escapes for UTF-16 code units."""
    return "".join(
        char
        if " " <= char <= "~" and char != "\\"
        else "\\u" + char.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
        for char in value
    )
