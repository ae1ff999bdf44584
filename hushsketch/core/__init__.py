"""What a sketch type implements, and the registry that finds the types.

A package adds a type by naming a `SketchType` in the entry point group `hushsketch.sketches`, and
tests it with `hushsketch.testing`.
"""

from typing import TYPE_CHECKING

from hushsketch.support.lazy_imports import lazy_names

if TYPE_CHECKING:
    from hushsketch.core.columns import (
        CategoryColumn,
        Column,
        KeyColumn,
        NumberColumn,
        VectorColumn,
    )
    from hushsketch.core.events import Events, Keys
    from hushsketch.core.exact import Oracle
    from hushsketch.core.forecast import Forecast, Margin, Trial, half_width
    from hushsketch.core.question import Question
    from hushsketch.core.reader import Answer, Reader
    from hushsketch.core.registry import SketchType
    from hushsketch.core.released import Noisy, Released
    from hushsketch.core.settings import ALWAYS, NEVER, SketchConfig
    from hushsketch.core.sketch import Blueprint, Sensitivity, Sketch, add_counters

__all__ = [
    "ALWAYS",
    "NEVER",
    "Answer",
    "Blueprint",
    "CategoryColumn",
    "Column",
    "Events",
    "Forecast",
    "KeyColumn",
    "Keys",
    "Margin",
    "Noisy",
    "NumberColumn",
    "Oracle",
    "Question",
    "Reader",
    "Released",
    "Sensitivity",
    "Sketch",
    "SketchConfig",
    "SketchType",
    "Trial",
    "VectorColumn",
    "add_counters",
    "half_width",
]

__getattr__ = lazy_names(
    __name__,
    {
        "core.columns": ["CategoryColumn", "Column", "KeyColumn", "NumberColumn", "VectorColumn"],
        "core.events": ["Events", "Keys"],
        "core.exact": ["Oracle"],
        "core.forecast": ["Forecast", "Margin", "Trial", "half_width"],
        "core.question": ["Question"],
        "core.reader": ["Answer", "Reader"],
        "core.registry": ["SketchType"],
        "core.released": ["Noisy", "Released"],
        "core.settings": ["ALWAYS", "NEVER", "SketchConfig"],
        "core.sketch": ["Blueprint", "Sensitivity", "Sketch", "add_counters"],
    },
)
