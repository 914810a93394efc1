"""Writes and reads what a run leaves on disk: its journal, its artifacts and the cache."""
