"""hushsketch in a PyFlink job of your own: rows or records in, committed answers out.

A worker's threads import this package's modules side by side, so it must hold no cycle.
"""

from typing import TYPE_CHECKING

from hushsketch.operators.internals import restore_print
from hushsketch.support.lazy_imports import lazy_names

if TYPE_CHECKING:
    from hushsketch.operators.assembly import summarize
    from hushsketch.operators.downstream import Summarized, read_answers, read_summaries

restore_print()

__all__ = ["Summarized", "read_answers", "read_summaries", "summarize"]

__getattr__ = lazy_names(
    __name__,
    {
        "operators.assembly": ["summarize"],
        "operators.downstream": ["Summarized", "read_answers", "read_summaries"],
    },
)
