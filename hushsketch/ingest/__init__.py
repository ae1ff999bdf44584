"""From bytes to clean columns."""
