"""A source or sink is a Kafka topic or a path."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from hushsketch.support.errors import JobError

_SCHEME = re.compile(r"([a-z][a-z0-9+._-]*)://|(kafka):", re.IGNORECASE)
_SERVER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_][A-Za-z0-9._-]*)(?::([0-9]{1,5}))?")
_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
_FORM = "write kafka://HOST:PORT/TOPIC"


@dataclass(frozen=True)
class KafkaAddress:
    servers: str  # HOST:PORT, or several with commas between
    topic: str

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.topic}"


Location = str | os.PathLike[str] | KafkaAddress


def parse_address(uri: Location) -> KafkaAddress | Path:
    if isinstance(uri, KafkaAddress):
        return uri
    text = os.fspath(uri)
    if not text or "\0" in text:
        raise JobError(f"that is not an address; {_FORM}, or a path")
    match = _SCHEME.match(text)
    if match is None:
        return Path(os.path.expanduser(text))  # noqa: PTH111 - leaves an unknown ~name alone
    scheme, rest = (match[1] or match[2]).lower(), text[match.end() :]
    if scheme == "file":
        return Path(unquote(re.sub(r"^localhost(?=/)", "", rest)))
    if scheme != "kafka":
        raise JobError(f"{scheme}:// addresses aren't supported; {_FORM}, or a path")
    return _kafka_address(rest)


def _kafka_address(text: str) -> KafkaAddress:
    # No message repeats the address, which may hold a password.
    if re.search(r"[@?;=]", text):
        raise JobError(
            "a Kafka address can't hold credentials or options, since addresses get logged; "
            f"{_FORM}, and set HUSHSKETCH_KAFKA_USERNAME and HUSHSKETCH_KAFKA_PASSWORD"
        )
    listed, _, topic = text.removesuffix("/").partition("/")
    servers = []
    for server in listed.split(","):
        match = _SERVER.fullmatch(server.strip())
        if match is None or not 0 < (port := int(match[2] or 9092)) < 65536:
            raise JobError(f"the Kafka address has no valid host and port; {_FORM}")
        servers.append(f"{match[1]}:{port}")
    if not topic:
        raise JobError(f"the Kafka address names no topic; {_FORM}")
    if not _TOPIC.fullmatch(topic):
        raise JobError(
            "the Kafka address has an invalid topic; use up to 249 letters, digits, '.', '_' or '-'"
        )
    return KafkaAddress(",".join(servers), topic)
