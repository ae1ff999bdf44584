"""The attacks on the paths from files and topics to events."""

from types import SimpleNamespace

import pytest

from hushsketch.privacy.publication.design import Design
from hushsketch.tools.audit.file_attacks import file_interference
from hushsketch.tools.audit.jobs import standard_job
from hushsketch.tools.audit.seal_attacks import seal_interference
from hushsketch.tools.audit.slow_records import slow_records
from tests.audit import bugs

JOB = standard_job("frequency", pure=False, unit=True)


@pytest.mark.parametrize(("name", "unit"), [("shared", True), ("inner-product", False)])
def test_sound_readers_pass_quietly(name, unit, caplog):
    job = standard_job(name, pure=False, unit=unit)
    assert file_interference(job) + seal_interference(Design.of(job)) + slow_records(job) == []
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        (bugs.encoding_by_first_record, "CSV with no header: a record that starts with a byte-"),
        (bugs.cells_pose_as_rows, "CSV, multiline: false: a record that holds rows in a quoted"),
        (bugs.one_record_refuses, "CSV with decimal commas: a record that has a decimal point"),
    ],
)
def test_a_record_that_reaches_others_in_a_file_is_caught(plant, expected, monkeypatch):
    plant(monkeypatch)
    assert expected in "\n".join(file_interference(JOB))


@pytest.mark.parametrize(
    ("plant", "deed"),
    [
        (bugs.watermarks, "has an odd timestamp"),
        (bugs.seals_from_the_log, "poses as a seal"),
        (bugs.seals_wait_for_the_reader, "holds the reader up"),
    ],
)
def test_a_record_that_moves_a_seal_is_caught(plant, deed, monkeypatch):
    plant(monkeypatch)
    assert f"seals: a record that {deed}" in seal_interference(Design.of(JOB))


@pytest.mark.parametrize(("power", "caught"), [(1, False), (2, True)])
def test_only_time_that_outgrows_a_record_is_reported(power, caught, monkeypatch):
    clock = SimpleNamespace(now=0.0, thread_time=lambda: clock.now)

    def normal_form(form, text):
        clock.now += (len(text) / 1000) ** power
        return text

    monkeypatch.setattr("hushsketch.tools.audit.slow_records.time", clock)
    monkeypatch.setattr("hushsketch.support.keys.normal_form", normal_form)
    assert ("combining marks" in "".join(slow_records(JOB))) == caught
