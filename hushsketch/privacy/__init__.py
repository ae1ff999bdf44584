"""The whole privacy argument. docs/privacy.md walks through it; this is the map.

accounting/   budget.py divides the job's epsilon and delta, and turns a slice into a noise scale.
              composition.py converts zCDP and adds up budgets; periods.py counts those in a span;
              cost.py is what a range of summaries cost.
bounding/     What one unit may add. limiter.py holds its totals (unit_totals.py) until a span
              closes. Its accounts.py give it a portion of its bound, paced (pacing.py) over a
              series.py of spans. To that, contributions.py samples its events (sampling.py), or
              keyed_bounder.py scales its totals (scaling.py), and sizes.py notes what that took.
              limited.py, capped.py and table.py state the sensitivities that follow, given a
              sketch's own (keyed.py). limits.py lists the candidate limits. The choice among them
              (choice.py, event_choice.py) uses noisy values alone, and any is private.
              inherited.py finishes a budget period that version 0.1.0 began.
mechanisms/   release.py is the one door from exact sketches to a summary, and mechanism.py the one
              place that draws noise (noise.py). selection.py names keys, and found_rows.py a
              table's rows. changes.py compares windows. correlated.py has the noise for totals to
              date, which running.py, running_rows.py and running_span.py keep.
publication/  design.py gives each of a job's sketches its allowance and limits; spending.py sums
              those for readers. releaser.py closes every span once (window.py, cursor.py), and
              issuer.py makes its release and claim (claims.py). ledger.py says which claims are
              valid, and account.py keeps several jobs within one total.
"""
