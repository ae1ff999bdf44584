import numpy as np
import pandas as pd
import pytest

import hushsketch as hs

PRIVACY = {"epsilon": 1e6, "delta": 1e-6, "unit": "event"}


def test_segments_and_compound_keys(noiseless):
    sizes = {("fr", "a", 1): 300, ("fr", "a|", 2): 400, ("de", "a", 1): 1200, ("uk", "a", 1): 9}
    rows = [key for key, size in sizes.items() for _ in range(size)]
    frame = pd.DataFrame(rows, columns=["land", "k", "size"]).assign(user=range(len(rows)))
    sketch = {"type": "frequency", "key": ["k", "size"], "top_keys": True}
    sketch["label"] = {"field": "land", "values": ["fr", "de"]}
    for limit in (None, 2):
        privacy = PRIVACY | {"unit": {"field": "user", "max_events": 1}}
        spec = {"privacy": privacy, "sketches": {"s": sketch | {"limit": limit}}}
        reader = hs.Summarizer(spec).update(frame).release()["s"]
        assert reader.norm("l2", label="fr").value == pytest.approx(500, rel=0.01)
        assert reader.norm("l2").value == pytest.approx(np.hypot(1500, 400), rel=0.01)
        assert reader.total(label="de").value == pytest.approx(1200)
        assert reader.count(("a", 1)).value == pytest.approx(1500)
        assert reader.distinct(label="fr").value == pytest.approx(2)
        assert [key for key, _ in reader.top_keys(label="fr")] == ["a\\||2", "a|1"]
        assert reader.ask("count:a|1@fr")[0].result.value == pytest.approx(300)
        with pytest.raises(hs.QueryError, match="choose from fr, de"):
            reader.total(label="uk")
