"""Walks JSON Schemas, validates values against them and makes example values for them."""
