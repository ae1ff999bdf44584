"""One sketch through one span of `time.running`: the secret state of its correlated noise."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from hushsketch.core.limit_statistics import SECOND
from hushsketch.core.released import Noise, Noisy
from hushsketch.core.sketch import add_counters
from hushsketch.privacy.bounding.limits import Choice
from hushsketch.privacy.mechanisms.correlated import Correlated, Filter, Integers, Measuring
from hushsketch.privacy.mechanisms.mechanism import Mechanism, Meter
from hushsketch.support.packing import Arrays, under

_WORTH_A_RESTART = 2  # candidates, each about 1.4 times the last


@dataclass
class Stretch:
    """Windows from `since` on that a statistic measures alike. A new limit starts another."""

    since: int
    measuring: Measuring

    def written(self) -> list[Any]:
        return [self.since, self.measuring.fine, self.measuring.noise.scale]

    @classmethod
    def from_written(cls, fields: list[Any]) -> "Stretch":
        return cls(fields[0], Measuring(fields[1], Noise("gaussian", fields[2])))


@dataclass
class RunningSketch:
    """`place` counts the span's windows that it has released."""

    filter: Filter
    place: int = 0
    stretches: dict[str, list[Stretch]] = field(default_factory=dict)  # by statistic
    states: dict[str, Correlated] = field(default_factory=dict)
    choices: dict[str, Choice] = field(default_factory=dict)  # by limited part
    lengths: dict[str, Integers] = field(default_factory=dict)  # their latest noisy lengths, summed
    restarting: set[str] = field(default_factory=set)  # statistics; only within one release

    def choice(self, part: str, lengths: Noisy, choose: Callable[[Noisy], Choice]) -> Choice:
        """For `auto`, from the mean of the noisy lengths since it last looked.

        A change restarts the correlation, so it is looked at only as the windows double.
        """
        is_first = part not in self.lengths
        add_counters(self.lengths.setdefault(part, np.zeros_like(lengths.values)), lengths.values)
        if is_first or (self.place + 1).bit_count() == 1:
            count = 1 if is_first else (self.place + 1) // 2
            noise = Noise("gaussian", lengths.noises[0].scale / count**0.5)
            new = choose(Noisy(np.rint(self.lengths[part] / count), (noise,)))
            old = self.choices.get(part, new)
            self.choices[part] = _revised(old, new)
            if self.choices[part].second_share != old.second_share:
                # A new limit may come with it, and by chance leave the noise as it was.
                start = (part and f"{part}/") + SECOND
                seconds = {name for name in self.stretches if name.startswith(start)}
                self.restarting |= seconds | {name.replace(SECOND, "") for name in seconds}
            self.lengths[part][:] = 0
        return self.choices[part]

    def stretch(self, mechanism: Mechanism) -> Stretch:
        """The one that this window is in."""
        name, (fine, correlated) = mechanism.statistic, self.filter.correlated(mechanism)
        measuring, stretches = (
            Measuring(fine, correlated.noise),
            self.stretches.setdefault(name, []),
        )
        if not stretches or stretches[-1].measuring != measuring or name in self.restarting:
            self.restarting.discard(name)
            stretches.append(Stretch(self.place, measuring))
            if name in self.states:
                self.states[name].layers[:] = 0
        return stretches[-1]

    def measure(self, meter: Meter, mechanism: Mechanism, exact: Integers) -> Noisy:
        """Call it once for each statistic and window."""
        stretch = self.stretch(mechanism)
        state = self.states.setdefault(mechanism.statistic, Correlated.fresh(exact.shape))
        values = state.measure(meter, mechanism, exact, self.filter)
        noise = self.filter.window_noise(stretch.measuring, self.place - stretch.since)
        return Noisy(values, (noise,))

    def facts(self, span: str) -> dict[str, Any]:
        """What a reader needs to know of the correlation. docs/format.md specifies it."""
        latest = {name: stretches[-1] for name, stretches in self.stretches.items()}
        return {
            "span": span,
            "place": self.place,
            "windows": self.filter.windows,
            "decays": self.filter.buffers.decays,
            "weights": self.filter.buffers.weights,
            "draws": {name: [each.since, each.measuring.scale] for name, each in latest.items()},
        }

    def written(self) -> tuple[dict[str, Any], Arrays]:
        stretches = {name: [*map(Stretch.written, each)] for name, each in self.stretches.items()}
        arrays = {f"state/{name}": state.layers for name, state in self.states.items()}
        arrays |= {f"limit_lengths/{part}": lengths for part, lengths in self.lengths.items()}
        choices = {part: each.first for part, each in self.choices.items()}
        seconds = {
            part: [each.second, str(each.second_share)] for part, each in self.choices.items()
        }
        fields = {"stretches": stretches, "choices": choices, "seconds": seconds}
        return {"place": self.place, **fields}, arrays

    def restore(self, fields: Mapping[str, Any], arrays: Arrays) -> None:
        for name, stretches in fields["stretches"].items():
            self.stretches[name] = [*map(Stretch.from_written, stretches)]
        self.place = fields["place"]
        self.choices = {part: Choice(first) for part, first in fields["choices"].items()}
        for part, (second, share) in fields.get("seconds", {}).items():  # from version 3
            self.choices[part] = Choice(self.choices[part].first, second, Fraction(share))
        self.states = {name: Correlated(each) for name, each in under("state/", arrays).items()}
        self.lengths = under("limit_lengths/", arrays)


def _revised(old: Choice, new: Choice) -> Choice:
    """Totals keep the noise of earlier windows, so only a large change is worth a restart.

    A second measurement stays once it has begun, since its correlation can't pass over a gap. Heavy
    units often hide in a few windows' noise, so it and its share fall only with a new first limit.
    """
    is_moved = abs(new.first - old.first) >= _WORTH_A_RESTART
    first = new.first if is_moved else old.first
    if new.second is None or new.second <= first:
        second = None if old.second is None else max(first, old.second)
        return replace(old, first=first, second=second)
    if is_moved or old.second is None:
        return replace(new, first=first)
    second = new.second if new.second - old.second >= _WORTH_A_RESTART else old.second
    return Choice(first, second, max(old.second_share, new.second_share))
