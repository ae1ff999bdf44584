"""A standalone Flink cluster on loopback, started with the apache-flink package's own scripts."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys

import psutil
import yaml

from hushsketch.jobs.cluster import Cluster
from hushsketch.operators.build import flink_home
from hushsketch.support.errors import SetupError
from tests.jobs.support import NO_OPTIMISER, QUICK_JVM, wait_for

ROUTINE = r"^\s|(Triggering|Completed|Marking) checkpoint|Name collision"
OUR_THREADS = r"hushsketch|StreamTask|BeamPythonFunctionRunner"
ZOOKEEPER = "org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class StandaloneCluster:
    def __init__(self, folder, task_managers=2, slots=1, settings=None, home=None):
        self.home = home or flink_home()
        self.folder, self.wanted = folder, task_managers
        self.address = f"127.0.0.1:{free_port()}"
        self.rest = Cluster(self.address)
        self.processes = []
        self.task_managers = []
        for name in ("conf", "log", "tmp"):
            (folder / name).mkdir(parents=True)
        stock = yaml.safe_load((self.home / "conf" / "config.yaml").read_text())
        quick = f"{QUICK_JVM} -XX:-UsePerfData"
        config = {
            "env.java.opts.all": f"{stock['env']['java']['opts']['all']} {quick}",
            "jobmanager.rpc.port": free_port(),
            "jobmanager.memory.process.size": "1g",
            "taskmanager.memory.process.size": "1800m",
            "taskmanager.memory.jvm-metaspace.size": "512m",
            "taskmanager.numberOfTaskSlots": slots,
            "rest.port": self.rest.port,
            "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
            "state.savepoints.dir": (folder / "savepoints").as_uri(),
            "io.tmp.dirs": str(folder / "tmp"),
            "web.tmpdir": str(folder / "tmp"),
            "cluster.registration.error-delay": "1 s",  # a TaskManager may be up first
            "heartbeat.interval": "1 s",
            "metrics.fetcher.update-interval": "500 ms",
        }
        hosts = ("jobmanager.rpc.address", "jobmanager.bind-host", "rest.address")
        hosts += ("rest.bind-address", "taskmanager.host", "taskmanager.bind-host")
        config |= dict.fromkeys(hosts, "127.0.0.1") | (settings or {})
        (folder / "conf" / "config.yaml").write_text(yaml.safe_dump(config, width=10**6))
        logging = self.home / "conf" / "log4j-console.properties"
        (folder / "conf" / logging.name).write_text(logging.read_text())
        self.env = {
            **os.environ,
            "JVM_ARGS": "",
            "JDK_JAVA_OPTIONS": NO_OPTIMISER,  # each script runs three short JVMs
            "FLINK_CONF_DIR": str(folder / "conf"),
            "FLINK_LOG_DIR": str(folder / "log"),
            "FLINK_PID_DIR": str(folder / "tmp"),
        }

    def __enter__(self):
        try:
            self.start_script("jobmanager.sh")
            for _ in range(self.wanted):
                self.add_task_manager()
            wait_for(self._is_up, "the cluster to start")
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, failure=None, *_):
        try:
            if failure:
                self._show_what_happened()
        finally:
            for process in self.processes:
                self.kill(process)

    def add_task_manager(self):
        self.task_managers.append(self.start_script("taskmanager.sh"))

    def start_script(self, script, *arguments):
        return self.start(["bash", self.home / "bin" / script, "start-foreground", *arguments])

    def start(self, command):
        with (self.folder / "log" / f"{len(self.processes)}.out").open("wb") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env=self.env, start_new_session=True
            )
        self.processes.append(process)
        return process

    def log_of(self, process):
        return self.folder / "log" / f"{self.processes.index(process)}.out"

    def flink_run(self, *arguments):
        """Has Flink's own client start the hushsketch command, as application mode does."""
        command = ["bash", self.home / "bin" / "flink", "run", "-d"]
        command += ["-pyclientexec", sys.executable, "-pym", "hushsketch", *arguments]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    def kill(self, process):
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def descendants(self):
        roots = [psutil.Process(p.pid) for p in self.processes if p.poll() is None]
        return [each for root in roots for each in (root, *root.children(recursive=True))]

    def logs(self):
        texts = []
        for path in (self.folder / "log").iterdir():
            # Flink keeps RocksDB's log here too, and deletes it as soon as its task ends.
            with contextlib.suppress(FileNotFoundError):
                texts.append(path.read_text(errors="replace"))
        return "".join(texts)

    def _stacks(self):
        for manager in self.rest.call("/taskmanagers")["taskmanagers"]:
            dump = self.rest.call(f"/taskmanagers/{manager['id']}/thread-dump")["threadInfos"]
            yield from (thread["stringifiedThreadInfo"] for thread in dump)

    def _show_what_happened(self):
        for log in sorted((self.folder / "log").glob("*.out")):
            lines = log.read_text(errors="replace").splitlines()
            told = [line[:300] for line in lines if not re.search(ROUTINE, line)]
            print(f"--- {log}", *told[-60:], sep="\n")
        with contextlib.suppress(SetupError):
            print(*(stack[:1200] for stack in self._stacks() if re.search(OUR_THREADS, stack)))

    def _is_up(self):
        assert all(process.poll() is None for process in self.processes), self.logs()[-3000:]
        with contextlib.suppress(SetupError):
            return self.rest.call("/overview")["taskmanagers"] == self.wanted
