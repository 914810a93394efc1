"""Probes made from a user's own tools."""
