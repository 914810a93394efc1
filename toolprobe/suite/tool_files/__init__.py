"""Makes probes from a user's own tools."""

TOOL_PREFIX = "tool/"
"""The id of each such probe begins with this."""
