"""Further client settings, by their Java names. None that a guarantee rests on is among them."""

import re

from hushsketch.support.errors import SetupError
from hushsketch.transport.environment import Environment, Role

_NUMBERS = (
    "batch.size",
    "connections.max.idle.ms",
    "delivery.timeout.ms",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "fetch.min.bytes",
    "linger.ms",
    "max.block.ms",
    "max.partition.fetch.bytes",
    "metadata.max.age.ms",
    "receive.buffer.bytes",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "request.timeout.ms",
    "retry.backoff.ms",
    "send.buffer.bytes",
)
_WORDS = {
    "client.dns.lookup": "use_all_dns_ips|resolve_canonical_bootstrap_servers_only",
    "client.id": ".+",
    "client.rack": ".+",
    "compression.type": "gzip|snappy|lz4|zstd",
}


def tuning(role: Role) -> dict[str, int | str]:
    env = Environment(role)
    variable, settings = env.variable("SETTINGS"), dict[str, int | str]()
    for name, value in env.pairs("SETTINGS").items():
        if name in _NUMBERS:
            if not re.fullmatch("[0-9]{1,9}", value):
                raise SetupError(f"{variable}: {name} must be a whole number below a billion")
            settings[name] = int(value)
        elif name in _WORDS:
            if not re.fullmatch(_WORDS[name], value):
                raise SetupError(f"{variable}: {name} is {_WORDS[name].replace('|', ' or ')}")
            settings[name] = value
        else:
            raise SetupError(f"{variable} can set only {', '.join(sorted([*_NUMBERS, *_WORDS]))}")
    return settings
