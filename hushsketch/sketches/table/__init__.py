"""The `table` sketch: counts, sums, means, quantiles and units' totals by group.

Source. Each measure is a histogram by key under the Gaussian or Laplace mechanism. Keys are found
by thresholding a count (Gopi et al. 2020), and quantiles come from a two-level tree made consistent
by least squares (Hay, Rastogi, Miklau and Suciu 2010).

State. For each key a measure has a row of cells, and an event adds to its key's row:

    count       1 to the only cell; for units, once for each unit
    distinct    likewise, once for each of a unit's values
    sum         the value, to the only cell
    mean        p to one cell and 1 - p to the other, where p is the value's place in the bounds
    quantiles   1 to the value's bin, and to the group of bins that holds it
    per_unit    the value to its unit's total, which `privacy/bounding/per_unit.py` turns into cells

Guarantee. Under a `limit` a unit's totals by key are scaled to it, and a row is never longer than
its total. `privacy/bounding/table.py` has the argument for keys that aren't public.

The papers are cited second-hand.
"""

from hushsketch.core.registry import SketchType

_MEASURES = {
    "lines": {"count": "events"},
    "amount": {"sum": "amount", "bounds": [-2, 3]},
    "usual": {"mean": "amount", "bounds": [-2, 3]},
    "spread": {"quantiles": "amount", "bounds": [-2, 3], "bins": 16},
}

TYPE = SketchType(
    "table",
    config=f"{__name__}.config:TableConfig",
    sketch=f"{__name__}.sketch:empty_sketch",
    reader=f"{__name__}.reader:TableReader",
    exact=f"{__name__}.exact:TableOracle",
    forecast=f"{__name__}.forecast:forecast",
    report=f"{__name__}.report:TableSection",
    nonlinear=(),
    examples={
        "table": {"by": ["group"], "keys": ["a", "b", "c"], "measures": _MEASURES},
        "found_keys": {"by": ["item"], "measures": {n: _MEASURES[n] for n in ("lines", "amount")}},
    },
)
