"""Probes made from a user's own tools."""

TOOL_PREFIX = "tool/"
"""Begins the id of each such probe."""
