"""For every Python that a test starts. A quarter of a short one's time goes on collections."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
