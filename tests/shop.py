"""Two days of a small shop, with a sketch of every type. Its noise is a few events."""

from functools import cache

import hushsketch as hs
from hushsketch.testing import replay

PLACES = {"tea": [2.35, 48.85], "coffee": [4.83, 45.76]}
TOWNS = [{"label": "Paris", "vector": PLACES["tea"]}, {"label": "Lyon", "vector": PLACES["coffee"]}]
POINT = {"vector": "place", "dimension": 2}
ORDERS = {"2025-01-01": {"tea": 0, "coffee": 3000}, "2025-01-02": {"tea": 4000, "coffee": 3000}}


@cache
def shop_days(name="shop", tea="tea"):
    label = hs.Label(field="product", values=[tea, "coffee"])
    revenue = hs.Measure(sum="paid", bounds=(0, 2))
    sketches = {
        "products": hs.Frequency(key="product", top_keys=[tea, "coffee"], width=1024, sample=1024),
        "segments": hs.Frequency(key="paid", label=label, width=1024, sample=1024, title=tea),
        "sales": hs.Table(by="product", keys=[tea, "coffee"], measures={"revenue": revenue}),
        "places": hs.Density(**POINT, bounds=[(0, 8), (42, 50)], features=32, label=label),
        "trips": hs.Distance(**POINT, bounds=[(0, 8), (42, 50)], cells=16, label=label),
        "themes": hs.Nearest(**POINT, candidates=TOWNS),
        "cube": hs.Workload(
            attributes={"product": hs.Attribute(values=[tea, "coffee"])},
            queries=hs.Queries(cells=True),
        ),
    }
    job = {
        "name": name,
        "time": {"field": "day", "window": "1d"},
        "privacy": {"epsilon": 10, "delta": 1e-6},
        "sketches": sketches,
    }
    records = [
        {"day": day, "product": tea if kind == "tea" else kind, "paid": 2, "place": PLACES[kind]}
        for day, counts in ORDERS.items()
        for kind, count in counts.items()
        for _ in range(count)
    ]
    return replay(job, records).summaries
