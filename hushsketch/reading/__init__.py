"""Finds summaries in a sink."""
