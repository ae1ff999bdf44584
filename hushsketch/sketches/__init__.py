"""Exact, mergeable state, with no Flink and no noise: the sketch types, and their four parts.

A part has the verbs of a `Sketch`, so a new type can pass its own calls on to one. A part never
draws noise. Its `statistics` become private only when a job releases the sketch that holds it.
"""

from typing import TYPE_CHECKING

from hushsketch.support.lazy_imports import lazy_names

if TYPE_CHECKING:
    from hushsketch.sketches.parts.count_sketch import CountSketch
    from hushsketch.sketches.parts.l1_tree import L1Tree
    from hushsketch.sketches.parts.level_set_counters import LevelSetCounters
    from hushsketch.sketches.parts.universe_subsample import UniverseSubsample

__all__ = ["CountSketch", "L1Tree", "LevelSetCounters", "UniverseSubsample"]

__getattr__ = lazy_names(
    __name__,
    {
        "sketches.parts.count_sketch": ["CountSketch"],
        "sketches.parts.l1_tree": ["L1Tree"],
        "sketches.parts.level_set_counters": ["LevelSetCounters"],
        "sketches.parts.universe_subsample": ["UniverseSubsample"],
    },
)
