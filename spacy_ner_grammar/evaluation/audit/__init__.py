"""Likely errors in annotated data."""
