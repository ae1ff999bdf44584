"""A dated job's limiters and releaser in this process, fed one window at a time."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

import hushsketch as hs
from hushsketch.ingest.frames import FrameParser
from hushsketch.pipeline.bounding import LOCAL_SHARDS, BoundingStage
from hushsketch.privacy.publication.design import Design
from hushsketch.privacy.publication.releaser import Releaser
from hushsketch.support.store import MemoryStore


class WindowedRun:
    def __init__(self, design: Design, shards: int = len(LOCAL_SHARDS)) -> None:
        store, self._schedule = MemoryStore(), design.schedule
        self._parser = FrameParser(design.job.model_copy(update={"time": None}))
        self._limiters = BoundingStage(design, store, Counter(), LOCAL_SHARDS[:shards])
        self._releaser = Releaser(design, store, design.schedule.start)
        self._window, self._payloads = 0, list[bytes]()

    def close(self, table: Any) -> None:
        """The next window holds these rows."""
        start, end = self._schedule.span(self._window)
        for parsed, _ in self._parser.parse_frame(table):
            self._limiters.add(replace(parsed, times=np.full(len(parsed), start)))
        for number, state in self._limiters.close(end):
            self._releaser.absorb(number, state)
        self._payloads += [release.summary for release in self._releaser.release_until(end)]
        self._window += 1

    def summaries(self) -> hs.Summaries:
        return hs.Summaries.from_payloads(self._payloads)
