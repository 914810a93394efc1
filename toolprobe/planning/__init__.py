"""Turns a run's settings into a plan of probes and routes, and estimates its cost."""
