"""Differentially private summaries of Kafka streams and of tables.

    >>> import hushsketch as hs
    >>> today = hs.read("shop-private").latest()  # a folder, or kafka://HOST:PORT/TOPIC
    >>> round(today["products"].norm("l2").value, -3)
    5000.0

`Summarizer` makes a summary in this process, `hushsketch.operators` on Flink, and `hushsketch.core`
has what a new sketch type needs.
"""

from typing import TYPE_CHECKING

from hushsketch.support.display import draw_with
from hushsketch.support.errors import (
    FormatError,
    HushsketchError,
    InputError,
    JobError,
    QueryError,
    SetupError,
    TransportError,
)
from hushsketch.support.lazy_imports import lazy_names

if TYPE_CHECKING:
    from hushsketch.core.bounding_loss import BoundingWarning
    from hushsketch.core.estimate import Estimate
    from hushsketch.core.summary import Summary
    from hushsketch.ingest.lookups.checked_job import load_job
    from hushsketch.reading.sinks import follow, read
    from hushsketch.runtime.embedding import embed
    from hushsketch.sketches.density.config import DensityConfig as Density
    from hushsketch.sketches.density.reader import DensityReader
    from hushsketch.sketches.distance.config import DistanceConfig as Distance
    from hushsketch.sketches.distance.reader import DistanceReader
    from hushsketch.sketches.frequency.config import Accuracy, Shares
    from hushsketch.sketches.frequency.config import FrequencyConfig as Frequency
    from hushsketch.sketches.frequency.reader import FrequencyReader
    from hushsketch.sketches.nearest.config import NearestConfig as Nearest
    from hushsketch.sketches.nearest.reader import NearestReader
    from hushsketch.sketches.points.config import LabelConfig as Label
    from hushsketch.sketches.table.config import TableConfig as Table
    from hushsketch.sketches.table.measure_config import MeasureConfig as Measure
    from hushsketch.sketches.table.reader import TableReader
    from hushsketch.sketches.workload.attribute_config import AttributeConfig as Attribute
    from hushsketch.sketches.workload.config import WorkloadConfig as Workload
    from hushsketch.sketches.workload.query_config import QueriesConfig as Queries
    from hushsketch.sketches.workload.reader import WorkloadReader
    from hushsketch.summarizer import Summarizer
    from hushsketch.summary.summaries import GapWarning, Summaries

__version__ = "0.2.0"

__all__ = [
    "Accuracy",
    "Attribute",
    "BoundingWarning",
    "Density",
    "DensityReader",
    "Distance",
    "DistanceReader",
    "Estimate",
    "FormatError",
    "Frequency",
    "FrequencyReader",
    "GapWarning",
    "HushsketchError",
    "InputError",
    "JobError",
    "Label",
    "Measure",
    "Nearest",
    "NearestReader",
    "Queries",
    "QueryError",
    "SetupError",
    "Shares",
    "Summaries",
    "Summarizer",
    "Summary",
    "Table",
    "TableReader",
    "TransportError",
    "Workload",
    "WorkloadReader",
    "embed",
    "follow",
    "load_job",
    "read",
]

__getattr__ = lazy_names(
    __name__,
    {
        "ingest.lookups.checked_job": ["load_job"],
        "core.estimate": ["Estimate"],
        "core.bounding_loss": ["BoundingWarning"],
        "reading.sinks": ["follow", "read"],
        "sketches.density.reader": ["DensityReader"],
        "sketches.distance.reader": ["DistanceReader"],
        "sketches.frequency.reader": ["FrequencyReader"],
        "sketches.nearest.reader": ["NearestReader"],
        "runtime.embedding": ["embed"],
        "sketches.table.reader": ["TableReader"],
        "sketches.workload.reader": ["WorkloadReader"],
        "sketches.density.config": ["DensityConfig as Density"],
        "sketches.distance.config": ["DistanceConfig as Distance"],
        "sketches.frequency.config": ["Accuracy", "FrequencyConfig as Frequency", "Shares"],
        "sketches.nearest.config": ["NearestConfig as Nearest"],
        "sketches.points.config": ["LabelConfig as Label"],
        "sketches.table.config": ["TableConfig as Table"],
        "sketches.table.measure_config": ["MeasureConfig as Measure"],
        "sketches.workload.attribute_config": ["AttributeConfig as Attribute"],
        "sketches.workload.config": ["WorkloadConfig as Workload"],
        "sketches.workload.query_config": ["QueriesConfig as Queries"],
        "summarizer": ["Summarizer"],
        "summary.summaries": ["GapWarning", "Summaries"],
        "core.summary": ["Summary"],
    },
)


def _as_html(shown: object) -> str:
    from hushsketch.tools.report.notebook import as_html

    return as_html(shown)


draw_with(_as_html)
# Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it returns
# each batch's arrays to the system, and the next batch faults them in again.
bytes(31 << 20)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
