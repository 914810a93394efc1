"""Finds, by experiment, the smallest change to a request that fixes a failure."""
