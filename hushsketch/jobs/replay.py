"""Writes a file into a job's source topic, window by window, with the seals that close them."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hushsketch.config.job import Job
from hushsketch.config.schedule import Schedule
from hushsketch.ingest.files import check_file, read_for_replay
from hushsketch.pipeline.clock import SEAL_HEADER
from hushsketch.support.errors import JobError
from hushsketch.support.grouping import groups
from hushsketch.support.instants import BEGINNING
from hushsketch.support.packing import Container
from hushsketch.transport import topics
from hushsketch.transport.address import KafkaAddress, parse_address
from hushsketch.transport.bulk import bulk_writer

_PIECE = Container(b"HSRP", 1, "replay buffer")
_UNDATED = -1  # records that belong to no window go first, for the job to skip and count

Piece = tuple[list[bytes], NDArray[np.int64], NDArray[np.uint64]]  # values, times, routing hashes


def replay(
    job: Job,
    path: Path,
    speed: float | None = None,
    partitions: int = 1,
    advance: Callable[[float], None] = lambda fraction: None,
) -> int:
    """Returns the number of records written. `speed` is event time per unit of wall time.

    Records are sorted into windows first. Sealing by their order in the file would let one record,
    stamped far ahead, make the others late.
    """
    address = parse_address(job.source)
    if not isinstance(address, KafkaAddress):
        raise JobError("source: replay writes to a topic; set it to kafka://HOST:PORT/TOPIC")
    if job.time is None or (job.time.clock == "replay" and job.time.field is None):
        raise JobError("time.field: replay needs it, to know each record's time")
    check_file(path, job, replaying=True)
    topics.ensure_topic(address, "source", partitions)
    schedule, sealing = Schedule.of(job), job.time.clock == "replay"
    with tempfile.TemporaryFile() as spool, bulk_writer(address) as writer:
        places = _spool(spool, path, job, schedule)
        windows = range(schedule.window_at(schedule.end - 1) + 1) if sealing else sorted(places)
        pace = _Pace(speed)
        total, written = sum(count for pieces in places.values() for *_, count in pieces), 0
        for window in dict.fromkeys([_UNDATED, *windows]):
            for piece in _read_back(spool, places.get(window, [])):
                for values, hashes in pace.slices(piece, paced=window != _UNDATED):
                    writer.write(values, hashes)
                    written += len(values)
                    advance(len(values) / total)
            if sealing and window != _UNDATED:
                end = schedule.span(window)[1]
                pace.wait_for(end)
                writer.write_to_all({SEAL_HEADER: end.to_bytes(8, signed=True)})
    return written


def _spool(
    spool: BinaryIO, path: Path, job: Job, schedule: Schedule
) -> dict[int, list[tuple[int, int, int]]]:
    """Copies the records to disk, and returns each window's pieces as (position, size, count)."""
    places, seen = defaultdict(list), 0
    for values, times, units in read_for_replay(path, job):
        # A unit keeps to one partition, as it does in a topic that is keyed by it.
        hashes = np.arange(seen, seen + len(values), dtype=np.uint64) if units is None else units
        seen += len(values)
        dated = (times != BEGINNING) & (times >= schedule.start) & (times < schedule.end)
        windows = np.full(len(values), _UNDATED)
        windows[dated] = schedule.windows_of(times[dated])
        for window, rows in groups(windows):
            chosen = values if isinstance(rows, slice) else [values[row] for row in rows.tolist()]
            arrays: dict[str, NDArray[Any]] = {
                "data": np.frombuffer(b"".join(chosen), np.uint8),
                "ends": np.cumsum([len(value) for value in chosen]),
                "times": times[rows],
                "hashes": hashes[rows],
            }
            places[window].append((spool.tell(), spool.write(_PIECE.pack({}, arrays)), len(chosen)))
    return places


def _read_back(spool: BinaryIO, places: list[tuple[int, int, int]]) -> Iterator[Piece]:
    for position, size, _ in places:
        spool.seek(position)
        arrays = _PIECE.unpack(spool.read(size))[1]
        data, ends = arrays["data"].tobytes(), arrays["ends"].tolist()
        values = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        yield values, arrays["times"], arrays["hashes"]


class _Pace:
    """Holds records back until their time has come, counting from the first."""

    _STEP_SECONDS = 0.1

    def __init__(self, speed: float | None) -> None:
        self._millis_per_second = speed * 1000 if speed else None
        self._origin: tuple[int, float] | None = None

    def slices(self, piece: Piece, paced: bool) -> Iterator[tuple[list[bytes], NDArray[np.uint64]]]:
        values, times, hashes = piece
        if not (paced and self._millis_per_second):
            yield values, hashes
            return
        due = np.maximum.accumulate(times)
        steps = (due - due[0]) // max(self._millis_per_second * self._STEP_SECONDS, 1)
        for rows in np.split(np.arange(len(values)), np.flatnonzero(np.diff(steps)) + 1):
            self.wait_for(int(due[rows[0]]))
            yield values[rows[0] : rows[-1] + 1], hashes[rows]

    def wait_for(self, moment: int) -> None:
        if self._millis_per_second:
            self._origin = self._origin or (moment, time.monotonic())
            due = self._origin[1] + (moment - self._origin[0]) / self._millis_per_second
            time.sleep(max(due - time.monotonic(), 0))
