"""For your own tests: a job's answers with no JVM, a sketch type's checks, and a Kafka broker."""

from typing import TYPE_CHECKING

from hushsketch.support.lazy_imports import lazy_names

if TYPE_CHECKING:
    from hushsketch.runtime.broker import LocalBroker
    from hushsketch.testing.conformance import ConformanceCase, conformance_cases
    from hushsketch.testing.replaying import CheckedAnswer, Replay, replay

__all__ = [
    "CheckedAnswer",
    "ConformanceCase",
    "LocalBroker",
    "Replay",
    "conformance_cases",
    "replay",
]

__getattr__ = lazy_names(
    __name__,
    {
        "runtime.broker": ["LocalBroker"],
        "testing.conformance": ["ConformanceCase", "conformance_cases"],
        "testing.replaying": ["CheckedAnswer", "Replay", "replay"],
    },
)
