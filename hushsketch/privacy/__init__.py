"""The whole privacy argument, in the order in which an event meets it.

contributions.py  what one unit may add in a period, under a `limit` or `max_events`: its totals
                  (unit_totals.py) are scaled (scaling.py) or sampled (sampling.py)
limited.py        the sensitivities that follow; limits.py chooses under `auto`
parted.py         a table, whose measures are bounded apart
budget.py         epsilon and delta become a noise scale for each declared sensitivity
composition.py    how costs add up, and what zCDP means as (epsilon, delta)
noise.py          exact samplers
selection.py      naming keys from an unknown domain
correlated.py     noise for totals to date; running.py, running_rows.py and running_span.py keep it
release.py        the one door from exact sketches to a summary
ledger.py         each window is published once, under a claim (claims.py)
account.py        several jobs stay within one total
"""
