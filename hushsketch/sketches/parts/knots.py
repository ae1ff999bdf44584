"""The public grid on which a sample of keys is counted."""

import numpy as np

# Magnitudes that bound the level sets: 0 to 8, then four to an octave, up to 2^62.
KNOTS = np.array([*range(5), *(m << e for e in range(60) for m in (5, 6, 7, 8))], np.int64)
# Each place in the key sample holds this much mass, to share between two knots.
SLOT_MASS = 1 << 16
# A key's depth is the number of leading zero bits in its hash; the last depth takes the rest.
DEPTHS = 48
