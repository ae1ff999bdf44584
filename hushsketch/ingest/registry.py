"""Asks a Schema Registry for writers' schemas, over Confluent's REST API.

An id is unknown only when the registry says so after its record has arrived. So an outage skips
nothing, and a record that names an id too early can't spoil it for later ones. Each id is asked
for by itself, since a listing may be cut short or filtered, and nothing in it says so.
"""

import itertools
import json
import logging
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import requests
from requests.auth import HTTPBasicAuth

from hushsketch.ingest.encryption import Encryption
from hushsketch.support.errors import TransportError

_log = logging.getLogger("hushsketch")

_TIMEOUT_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_SECONDS_BETWEEN_WARNINGS = 60
_SECONDS_AFTER_A_MISS = 0.05
_NO_SUCH = range(40401, 40404)  # the error codes for a subject, a version and a schema


@dataclass(frozen=True)
class Registered:
    kind: str  # AVRO, PROTOBUF or JSON
    texts: Sequence[tuple[str, str]]  # each with its name: those that it refers to, and last itself
    encryption: Encryption

    def documents(self) -> list[Any]:
        """Of Avro or JSON Schema."""
        return [json.loads(text) for _, text in self.texts]


class Registry:
    """Secrets come from this process's environment, so they never enter the job graph."""

    def __init__(self, url: str) -> None:
        self._url, self._session = url, requests.Session()
        self._session.headers["Accept"] = "application/vnd.schemaregistry.v1+json, application/json"
        if user := _setting("USERNAME"):
            self._session.auth = HTTPBasicAuth(user.encode(), _setting("PASSWORD").encode())
        self._authorities = _setting("CA_FILE") or None
        self._known: dict[int, Registered] = {}
        self._known_path = "/schemas/types"  # any that a working registry answers
        self._next_round = 0.0
        self._was_ready = False

    def look_up(self, ids: Iterable[int]) -> dict[int, Registered]:
        """Those that it has. Waits until it has answered for each."""
        wanted = set(ids)
        if new := sorted(wanted - self._known.keys()):
            time.sleep(max(self._next_round - time.monotonic(), 0))
        self._was_ready = False
        for number in new:
            if entry := self._get(path := f"/schemas/ids/{number}", number, may_lack=True):
                kind = entry.get("schemaType") or "AVRO"
                texts = [
                    *self._referred(entry, number, set()),
                    (f"schema {number}", entry["schema"]),
                ]
                self._known[number] = Registered(kind, texts, Encryption.of(entry))
                self._known_path = path
        if wanted - self._known.keys():
            self._next_round = time.monotonic() + _SECONDS_AFTER_A_MISS
        return {number: self._known[number] for number in wanted & self._known.keys()}

    def _referred(
        self, entry: dict[str, Any], number: int, seen: set[str]
    ) -> Iterator[tuple[str, str]]:
        for each in entry.get("references") or ():
            name, subject = each.get("name", ""), quote(each["subject"], safe="")
            path = f"/subjects/{subject}/versions/{int(each['version'])}?deleted=true"
            if path not in seen:
                seen.add(path)
                referred = self._get(path, number)
                yield from self._referred(referred, number, seen)
                yield name, referred["schema"]

    def _get(self, path: str, number: int, may_lack: bool = False) -> dict[str, Any]:
        """Empty only if `may_lack`, and a working registry says that it has no such thing."""
        warned = -float(_SECONDS_BETWEEN_WARNINGS)
        for attempt in itertools.count():
            self._was_ready = (self._was_ready and not attempt) or self._is_ready()
            response = self._request(path) if self._was_ready else None
            status = 0 if response is None else response.status_code
            content = _content(response)
            entry = content if isinstance(content, dict) else {}
            if status == 200 and isinstance(entry.get("schema"), str):
                return entry
            is_lacking = status == 404 and entry.get("error_code") in _NO_SUCH
            if may_lack and (is_lacking or (status in (400, 404, 422) and self._is_working())):
                return {}
            # Where it answers anything else, any record could make up an id and so stop the job.
            if not self._known and (status == 401 or (status == 403 and not self._is_working())):
                raise TransportError(
                    f"the Schema Registry at {self._url} refused the login (HTTP {status}); check "
                    "HUSHSKETCH_REGISTRY_USERNAME and HUSHSKETCH_REGISTRY_PASSWORD"
                )
            if time.monotonic() > warned + _SECONDS_BETWEEN_WARNINGS:
                warned, cause = time.monotonic(), f"HTTP {status}" if status else "no answer"
                _log.warning(
                    f"waiting for the Schema Registry at {self._url} ({cause} for {path}); nothing "
                    "is lost. If it is up, check `input.registry`, the login and what that may "
                    f"read. Or skip the records of schema {number} with `input.schemas: "
                    f"{{{number}: null}}`"
                )
            time.sleep(min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE))
        raise AssertionError

    def _is_ready(self) -> bool:
        """Karapace denies ids while it loads them, and only this page says that it is loading."""
        response = self._request("/_health")
        content = _content(response)
        status = content.get("status", content) if isinstance(content, dict) else None
        is_loading = isinstance(status, dict) and status.get("schema_registry_ready") is False
        return response is not None and not is_loading

    def _is_working(self) -> bool:
        response = self._request(self._known_path)
        return response is not None and response.ok and _content(response) is not None

    def _request(self, path: str) -> requests.Response | None:
        try:
            return self._session.get(
                self._url + path, timeout=_TIMEOUT_SECONDS, verify=self._authorities
            )
        except requests.RequestException as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                return None
        except OSError:  # no such file of authorities
            pass
        raise TransportError(
            f"the certificate of the Schema Registry at {self._url} isn't trusted; check the host "
            "name, and set HUSHSKETCH_REGISTRY_CA_FILE to its authority's PEM file"
        )


def _setting(name: str) -> str:
    return os.environ.get(f"HUSHSKETCH_REGISTRY_{name}", "")


def _content(response: requests.Response | None) -> object:
    try:
        return None if response is None else response.json()
    except ValueError:
        return None
