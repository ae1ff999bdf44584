"""The charts and sections of a report, which sketch types draw with."""
