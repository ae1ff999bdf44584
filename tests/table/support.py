import pickle

import hushsketch as hs

UNIT = {"field": "user"}


def filled(table, frame, unit=None, epsilon=1, delta=1e-6, **spec):
    privacy = {"epsilon": epsilon, "delta": delta, "unit": unit or "event"}
    sketches = {"t": {"type": "table", **table}}
    return hs.Summarizer({"privacy": privacy, "sketches": sketches, **spec}).update(frame)


def exact(table, frame, unit=None, **spec):
    return filled(table, frame, unit, epsilon=1e6, **spec).release()["t"]


def releases(summarizer, count):
    saved = pickle.dumps(summarizer)
    return [pickle.loads(saved).release()["t"] for _ in range(count)]
