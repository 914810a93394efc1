"""Defines and loads suite files, and makes probes from a user's tools."""
