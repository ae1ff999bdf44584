"""Small helpers that know nothing of sketches or privacy."""
