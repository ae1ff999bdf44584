"""Writes hourly records and their seals a step at a time, so that a test decides when they come."""

import json
import math

import numpy as np

from hushsketch.pipeline.clock import SEAL_HEADER
from hushsketch.transport import clients, topics
from hushsketch.transport.address import parse_address
from hushsketch.transport.bulk import bulk_writer
from tests.jobs.support import HOUR, START


class WindowedLog:
    def __init__(self, uri, records, partitions):
        self.address, self.records = parse_address(uri), records
        self.written = self.hours = 0
        topics.ensure_topic(self.address, "source", partitions)

    def advance_to(self, hours):
        with bulk_writer(self.address) as writer:
            for hour in range(math.floor(self.hours) + 1, math.floor(hours) + 1):
                end = self._write_until(writer, hour)
                writer.write_to_all({SEAL_HEADER: int(end * 1000).to_bytes(8)})
            self._write_until(writer, hours)
        self.hours = hours

    def _write_until(self, writer, hours):
        end = START.timestamp() + hours * HOUR
        due = [record for record in self.records[self.written :] if record["ts"] < end]
        users = np.array([record["user"] for record in due], np.uint64)
        writer.write([json.dumps(record).encode() for record in due], users)
        self.written += len(due)
        return end

    def drop_all(self):
        """As retention would."""
        with clients.admin(self.address, "source") as admin:
            partitions = topics.describe(admin, self.address.topic).partitions
            admin.delete_records(topics.log_ends(admin, partitions))
