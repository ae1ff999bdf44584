"""The least change to noisy totals that makes rows add up to their subtotals.

With variances V and constraints C z = 0, least squares gives z - V C' (C V C')^-1 C z (Hay,
Rastogi, Miklau and Suciu 2010). C is sparse, with a row for each group of a coarser level.

The paper is cited second-hand.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from hushsketch.sketches.table.estimates import Floats

_RIDGE = 1e-13  # where levels cross or nest, some constraints follow from others
_STIFFER = 1e-3
_MOST_ROUNDS = 100


def agreeing(values: Floats, variances: Floats, constraints: sparse.csr_array) -> Floats:
    spread = sparse.diags_array(variances) @ constraints.T
    system = constraints @ spread
    diagonal = system.diagonal()
    solver = splu((system + sparse.diags_array(_RIDGE * diagonal + (diagonal == 0))).tocsc())
    for _ in range(3):  # further rounds undo the ridge
        values = values - spread @ solver.solve(constraints @ values)
    return values


def not_negative(
    values: Floats, variances: Floats, constraints: sparse.csr_array, heights: Floats
) -> Floats:
    """For values that agree already. Their `heights` count the levels that are finer than theirs.

    Raising many empty rows to 0 mustn't raise their subtotal, so the finer levels give way.
    """
    variances = variances * _STIFFER ** np.minimum(heights, 3)
    for _ in range(_MOST_ROUNDS):
        if not (is_negative := values < 0).any():
            break
        variances = np.where(is_negative, 0, variances)
        values = agreeing(np.maximum(values, 0), variances, constraints)
    return np.maximum(values, 0)
