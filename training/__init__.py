"""Trains the change detector that `adapters/models/changes.py` runs. See README.md."""
