"""What Flink's Java side asks of a child process. Each task imports only what it needs."""

import base64
import pickle
import struct
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hushsketch.operators.journal import Journal

if TYPE_CHECKING:
    from hushsketch.config.job import Job
    from hushsketch.pipeline.clock import Clock
    from hushsketch.pipeline.outlook import Outlook
    from hushsketch.transport.account_log import Holding
    from hushsketch.transport.address import KafkaAddress

_CONSUMER = {
    "isolation.level": "read_committed",
    "enable.auto.commit": "false",
    "allow.auto.create.topics": "false",
    "enable.metrics.push": "false",
    # The broker does the batching: a fetch waits a little for a quarter of a megabyte.
    "fetch.min.bytes": str(1 << 18),
    "fetch.max.wait.ms": "100",
    "fetch.max.bytes": str(16 << 20),
    "max.partition.fetch.bytes": str(4 << 20),
    "receive.buffer.bytes": "-1",
}


def cut_file(path: Path, job: "Job", requests: Iterator[bytes]) -> Iterator[bytes]:
    """Replies with the chunks, and then an empty frame."""
    from hushsketch.ingest.files import read_chunks

    yield from read_chunks(path, job)
    yield b""


def consumer_properties(servers: str, requests: Iterator[bytes]) -> Iterator[bytes]:
    """Replies with names and values in turn, and then an empty frame."""
    from hushsketch.transport.security import java_client_properties
    from hushsketch.transport.tuning import tuning

    task = base64.b64encode(pickle.dumps(source_token)).decode()
    security = java_client_properties("source", {"python": sys.executable, "task": task})
    properties = {"bootstrap.servers": servers, **_CONSUMER, **tuning("source"), **security}
    for name, value in properties.items():
        yield name.encode()
        yield str(value).encode()
    yield b""


def relocate(
    address: "KafkaAddress", job: "Job", clock: "Clock", requests: Iterator[bytes]
) -> Iterator[bytes]:
    """Takes each partition's number, offset and seal, and replies with the offsets to read."""
    from hushsketch.operators.dropped import Place, offsets_to_read

    places = {number: Place(*place) for number, *place in struct.iter_unpack(">3q", next(requests))}
    yield struct.pack(f">{len(places)}q", *offsets_to_read(address, job, clock, places).values())


def source_token(requests: Iterator[bytes]) -> Iterator[bytes]:
    """Replies with a new bearer token, and then its expiry in Unix milliseconds."""
    from hushsketch.transport.security import bearer_token

    token = bearer_token("source")
    yield token.value.encode()
    yield int(token.expires * 1000).to_bytes(8, signed=True)


def publish(
    sink: str,
    terms: Mapping[str, str],
    journal: Journal | None,
    holding: "Holding | None",
    outlook: "Outlook | None",
    requests: Iterator[bytes],
) -> Iterator[bytes]:
    """Replies to each release with 1 if it is published or else 0, and then any remark."""
    from hushsketch.pipeline.outlook import Lookout
    from hushsketch.privacy.publication.claims import Release
    from hushsketch.privacy.publication.ledger import Outcome
    from hushsketch.transport.publisher import open_publisher

    lookout = Lookout(outlook) if outlook else None
    with open_publisher(sink, terms, wait=True, holding=holding, launched=True) as publisher:
        for request in requests:
            release = Release.from_bytes(request)
            outcome = publisher.publish(release)
            if journal:
                journal.record_outcome(release.claim, outcome.name)
            remark = lookout.remark(release.claim, outcome, publisher.claims) if lookout else None
            yield bytes([outcome is Outcome.PUBLISHED]) + (remark or "").encode()
