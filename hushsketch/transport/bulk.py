"""Writes many source records to a topic, for `replay`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from kafka import KafkaAdminClient, KafkaProducer
from numpy.typing import NDArray

from hushsketch.transport import clients, topics
from hushsketch.transport.address import KafkaAddress

# A stock broker refuses more. A longer record goes out empty, for the job to skip and count.
_LARGEST_VALUE = 1_000_000


@contextmanager
def bulk_writer(address: KafkaAddress) -> Iterator["BulkWriter"]:
    with (
        clients.admin(address, "source") as admin,
        clients.producer(address, "source", batch_size=1 << 19, linger_ms=50) as producer,
    ):
        yield BulkWriter(address, admin, producer)


class BulkWriter:
    def __init__(
        self, address: KafkaAddress, admin: KafkaAdminClient, producer: KafkaProducer
    ) -> None:
        self._address, self._admin, self._producer = address, admin, producer
        self._spread = len(topics.partitions_of(admin, address))

    def write(self, values: Sequence[bytes], hashes: NDArray[np.uint64]) -> None:
        """Equal hashes share a partition. Returns once the broker has every record."""
        send, topic = self._producer.send, self._address.topic
        routed = zip(values, (hashes % self._spread).tolist(), strict=True)
        self._confirm(
            [send(topic, v if len(v) <= _LARGEST_VALUE else b"", partition=p) for v, p in routed]
        )

    def write_to_all(self, headers: Mapping[str, bytes]) -> None:
        """A tombstone with these headers in every partition, also any added meanwhile."""
        send = partial(self._producer.send, key=b"", headers=list(headers.items()))
        partitions = topics.partitions_of(self._admin, self._address)
        self._confirm([send(each.topic, partition=each.partition) for each in partitions])

    def _confirm(self, futures: Sequence[Any]) -> None:
        self._producer.flush()
        for future in futures:
            if not future.succeeded():
                future.get()
