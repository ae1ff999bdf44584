import pytest

from hushsketch.jobs.failures import FlinkDied
from hushsketch.jobs.flink_log import FlinkLog
from hushsketch.support.errors import JobError

AT = "2024-03-01 10:00:00,123"


@pytest.fixture
def logged(tmp_path):
    with (tmp_path / "log").open("wb", 0) as writer, (tmp_path / "log").open("rb") as reader:
        log = FlinkLog(reader)

        def append(text):
            writer.write(text.encode())
            return log.remarks()

        yield append


def test_our_warnings_are_relayed_whole_and_once(logged):
    assert logged(f"{AT} INFO Feed hushsketch: chatter\n{AT} WARN Task not ours\n") == []
    assert logged(f"{AT} WARN Feed hushsketch: a transaction") == []
    assert logged(" is open\n") == ["a transaction is open"]
    assert logged("") == []


def test_a_lasting_error_from_java_ends_the_run_with_its_whole_message(logged):
    assert logged("java.io.IOException: hushsketch.support.errors.JobError: another") == []
    with pytest.raises(JobError, match=r"^another topic$"):
        logged(" topic\n\tat hushsketch.KafkaFeed.open\n")


def test_what_flink_cannot_recover_from_is_raised(logged):
    with pytest.raises(FlinkDied, match="stuck"):
        logged(f"{AT} ERROR MiniCluster TaskManager #0 failed.\njava.io.IOException: stuck\n")
    with pytest.raises(OSError, match="No space"):
        logged("java.io.IOException: No space left on device\n")


@pytest.mark.parametrize("error", ["MemoryError", "java.lang.OutOfMemoryError: Java heap space"])
def test_a_task_without_memory_is_explained(logged, error):
    (remark,) = logged(f"{AT} WARN Task ingest switched from RUNNING to FAILED\n{error}\n")
    assert "ran out of memory" in remark
