"""Seeded faults against jobs on three brokers and a highly available Flink cluster.

Two jobs run in turn. One starts on the first release's code and is upgraded. The other has running
totals, sliding spans and an account. Both are edited. Each must publish every summary with one
payload, equal to that of a run without faults. Only a sliding span across the start or the end of a
second copy may be missing.
"""
