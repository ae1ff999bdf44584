import os
import subprocess
import sys
from pathlib import Path

import pytest

from hushsketch.privacy.publication.ledger import Outcome
from hushsketch.support.errors import FormatError, TransportError
from hushsketch.transport import publisher as publisher_module
from hushsketch.transport.ledger_format import decode, encode
from hushsketch.transport.publisher import open_publisher
from tests.transport.support import TERMS, claim, payloads_in, release


@pytest.fixture
def ledger(tmp_path):
    """Of a sink that has published windows 0 and 1."""
    with open_publisher(tmp_path, TERMS) as publisher:
        publisher.publish(release(0))
        publisher.publish(release(1))
    return tmp_path / "ledger.jsonl"


def publish(folder, window):
    with open_publisher(folder, TERMS) as publisher:
        return publisher.publish(release(window))


def test_files_are_named_by_window(ledger):
    assert sorted(path.name for path in ledger.parent.iterdir()) == [
        "19700101T000000Z-19700101T010000Z.hush",
        "19700101T010000Z-19700101T020000Z.hush",
        "ledger.jsonl",
    ]


def test_a_file_bears_only_the_minute_in_which_it_was_written(ledger):
    for path in ledger.parent.glob("*.hush"):
        status = path.stat()
        assert status.st_mtime_ns % (60 * 10**9) == 0 and status.st_mtime > status.st_ctime - 120


def test_deleted_summaries_are_not_published_again(ledger):
    for path in ledger.parent.glob("*.hush"):
        path.unlink()
    assert publish(ledger.parent, 0) is Outcome.ALREADY_PUBLISHED
    assert payloads_in(ledger.parent) == []


@pytest.mark.parametrize("tail", [b"{", encode(claim(2))[:-1], b"\0" * 300])
def test_a_torn_last_line_is_dropped(ledger, tail):
    ledger.write_bytes(ledger.read_bytes() + tail)
    assert publish(ledger.parent, 2) is Outcome.PUBLISHED
    assert publish(ledger.parent, 2) is Outcome.ALREADY_PUBLISHED
    assert len([decode(line, "") for line in ledger.read_bytes().splitlines()]) == 4


def test_a_torn_first_line_is_a_new_ledger(tmp_path):
    (tmp_path / "ledger.jsonl").write_bytes(b'{"version":1,"ty')
    assert publish(tmp_path, 0) is Outcome.PUBLISHED


def test_a_whole_claim_counts_without_its_newline(ledger):
    ledger.write_bytes(ledger.read_bytes().rstrip())
    assert publish(ledger.parent, 1) is Outcome.ALREADY_PUBLISHED
    assert publish(ledger.parent, 2) is Outcome.PUBLISHED


def test_damage_before_the_last_line_is_refused(ledger):
    ledger.write_bytes(ledger.read_bytes().replace(b'"claim"', b"claim", 1))
    with pytest.raises(FormatError, match=r"line 2 of the ledger .* is damaged"):
        publish(ledger.parent, 0)


@pytest.mark.parametrize("kept", [None, slice(0), slice(1), slice(1, None), slice(2)])
def test_summaries_that_the_ledger_has_forgotten_are_never_replaced(ledger, kept):
    before = payloads_in(ledger.parent)
    if kept is None:
        ledger.unlink()
    else:
        ledger.write_bytes(b"".join(ledger.read_bytes().splitlines(keepends=True)[kept]))
    with pytest.raises(TransportError, match="Restore it from a backup"):
        publish(ledger.parent, 1)
    assert payloads_in(ledger.parent) == before


def test_a_ledger_that_is_swapped_while_in_use_is_refused(tmp_path):
    with open_publisher(tmp_path, TERMS) as publisher:
        (tmp_path / "ledger.jsonl").unlink()
        with pytest.raises(TransportError, match="deleted while in use"):
            publisher.publish(release(0))
        publish(tmp_path, 0)
        with pytest.raises(TransportError, match="replaced or cut short"):
            publisher.publish(release(1))


