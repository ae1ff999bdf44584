"""What every function needs from the PyFlink worker that runs it."""

import logging
from collections import Counter
from collections.abc import Iterable

from pyflink.common import TypeInformation, Types
from pyflink.datastream import RuntimeContext
from pyflink.datastream.state import MapStateDescriptor

from hushsketch.support.store import Store


def byte_arrays() -> TypeInformation:
    """Not a constant, since a type keeps a reference into the JVM that first used it."""
    return Types.PRIMITIVE_ARRAY(Types.BYTE())


def keyed_store(context: RuntimeContext) -> Store:
    """Checkpointed bytes for the current key. The types keep pickle out of savepoints."""
    return context.get_map_state(MapStateDescriptor("hushsketch", Types.STRING(), byte_arrays()))


def label_warnings() -> None:
    """A worker's log goes into Flink's, where `run` and operators look for this label."""
    logging.getLogger("hushsketch").addFilter(_labelled)


def _labelled(record: logging.LogRecord) -> bool:
    record.msg = f"hushsketch: {record.msg}"
    return True


class RecordCounts:
    """Counts that go to Flink's metrics, and downstream with the next mark."""

    def __init__(self, context: RuntimeContext, names: Iterable[str]) -> None:
        self.counts: Counter[str] = Counter()
        group = context.get_metrics_group().add_group("hushsketch")
        self._metrics = {name: group.counter(name.replace(".", "_")) for name in names}

    def take(self) -> dict[str, int]:
        taken = dict(+self.counts)
        self.counts.clear()
        for name, metric in self._metrics.items():
            metric.inc(taken.get(name, 0))
        return taken
