"""The local engine's checkpoint: the stages' state, and the releases still to be published.

It is one SQLite database, so a crash or a full disk leaves the last commit whole. `user_version`
is the format's version, and `position` holds JSON.
"""

import errno
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from hushsketch.support.errors import FormatError, SetupError

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE entries (key TEXT, part INTEGER, value BLOB, PRIMARY KEY (key, part));
CREATE TABLE outbox (number INTEGER PRIMARY KEY, pending BLOB);
CREATE TABLE position (json TEXT);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_PART_BYTES = 64 << 20  # SQLite refuses a value of a gigabyte

Position = dict[str, Any]


class LocalState:
    """A `Store` whose changes last only once they are committed."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["LocalState"]:
        try:
            with closing(sqlite3.connect(path)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > _VERSION:
                    raise FormatError(f"{path} is from a newer hushsketch; upgrade to resume it")
                if version == 0:
                    database.executescript(_SCHEMA)
                yield cls(database)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
                raise OSError(errno.ENOSPC, str(error)) from None
            raise SetupError(
                f"can't use {path} ({error}); check its disk, or delete it to start over"
            ) from None

    def get(self, key: str) -> bytes | None:
        query = "SELECT value FROM entries WHERE key = ? ORDER BY part"
        parts = [part for (part,) in self._database.execute(query, (key,))]
        return b"".join(parts) if parts else None

    def put(self, key: str, value: bytes) -> None:
        self.remove(key)
        starts = range(0, len(value) or 1, _PART_BYTES)
        parts = ((key, start, value[start : start + _PART_BYTES]) for start in starts)
        self._database.executemany("INSERT INTO entries VALUES (?, ?, ?)", parts)

    def remove(self, key: str) -> None:
        self._database.execute("DELETE FROM entries WHERE key = ?", (key,))

    @property
    def position(self) -> Position | None:
        """How much of the source the entries hold, or None if they can't be resumed."""
        row = self._database.execute("SELECT json FROM position").fetchone()
        return json.loads(row[0]) if row else None

    def commit(self, releases: Iterable[bytes], position: Position | None) -> None:
        rows = [(release,) for release in releases]
        self._database.executemany("INSERT INTO outbox (pending) VALUES (?)", rows)
        self._database.execute("DELETE FROM position")
        if position is not None:
            self._database.execute("INSERT INTO position VALUES (?)", (json.dumps(position),))
        self._database.commit()

    def pending(self) -> Iterator[bytes]:
        """Oldest first. Each stays in the outbox until the next is asked for."""
        oldest = "SELECT number, pending FROM outbox ORDER BY number LIMIT 1"
        while row := self._database.execute(oldest).fetchone():
            yield row[1]
            self._database.execute("DELETE FROM outbox WHERE number = ?", row[:1])
            self._database.commit()

    def forget(self) -> None:
        self._database.execute("DELETE FROM entries")
        self._database.execute("DELETE FROM outbox")
        self.commit([], None)
