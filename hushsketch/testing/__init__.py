"""For your own tests: the conformance checks of a sketch type, and a Kafka broker."""

from typing import TYPE_CHECKING

from hushsketch.support.lazy_imports import lazy_names

if TYPE_CHECKING:
    from hushsketch.runtime.broker import LocalBroker
    from hushsketch.testing.conformance import ConformanceCase, conformance_cases

__all__ = ["ConformanceCase", "LocalBroker", "conformance_cases"]

__getattr__ = lazy_names(
    __name__,
    {
        "runtime.broker": ["LocalBroker"],
        "testing.conformance": ["ConformanceCase", "conformance_cases"],
    },
)
