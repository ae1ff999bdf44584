"""Cancels an operator and kills a worker, each at the worst moment. Run in a scratch folder."""

import gc
import os
import queue
import signal
import time
from contextlib import suppress
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyflink.common import Types
from pyflink.datastream import KeyedProcessFunction
from pyflink.datastream.state import MapStateDescriptor
from pyflink.java_gateway import get_gateway

from hushsketch.jobs import settings
from hushsketch.jobs.failures import root_cause
from hushsketch.jobs.jvm import flink_jvm
from hushsketch.operators.bridge import Bridge, java
from hushsketch.operators.internals import java_peer
from hushsketch.operators.sources import read_records
from hushsketch.operators.worker import byte_arrays
from hushsketch.pipeline.clock import Clock

HERE = Path.cwd()
BEAM = "org.apache.beam.runners.fnexecution.control.DefaultJobBundleFactory"
DATA_CHANNEL = "GrpcClientDataChannel"


def await_true(condition, what):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def await_file(name):
    await_true((HERE / name).exists, name)


def java_stacks():
    rest = get_gateway().jvm.org.apache.flink.runtime.rest.messages
    threads = rest.ThreadDumpInfo.dumpAndCreate(20).getThreadInfos()
    return threads.toString()


class UsesStateLate(KeyedProcessFunction):
    def open(self, runtime_context):
        self.context = runtime_context

    def process_element(self, value, ctx):
        (HERE / "in a bundle").touch()
        await_file("closed")
        try:
            self.context.get_map_state(
                MapStateDescriptor("new", Types.STRING(), byte_arrays())
            ).get("a")
        except RuntimeError as error:
            (HERE / "refusal").write_text(str(error))
        raise RuntimeError("this bundle ends here")
        yield


class RepliesBeforeItsOutput(KeyedProcessFunction):
    """A bundle's reply and its output are sent by two threads. This holds the second back."""

    def process_element(self, value, ctx):
        (channel,) = (each for each in gc.get_objects() if type(each).__name__ == DATA_CHANNEL)
        channel._to_send = queue.Queue()
        (HERE / "worker").write_text(str(os.getpid()))
        yield value


class PausesBeam:
    """A log filter, since Beam logs between counting a worker's bundles and dropping them."""

    def filter(self, event):
        message = event.getMessage().getFormattedMessage()
        if message.startswith("Expiring environment"):
            (HERE / "closed").touch()
            await_file("no references")
        elif message.startswith("Closing environment"):
            (HERE / "no references").touch()
        return get_gateway().jvm.org.apache.logging.log4j.core.Filter.Result.DENY

    class Java:
        implements = ("org.apache.logging.log4j.core.Filter",)


def job_with(function):
    chosen = settings.checkpointed(100, 1) | settings.embedded(HERE / "checkpoints", 1)
    env = settings.environment(chosen | {"restart-strategy.type": "none"})
    bridge = Bridge(env, "broken")
    marks = bridge.mark(read_records(env.from_collection(["{}"], Types.STRING()), Clock()), 1)
    keyed = marks.key_by(lambda mark: 0, Types.INT()).process(function, byte_arrays())
    java().PythonOperators.mend(java_peer(keyed).getTransformation())
    return env


def kill_a_worker_that_owes_output():
    client = job_with(RepliesBeforeItsOutput()).execute_async()
    await_file("worker")
    await_true(lambda: "awaitCompletion" in java_stacks(), "the reply")
    os.kill(int((HERE / "worker").read_text()), signal.SIGKILL)
    result = client.get_job_execution_result()
    await_true(result.done, "the job to fail")
    try:
        result.result()
    except Py4JJavaError as error:
        (HERE / "failure").write_text(root_cause(str(error)))


def cancel_in_mid_bundle():
    env = job_with(UsesStateLate())
    log4j = get_gateway().jvm.org.apache.logging.log4j
    log4j.core.config.Configurator.setLevel(BEAM, log4j.Level.INFO)
    log4j.LogManager.getLogger(BEAM).addFilter(PausesBeam())
    client = env.execute_async()
    await_file("in a bundle")
    client.cancel()
    with suppress(Py4JJavaError):  # it reports the cancellation, once every task has closed
        client.get_job_execution_result().result()


if __name__ == "__main__":
    with flink_jvm(HERE):
        kill_a_worker_that_owes_output()
        cancel_in_mid_bundle()
