"""Drafts a live job from a sample of a topic."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hushsketch.config.input import InputConfig
from hushsketch.ingest.as_json import lines_of
from hushsketch.ingest.batch import Records
from hushsketch.ingest.cells import KEPT_BYTES
from hushsketch.ingest.fields import Fields
from hushsketch.ingest.formats.tree import SchemaTree, readable_names
from hushsketch.ingest.scanner import Scanner
from hushsketch.ingest.writers import FRAME_BYTES
from hushsketch.support.errors import InputError
from hushsketch.tools.init.draft import draft_job
from hushsketch.transport.address import KafkaAddress
from hushsketch.transport.sampling import Trim, sample_topic

_SAMPLED = 5000


def draft_for_topic(address: KafkaAddress, config: InputConfig) -> str:
    values = [r.value for r in sample_topic(address, _SAMPLED, Trim(KEPT_BYTES, ())) if r.value]
    if not values:
        raise InputError(f"topic {address.topic} has no records to draft a job from; write some")
    framed = np.mean([value[0] == 0 for value in values]) > 0.5
    bodies = (value[FRAME_BYTES * bool(framed) :].strip() for value in values)
    lines = [body.replace(b"\n", b" ") for body in bodies if body.startswith(b"{")]
    settings = config.model_dump(exclude_defaults=True) or (
        {"framing": "confluent"} if framed else {}
    )
    if 2 * len(lines) <= len(values):
        lines = _decoded(Records.of(values), config) if config.registry else []
    if not lines:
        raise InputError(
            f"the values of topic {address.topic} aren't JSON objects; for Avro or Protobuf, give "
            "the URL of the Schema Registry that knows them with --registry"
        )
    with tempfile.TemporaryDirectory() as folder:  # which only its owner can read
        path = Path(folder) / f"{address.topic.replace('.', '-')}.jsonl"
        path.write_bytes(b"\n".join(lines))
        try:
            return draft_job(path, topic=str(address), settings=settings)
        except InputError as error:
            raise InputError(str(error).replace(str(path), f"topic {address.topic}")) from None


def _decoded(records: Records, config: InputConfig) -> list[bytes]:
    def trees_for(fields: Fields) -> Sequence[SchemaTree]:
        scanner = Scanner(config, fields)
        list(scanner.scan_records(records))
        return scanner.writers.trees

    names = tuple(readable_names(trees_for))
    tables = Scanner(config, Fields(keys=names)).scan_records(records) if names else ()
    return [line for table in tables for line in lines_of(table)]
