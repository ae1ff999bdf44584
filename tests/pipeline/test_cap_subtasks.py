"""A subtask of `cap` sends one sketch for all its shards, before any checkpoint can pass it."""

from collections import defaultdict
from unittest.mock import Mock

import numpy as np
import pytest

from hushsketch.operators import functions, messages
from hushsketch.operators.functions import CAP_SHARDS, CapFunction
from hushsketch.operators.messages import Kind, Mark
from hushsketch.pipeline.backlog import Backlog
from hushsketch.privacy.publication.window import WindowState
from hushsketch.support.store import MemoryStore
from tests.limits.support import COUNTS, limited, parsed, windows
from tests.pipeline.support import at


@pytest.mark.parametrize("subtasks", [1, 3, 32])
def test_subtasks_together_send_what_one_stage_makes(subtasks, monkeypatch):
    design, users = limited({"s": COUNTS}, 3, hours=2), np.arange(3000) % 900
    batch, stores = parsed(design, users, users * 7 % 40), defaultdict(MemoryStore)
    monkeypatch.setattr(functions, "keyed_store", lambda context: None)
    caps = [CapFunction(design) for _ in range(subtasks)]
    for index, cap in enumerate(caps):
        place = {"get_index_of_this_subtask.return_value": index}
        cap.open(Mock(**place, **{"get_number_of_parallel_subtasks.return_value": subtasks}))

    def send(message):
        shard = messages.target_of(message)
        cap = caps[shard * subtasks // CAP_SHARDS]
        cap._store = stores[shard]
        return list(cap.process_element(message, None))

    (backlog := Backlog(CAP_SHARDS)).add(batch)
    assert not [out for message in functions._routed(backlog.drain()) for out in send(message)]
    marks = [Mark(1, at(1), sender, 2, {"read": 5}) for sender in range(2)]
    assert not [out for shard in range(CAP_SHARDS) for out in send(marks[0].pack(shard))]
    sent = [messages.unpack(out) for n in range(CAP_SHARDS) for out in send(marks[1].pack(n))]

    assert [kind for kind, _, _ in sent] == [Kind.PARTIAL, Kind.MARK] * subtasks
    passed = [Mark.unpack(time, body) for _, time, body in sent[1::2]]
    assert [(each.sender, each.sealed) for each in passed] == [(n, at(1)) for n in range(subtasks)]
    assert sum(each.counts["read"] for each in passed) == 10 * CAP_SHARDS
    whole = WindowState(design)
    for _, _, body in sent[::2]:
        whole.merge_bytes(bytes(body))
    assert whole.sketches["s"].to_bytes() == windows(design, batch)[0]["s"].to_bytes()
