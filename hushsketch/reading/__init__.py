"""Finds summaries in a sink. catalog.py says how; folder.py and topic.py fetch the bytes."""
