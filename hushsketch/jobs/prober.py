"""Takes the local engine's probes, as Prober.java does on Flink.

It is a process of its own, since a thread would wait for the GIL while a record is being parsed.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import IO

from kafka import errors

from hushsketch.pipeline.clock import Clock
from hushsketch.pipeline.seals import Probe
from hushsketch.support.errors import HushsketchError, SetupError
from hushsketch.support.instants import now_millis
from hushsketch.transport import clients, topics
from hushsketch.transport.address import KafkaAddress

_TOPIC_IS_CHANGING = (
    errors.LeaderNotAvailableError,
    errors.OffsetNotAvailableError,
    errors.UnknownTopicOrPartitionError,
)


class Prober:
    def __init__(self, address: KafkaAddress, clock: Clock) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the job, which then closes this
        )
        assert self._process.stdin and self._process.stdout
        _send((address, clock), self._process.stdin)
        self._probes: SimpleQueue[Probe | HushsketchError] = SimpleQueue()
        self._receiver = threading.Thread(
            target=self._receive, args=[self._process.stdout], daemon=True
        )
        self._receiver.start()

    def taken(self, wait_seconds: float) -> Iterator[Probe]:
        """The probes since the last call, oldest first."""
        with contextlib.suppress(Empty):
            while isinstance(found := self._probes.get(timeout=wait_seconds), Probe):
                yield found
                wait_seconds = 0
            raise found

    def close(self) -> None:
        self._process.kill()
        self._receiver.join()
        self._process.communicate()

    def _receive(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._probes.put(pickle.load(pipe))
        self._probes.put(SetupError("the process that takes seals has died; run the job again"))


def _probes(address: KafkaAddress, clock: Clock) -> Iterator[Probe]:
    with clients.admin(address, "source") as admin:
        while True:
            asked = now_millis()
            with contextlib.suppress(*_TOPIC_IS_CHANGING):
                if topic := topics.describe(admin, address.topic):
                    ends = topics.by_number(topics.log_ends(admin, topic.partitions))
                    answered = now_millis()
                    stable = topics.by_number(topics.stable_ends(admin, topic.partitions))
                    yield Probe(address.topic, topic.id, asked, answered, ends, stable)
            # Measured from `asked` too, in case the wall clock has been set back.
            time.sleep(max(clock.probe_after(asked) - max(asked, now_millis()), 0) / 1000)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def _serve() -> None:
    address, clock = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Its queue has no limit, so a full pipe holds up no probe.
    with ThreadPoolExecutor(1) as sender:
        try:
            for probe in _probes(address, clock):
                sender.submit(_send, probe, sys.stdout.buffer)
        except HushsketchError as error:
            sender.submit(_send, error, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
