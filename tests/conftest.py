import gc
import logging
import os
import uuid
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from hushsketch.support.errors import SetupError
from tests import seeding
from tests.jobs.class_archive import class_archive
from tests.jobs.support import QUICK_JVM
from tests.progress import Progress

LOGINS = (
    "AWS_",
    *(f"HUSHSKETCH_{side}_" for side in ("KAFKA", "SOURCE", "SINK", "EXPORT", "FLINK")),
)

LONG = {
    f"test_{name}.py"
    for name in ("attack", "conformance", "intervals", "isolation", "planning", "strategies")
}
ON_CLUSTERS = {"test_cluster.py", "test_takeover.py", "across_flinks.py"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, a missing JDK or jar must not pass for a green run."""
    report = yield
    needs_server = item.get_closest_marker("kafka") or item.get_closest_marker("flink")
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and needs_server and os.environ.get("CI", "").lower() == "true":
        report.outcome = "failed"
        report.longrepr = f"Kafka and Flink tests must run when CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef, request):
    with seeding.seeded(f"{fixturedef.argname} {getattr(request, 'param_index', 0)}"):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    true_noise = item.get_closest_marker("system_noise")
    with nullcontext() if true_noise else seeding.seeded(item.nodeid):
        return (yield)


def pytest_addoption(parser):
    parser.addoption("--noise-seed", type=int, default=0, help="other noise for seeded tests")
    parser.addoption("--by-file", action="store_true", help="print a line as each file ends")


def pytest_configure(config):
    seeding.settings.seed = config.getoption("--noise-seed")
    if config.getoption("--by-file") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Progress(config))
    # kafka-python raises a hundred of these as it loads its protocol files.
    config.addinivalue_line("filterwarnings", "ignore:(read|open)_text is deprecated")
    # It warns whenever a busy machine holds it up, and tests read what has been logged.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
    os.environ["JVM_ARGS"] = QUICK_JVM
    paths = [str(Path(__file__).with_name("quick")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    gc.set_threshold(50_000)
    # A developer's own logins must not be offered to the tests' servers.
    for name in list(os.environ):
        if name.startswith(LOGINS):
            del os.environ[name]
    files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
    os.environ.update(dict.fromkeys(files, os.devnull), AWS_EC2_METADATA_DISABLED="true")


def pytest_collection_modifyitems(items):
    """Slow files first, so that no worker is left with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("flink")}
    served = {item.path for item in items if item.get_closest_marker("kafka")}
    items.sort(key=lambda i: (i.path not in slow, i.path not in served, i.path.name not in LONG))


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk every module and test again


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("flink") and item.path.name not in ON_CLUSTERS:
        with suppress(SetupError):  # which the test will meet too
            os.environ["JVM_ARGS"] = f"{QUICK_JVM} -XX:SharedArchiveFile={class_archive()}"


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on tests' names, and gzip's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_itemcollected(item):
    if "broker_jars" in item.fixturenames:
        item.add_marker(pytest.mark.kafka)


@pytest.fixture(scope="session")
def broker_jars():
    """Skips the test where no broker can run."""
    from hushsketch.runtime.jars import jars
    from hushsketch.runtime.java import java_tool

    try:
        java_tool("java")
        return jars("broker")
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def broker(broker_jars):
    """Shared by all tests. One that kills it must start it again."""
    from hushsketch.runtime.broker import LocalBroker

    with LocalBroker() as running:
        yield running


@pytest.fixture(scope="module")
def secure_broker(broker_jars, tmp_path_factory):
    """Requires SASL_SSL and a client certificate. Its `env` holds the variables that get in."""
    from tests.transport.secure_broker import SecureBroker

    with SecureBroker(tmp_path_factory.mktemp("certificates")) as running:
        yield running


@pytest.fixture
def topic():
    """A name that no other test uses. The topic isn't created."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def noiseless(monkeypatch):
    """Every statistic is released exactly, in this process."""
    monkeypatch.setattr(
        "hushsketch.privacy.mechanisms.noise.sample_noise", lambda _, n: np.zeros(n, int)
    )


@pytest.fixture
def few_trials(monkeypatch):
    """For tests that run `evaluate`, and don't judge which limit it recommends."""
    monkeypatch.setattr("hushsketch.tools.evaluate.sweep._MOST_RELEASES", 4)
