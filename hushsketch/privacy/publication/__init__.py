"""Each span is published once, within its account."""
