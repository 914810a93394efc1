"""Recommends a model and its routes from the stored verdicts."""
