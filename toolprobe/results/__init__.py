"""Derives a run's results from its journal, for the reports and the Python API."""
