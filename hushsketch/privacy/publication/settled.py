"""A design whose `auto` limits are chosen beforehand, for tools that need to know the noise."""

from dataclasses import dataclass, replace

from hushsketch.core.released import Noisy
from hushsketch.core.sketch import Sketch
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding.limits import Limit
from hushsketch.privacy.bounding.table import choosing
from hushsketch.privacy.mechanisms.running_span import RunningSpan
from hushsketch.privacy.publication.design import Design


@dataclass(frozen=True)
class _Settled(Limit):
    choice: int = 0

    def choose(self, sizes: Noisy, allowance: Allowance) -> int:
        return self.choice


def settled(design: Design, choice: int) -> Design:
    """Every `auto` takes its candidate at this place, whatever the data."""
    limits = {
        name: {
            part: _Settled(limit.values, limit.pure, limit.windows, choice) if limit.auto else limit
            for part, limit in parts.items()
        }
        for name, parts in design.limits.items()
    }
    return replace(design, limits=limits)


def choices_of(design: Design, sketch: str) -> dict[str, int]:
    """The candidate that each limited part of a settled design's sketch takes."""
    limits = design.limits.get(sketch, {})
    return {part: each.choice if isinstance(each, _Settled) else 0 for part, each in limits.items()}


def settled_sketch(design: Design, name: str) -> Sketch:
    return choosing(design.empty_sketch(name), choices_of(design, name))


def trial_span(design: Design) -> RunningSpan | None:
    """Under `time.running`, for trying a window as the first of its span."""
    if design.schedule.running is None:
        return None
    return RunningSpan.begin(design.longest_filter().windows)
