"""Records whose weights round at the bound, and whose keys are listed or too long to name."""

from collections.abc import Iterator
from typing import Any

from hushsketch.sketches.frequency.config import FrequencyConfig


def probes(config: FrequencyConfig) -> Iterator[dict[str, Any]]:
    if config.weight:
        # The whole steps and the remainder are kept apart, and together must stay in bounds.
        yield from ({config.weight: sign * config.max_weight * (1 - 2**-20)} for sign in (1, -1))
    if isinstance(config.key, str) and config.top_keys:
        is_listed = isinstance(config.top_keys, tuple)
        yield {config.key: config.top_keys[0] if is_listed else "k" * (config.name_bytes + 1)}
