"""Searches a partition whose records come, by and large, in the order in which their spans end."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import count, islice, pairwise
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from hushsketch.reading.index import NamedSpan
from hushsketch.transport import topics

_MOST_STRAYS = 100  # in a row, before a probe gives up


class OrderedLog:
    """A sink's partition. It remembers every probe."""

    def __init__(
        self, partition: TopicPartition, offsets: range, span_of: Callable[[Any], NamedSpan | None]
    ) -> None:
        self.partition, self.offsets, self._span_of = partition, offsets, span_of
        self._probed: dict[int, datetime | None] = {}

    def records(self, consumer: KafkaConsumer, start: int, stop: int) -> Iterator[Any]:
        stop = min(stop, self.offsets.stop)
        if start < stop:
            consumer.assign([self.partition])
            consumer.seek(self.partition, start)
            for record in topics.read_until(consumer, {self.partition: stop}):
                if record.offset >= stop:
                    return
                yield record

    def end_at(self, consumer: KafkaConsumer, offset: int) -> datetime | None:
        """Of the first span from this offset on, or None if there is none near."""
        if offset not in self._probed:
            near = islice(self.records(consumer, offset, self.offsets.stop), _MOST_STRAYS)
            spans = filter(None, map(self._span_of, near))
            self._probed[offset] = next((span.end for span in spans), None)
        return self._probed[offset]

    def in_order_until(self, consumer: KafkaConsumer) -> int:
        """Where a tail of repeats or latecomers may begin, such as an old savepoint leaves.

        Probes lie 1, 2, 4, ... records from the end. If the last k records go back in time, the
        probe just before them is within k of where they begin, so it is later than the next probe.
        """
        steps = range(len(self.offsets).bit_length() + 1)
        probes = sorted({max(self.offsets.stop - 2**step, self.offsets.start) for step in steps})
        for before, after in pairwise(probes):
            earlier, later = self.end_at(consumer, before), self.end_at(consumer, after)
            if earlier is None or later is None or later < earlier:
                return before
        return probes[-1]

    def first_after(self, consumer: KafkaConsumer, moment: datetime, low: int, high: int) -> int:
        """The first offset in [low, high) whose span ends after the moment, or else `high`."""
        low -= 1
        for offset, end in sorted(self._probed.items()):
            if end and low < offset < high:
                low, high = (low, offset) if end > moment else (offset, high)
        for step in count(1):
            if high - low <= 1:
                break
            guess, below, above = (low + high) // 2, self._probed.get(low), self._probed.get(high)
            # Windows are evenly spaced, so interpolate. Halving now and then bounds the worst case.
            if step % 3 and below and above and below <= moment < above:
                guess = low + int((high - low) * ((moment - below) / (above - below)))
                guess = min(max(guess, low + 1), high - 1)
            end = self.end_at(consumer, guess)
            low, high = (low, guess) if end is None or end > moment else (guess, high)
        return high
