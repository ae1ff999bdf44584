import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from hushsketch.runtime.broker import LocalBroker
from hushsketch.support.errors import SetupError
from hushsketch.transport import topics
from hushsketch.transport.address import parse_address
from tests.transport.support import unused_socket

pytestmark = pytest.mark.usefixtures("broker_jars")


@contextlib.contextmanager
def kafka_command(scratch, *arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "hushsketch", "kafka", "--port", "0", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(scratch)},
    ) as command:
        try:
            address = parse_address(re.search(r"kafka://\S+", command.stdout.readline())[0])
            yield command, address, psutil.Process(command.pid).children()[0]
        finally:
            command.kill()


def await_end(jvm, scratch):
    deadline = time.monotonic() + 60
    with contextlib.suppress(psutil.NoSuchProcess):
        while jvm.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the broker outlived its parent"
            time.sleep(0.05)
    while list(scratch.glob("hushsketch-kafka-*")):
        assert time.monotonic() < deadline, "the scratch folder was left behind"
        time.sleep(0.05)


def test_the_command_from_start_to_ctrl_c_and_kill(tmp_path):
    data = tmp_path / "día \\ data"
    with kafka_command(tmp_path, "--data", data) as (command, address, jvm):
        created = topics.ensure_topic(address, "source")
        listening = [c.laddr.ip for c in jvm.net_connections() if c.status == psutil.CONN_LISTEN]
        assert listening == ["127.0.0.1"] * 2
        with pytest.raises(SetupError, match="another broker is using"), LocalBroker(data=data):
            pass
        command.send_signal(signal.SIGINT)
        assert (command.wait(60), command.stderr.read()) == (0, "")
        await_end(jvm, tmp_path)
    with kafka_command(tmp_path, "--data", data) as (command, address, jvm):
        assert topics.find_topic(address, "source") == created
        command.kill()
        await_end(jvm, tmp_path)


def test_a_port_that_cannot_be_used():
    with unused_socket() as held:
        held.listen()
        for port, message in ((held.getsockname()[1], "already in use"), (70000, "isn't a port")):
            with pytest.raises(SetupError, match=message), LocalBroker(port):
                pass


def test_a_broker_that_cannot_start_says_why():
    broken = LocalBroker(settings={"num.partitions": "many"})
    with pytest.raises(SetupError, match=r"num\.partitions"), broken:
        pass
