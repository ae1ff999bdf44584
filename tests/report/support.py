"""Summaries of generated events, and the page as a browser's parser sees it."""

from html.parser import HTMLParser

import numpy as np

from hushsketch.core.events import Events, Keys
from hushsketch.core.summary import encode
from hushsketch.privacy.mechanisms.release import release
from hushsketch.summary.summaries import Summaries
from tests.evaluation.support import SKETCHES, design_with
from tests.summary.made_up import day


def usual_events(count=2000):
    sizes = np.random.default_rng(2).normal(4, 1, count)
    keys = Keys.of(f"item {number % 3 + number % 2}" for number in range(count))
    vectors = {"vector": sizes[:, None]}
    return {"items": {"key": keys}, "spread": vectors, "shapes": vectors, "sizes": {"size": sizes}}


def payloads_of(events, sketches=SKETCHES, days=None, **settings):
    """The same events on each of these days, or undated."""
    design = design_with(sketches, **{"epsilon": 20} | settings)
    filled = design.empty_sketches()
    for name in filled.keys() & events.keys():
        filled[name].update(Events(events[name]))
    spans = [(None, None)] if days is None else [(day(each), day(each + 1)) for each in days]
    job = design.job
    return [encode(release(filled, design.allowances, job.guarantee, job.name, *s)) for s in spans]


def summaries_of(*args, **settings):
    return Summaries.from_payloads(payloads_of(*args, **settings))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self.texts = source, [], []
        self.feed(source)
        self.text = "\n".join(self.texts)
        drawn = " ".join(each.get("d", "") for each in self.all("path"))
        assert "nan" not in drawn and "inf" not in drawn

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]
