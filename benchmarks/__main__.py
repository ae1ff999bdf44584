"""Every speed benchmark, one after another: python -m benchmarks"""

import subprocess
import sys

SPEED = (
    "startup",
    "reading",
    "grid_queries",
    "noise",
    "frequency_update",
    "summarizer",
    "parsing",
    "vector_update",
    "unit_counts",
    "unit_state",
    "table_update",
    "lookups",
    "throughput",
    "composed",
    "scaling",
)

failed = []
for name in SPEED:
    print(f"\n# python -m benchmarks.{name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
