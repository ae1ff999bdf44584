"""One span of a table whose keys aren't public. It takes three steps, whose costs add.

1. A noisy count says whether there are too many keys to have been kept. If so, none is named.
2. One measure, a count, gets noise for every key that it holds. The keys that clear a threshold
   are named, and those same noisy counts are published (`selection.py`).
3. The other measures get noise for the named keys alone. Leaving rows out adds no sensitivity.
"""

import math

from hushsketch.core.events import Keys
from hushsketch.core.released import Noisy, Released
from hushsketch.privacy.accounting.budget import Allowance
from hushsketch.privacy.bounding import table as tables
from hushsketch.privacy.bounding.table import KEYS, TableSketch
from hushsketch.privacy.mechanisms.mechanism import Meter, mechanisms_of
from hushsketch.privacy.mechanisms.selection import FULL_DELTA, select_keys


def found_rows(table: TableSketch, meter: Meter) -> Released:
    mechanisms = mechanisms_of(table, meter.allowance)
    statistics = {KEYS: meter.measure(mechanisms[KEYS], table.key_count())}
    full = is_full(table, meter.allowance, statistics[KEYS])
    found = select_keys(table, meter, none=full)
    statistics[table.selecting_rows] = found.counts
    for name, exact in table.with_rows(Keys.of(found.names)).statistics().items():
        statistics[name] = meter.measure(mechanisms[name], exact)
    facts = {"threshold": found.threshold, "full": full}
    return Released(table.blueprint, statistics, found.names, facts=facts)


def is_full(table: TableSketch, allowance: Allowance, key_count: Noisy) -> bool:
    """A table that holds MOST_ROWS keys has forgotten them, and so names none.

    Whether it did depends on everyone, so a noisy count that comes near that many names none
    either. Only if the noise is improbably low does the forgetting show.
    """
    # A unit could tip each span that it gives keys to, under any of the measures.
    windows = allowance.multiplicity * table.most_keys_of_a_unit * allowance.spans
    delta = allowance.selection_delta * FULL_DELTA / windows
    reach = math.sqrt(2 * (math.log(delta.denominator) - math.log(delta.numerator)))
    return bool(key_count.values[0] >= tables.MOST_ROWS - 1 - reach * key_count.noises[0].scale)
