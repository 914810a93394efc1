"""Pure functions that judge replies and attribute a failure to its cause."""
