"""Runs one probe once on one route, and records the evidence for its verdict."""
