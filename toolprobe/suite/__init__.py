"""Probes as data: the YAML schema, its loading, and probes made from a user's tools."""
