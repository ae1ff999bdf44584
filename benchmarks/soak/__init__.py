"""Seeded faults against jobs on three brokers and a highly available Flink cluster.

Two jobs run in turn. One has `max_events`, starts on the first release's code and is upgraded. The
other has the default bound, running totals, sliding spans and an account. Both are edited, have
their end moved, and lose unread records. Each must publish every summary with one payload, equal to
that of a run without faults. What holds lost records must be missing. Otherwise only a sliding span
across the start or the end of a second copy may be.
"""