def test_a_full_disk_leaves_no_partial_summary(tmp_path, monkeypatch):
    pending, fsync = release(0, size=5000), os.fsync

    def full(descriptor):
        if os.fstat(descriptor).st_size == 5000:
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    with open_publisher(tmp_path, TERMS) as publisher:
        with monkeypatch.context() as patch, pytest.raises(TransportError, match="No space"):
            patch.setattr(os, "fsync", full)
            publisher.publish(pending)
        assert [path.name for path in tmp_path.iterdir()] == ["ledger.jsonl"]
        assert publisher.publish(pending) is Outcome.PUBLISHED
    assert payloads_in(tmp_path) == [pending.summary]


def test_a_stray_line_is_skipped_and_no_claim_with_it(ledger, caplog):
    header, *claims = ledger.read_bytes().splitlines(keepends=True)
    ledger.write_bytes(b"".join([b"\n", header, claims[0], b"a note\n", claims[1]]))
    outcomes = [publish(ledger.parent, window).name for window in range(3)]
    assert outcomes == ["ALREADY_PUBLISHED", "ALREADY_PUBLISHED", "PUBLISHED"]
    assert [message.split(" of ")[0] for message in caplog.messages] == [
        "skipped line 1",
        "skipped line 4",
    ]


def test_what_a_killed_writer_left_is_removed(ledger):
    script = (
        "import os, pathlib, sys; from tests.transport.test_folder_sink import publish;"
        "pathlib.Path.replace = lambda *_: os._exit(9); publish(sys.argv[1], 2)"
    )
    root = Path(__file__).parents[2]
    assert subprocess.call([sys.executable, "-c", script, ledger.parent], cwd=root) == 9
    (ledger.parent / ".download.part").write_bytes(b"another program's")
    assert len(list(ledger.parent.glob(".*.part"))) == 2
    open_publisher(ledger.parent, TERMS).close()
    assert [path.name for path in ledger.parent.glob(".*.part")] == [".download.part"]


def test_a_long_ledger_is_decoded_once(ledger, monkeypatch):
    with ledger.open("ab") as file:
        file.writelines(encode(claim(window)) + b"\n" for window in range(2, 2000))
    decoded = []
    with open_publisher(ledger.parent, TERMS) as publisher:
        monkeypatch.setattr(publisher_module, "decode", lambda *a: decoded.append(a) or decode(*a))
        assert publisher.publish(release(2000)) is Outcome.PUBLISHED
        assert len(publisher.claims()) == 2001
    assert len(decoded) == 1


def test_paths_that_cannot_be_sinks(ledger):
    with pytest.raises(TransportError, match="is a file"):
        publish(ledger, 0)
    with pytest.raises(TransportError, match="can't write to the sink"):
        publish(ledger / "inside", 0)
    with pytest.raises(TransportError, match="there is no folder"):
        payloads_in(ledger.parent / "absent")
    assert not (ledger.parent / "absent").exists()


def test_reading_skips_copies_and_other_files(ledger):
    first = min(ledger.parent.glob("*.hush"))
    (ledger.parent / "copy.hush").write_bytes(first.read_bytes())
    (ledger.parent / "._copy.hush").write_bytes(b"resource fork")
    (ledger.parent / "notes.txt").write_bytes(b"notes")
    assert len(payloads_in(ledger.parent)) == 2
    assert payloads_in(first) == [first.read_bytes()]


def test_a_folder_needs_no_kafka_client(ledger):
    script = (
        "import pathlib, sys, hushsketch.transport.publisher, hushsketch.reading.sinks as sinks;"
        "found = list(sinks.snapshot_of(pathlib.Path(sys.argv[1])).scan());"
        "print(len(found), 'kafka' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, ledger.parent], text=True)
    assert output.split() == ["2", "False"]
