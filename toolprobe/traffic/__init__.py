"""Judges requests and replies that the user's own agent exchanged with a server."""
