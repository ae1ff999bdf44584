"""Reads DEST. No message repeats it until it is known to be a path, as it may hold a password."""

import re
from collections.abc import Sequence
from typing import Protocol

from hushsketch.summary.answer_table import AnswerRow
from hushsketch.support.errors import JobError
from hushsketch.transport.address import KafkaAddress, parse_address
from hushsketch.transport.export.written import (
    Written,
)

_FORMS = (
    "--to: write FILE.csv, FILE.parquet, kafka://HOST:PORT/TOPIC or "
    "postgresql://USER@HOST:PORT/DATABASE?table=NAME"
)
_NO_PATH = re.compile(r"(?!kafka:|file:)[a-z][a-z0-9+._-]+:(/|\S*@)|jdbc:|.*\bpassword *=", re.I)


class Destination(Protocol):
    """Any number of processes may share one, and be killed at any moment."""

    name: str  # safe to show

    def written(self) -> Written:
        """What it holds now. It fails here if it is no place for an export."""

    def append(self, rows: Sequence[AnswerRow]) -> int:
        """Writes all or none of the rows whose askings it lacks, and counts them."""


def open_destination(text: str) -> Destination:
    """Each kind is imported only when it is used, since a reader may lack its package."""
    text = text.strip()
    if text.lower().startswith(("postgresql://", "postgres://")):
        from hushsketch.transport.export.postgres import PostgresTable

        return PostgresTable(text)
    if not text or _NO_PATH.match(text):
        raise JobError(_FORMS)
    address = parse_address(text)
    if isinstance(address, KafkaAddress):
        from hushsketch.transport.export.topic import RowTopic

        return RowTopic(address)
    if address.suffix.lower() == ".csv":
        from hushsketch.transport.export.csv_file import CsvExport

        return CsvExport(address)
    if address.suffix.lower() == ".parquet":
        from hushsketch.transport.export.parquet_file import ParquetExport

        return ParquetExport(address)
    raise JobError(_FORMS)
