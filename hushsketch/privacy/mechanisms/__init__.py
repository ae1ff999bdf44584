"""Noise, and the one door from exact sketches to a summary."""
