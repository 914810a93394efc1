"""Shrinks a logged request that fails, and looks for a fix on the small request."""
